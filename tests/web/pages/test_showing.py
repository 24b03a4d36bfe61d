from datetime import UTC, timedelta
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from airflow_queue_trigger import Calendar, NewItem
from tests.support.items import item_that_is
from tests.support.scheduler import Rig

HOUR = timedelta(hours=1)
MARKUP = "\"'></textarea><img src=x>{{7*7}}/../?a=%2F&#"


@pytest.fixture
def pages(airflow):
    """The addresses of pages on which every text that a user can give is MARKUP: those that show, and forms."""
    db = airflow.db.acting_as(MARKUP)
    db.calendars.save(Calendar(MARKUP, non_working_dates={"2030-01-02": MARKUP}))
    queue = db.create_queue(MARKUP, description=MARKUP, sla_calendar=MARKUP)
    item = queue.add_and_claim(NewItem({MARKUP: MARKUP}, MARKUP), renew=False, worker=MARKUP)
    item.report(MARKUP)
    item.fail(MARKUP, details=MARKUP)
    queue.review.assign(item.id, MARKUP)
    queue.comments.add(item.id, MARKUP)
    db.triggers.create(MARKUP, "no_such_dag", conf={MARKUP: MARKUP})
    db.triggers.report_refusal(MARKUP, "no_such_dag", MARKUP)
    name = quote(MARKUP, safe="")
    showing = ["/", "/review?whose=all", "/triggers", "/calendars", "/alerts", f"/calendar?name={name}&year=2030"]
    showing += [f"/queue?queue={name}&reason={name}&prefix={name}", f"/trigger?queue={name}"]
    showing += [f"/items/{item.id}?tab={tab}" for tab in ("details", "comments", "history")]
    forms = [f"/queue/{form}?queue={name}" for form in ("edit", "delete", "add", "upload")]
    forms += [f"/trigger/{form}?queue={name}" for form in ("edit", "delete")]
    forms += [f"/calendar/{form}?name={name}" for form in ("edit", "delete", "import")]
    forms += [f"/items/{item.id}/edit", f"/items/{item.id}/clone", f"/queue/act?queue={name}&action=edit"]
    yield showing, forms
    queue.drop(force=True)
    db.calendars.delete(MARKUP)


def test_markup_shows_as_text_on_every_page(admin, pages):
    showing, forms = pages
    for path in showing + forms:
        assert admin.open(path).status == 200, path
        admin.sees(MARKUP)
        assert admin.frame.locator("img").count() == 0, path

    admin.open("/")
    admin.click(MARKUP)
    admin.reload_at("queue=")
    expect(admin.main.get_by_role("heading", level=1)).to_have_text(MARKUP)


def test_a_viewer_is_offered_nothing_that_changes_anything(new_person, airflow, pages):
    (showing, forms), viewer = pages, new_person(airflow, "viewer")
    changing = "form[method=post], [name=action], [name=id], " + ", ".join(
        f"a[href*='/{word}']" for word in ("new", "edit", "delete", "add", "upload", "import", "clone", "act")
    )
    for path in showing:
        assert viewer.open(path).status == 200, path
        assert viewer.main.locator(changing).count() == 0, path
    assert {viewer.open(path).status for path in forms} == {403}
    viewer.sees("You are not allowed to do that")
    viewer.page.close()


def test_pages_follow_airflows_theme_language_and_zone(new_person, airflow, queue):
    me, item = new_person(airflow), queue.item(item_that_is(queue, "failed"))
    me.open(f"/items/{item.id}")
    backgrounds = []
    for scheme in ("dark", "light"):
        me.page.emulate_media(color_scheme=scheme)
        expect(me.frame.locator("html.dark")).to_have_count(int(scheme == "dark"))
        backgrounds.append(me.frame.locator("body").evaluate("body => getComputedStyle(body).backgroundColor"))
    assert backgrounds[0] != backgrounds[1]

    me.page.evaluate("localStorage.setItem('timezone', JSON.stringify('UTC'))")
    expect(me.frame.locator("header")).to_contain_text("Times are in UTC")
    me.sees(item.created_at.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S"))

    me.page.get_by_role("button", name="User").click()
    me.page.get_by_role("menuitem", name="Select Language").click()
    me.page.get_by_role("dialog").get_by_role("combobox").fill("日本語")
    me.page.keyboard.press("Enter")
    me.sees("失敗の内容")
    me.page.close()


def test_a_trigger_declared_in_code_can_only_be_switched(admin, queue):
    queue.db.triggers.declare(queue.name, "declaring", {"min_items": 5})
    queue.add({})
    admin.open(f"/trigger/edit?queue={queue.name}")
    admin.sees("declared in the DAG's code")
    admin.sees("1 of the 5 items needed")
    expect(admin.main.get_by_role("link", name="Edit")).to_have_count(0)
    admin.click("Switch off")
    admin.sees("Switch on")
    assert not queue.db.triggers.get(queue.name).enabled


def test_an_export_downloads_from_a_frame_that_allows_no_downloads(admin, queue):
    queue.add({}, reference="A-1")
    frame = admin.page.locator("iframe")
    frame.evaluate("frame => frame.sandbox.remove('allow-downloads')")
    admin.open(f"/queue?queue={queue.name}")
    with admin.page.expect_download() as download:
        admin.click("Export CSV")
    assert "A-1" in download.value.path().read_text()


def test_an_alert_is_acknowledged(admin, queue):
    queue.db.triggers.report_refusal(queue.name, "some_dag", "It is wrong.")
    admin.open(f"/alerts?queue={queue.name}")
    admin.click("Acknowledge all")
    admin.sees("Nothing needs your attention")
    admin.click("All")
    admin.sees("Acknowledged by admin")


def test_many_triggers_are_explained_as_each_is(db):
    settings = {"idle": {}, "busy": {"max_jobs": 3, "items_per_job": 2}, "few": {"min_items": 9, "max_wait": HOUR}}
    for name, chosen in settings.items():
        db.create_queue(name).add_many([{}] * (0 if name == "idle" else 4))
        db.triggers.create(name, f"{name}_dag", **chosen)
    Rig(db).step()

    def gist(verdict):
        return verdict.situation.trigger.queue, verdict.situation.load, verdict.reason, verdict.changes_at

    together = [gist(verdict) for verdict in db.triggers.explain_many(list(settings))]
    assert together == [gist(db.triggers.explain(name)) for name in sorted(settings)]
    assert [reason for _, _, reason, _ in together] == ["covered", "below_minimum", "nothing_ready"]
