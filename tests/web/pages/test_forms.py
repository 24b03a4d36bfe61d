from datetime import UTC, date, datetime, timedelta

from playwright.sync_api import expect

from tests.support.airflow import unique
from tests.support.items import item_that_is


def test_a_bad_queue_form_keeps_what_was_typed(admin, airflow):
    name = unique("orders")
    admin.open("/queue/new")
    admin.fill({"Name": name, "Due after": "soon", "Description": "Kept", "Data schema": "{"})
    admin.field("Retry abandoned items").check()
    admin.click("Create")
    admin.sees_marked("Data schema", "{")
    admin.fill({"Data schema": '{"required": ["amount"]}'})
    admin.click("Create")
    admin.sees_marked("Due after", "soon")
    admin.sees("is not a duration")
    admin.fill({"Due after": "2h"})
    admin.click("Create")
    admin.sees("The queue was created.")
    settings = airflow.db.queue(name).settings
    assert (settings.description, settings.sla, settings.timezone) == ("Kept", timedelta(hours=2), "Asia/Tokyo")
    assert settings.retry_abandoned

    admin.click("Add an item")
    admin.fill({"Data": '{"total": 1}', "Deadline": "12 10 2030 9:0"})
    admin.sees("10 December 2030 09:00 (Asia/Tokyo)")
    admin.click("Add")
    admin.sees_marked("Data", '{"total": 1}')
    admin.fill({"Data": '{"amount": 1}'})
    admin.click("Add")
    admin.sees("2030-12-10 09:00:00")
    assert [item.deadline for item in airflow.db.queue(name).items()] == [datetime(2030, 12, 10, tzinfo=UTC)]

    admin.open(f"/queue/delete?queue={name}")
    admin.click("Delete")
    admin.sees("still has 1 unfinished")
    admin.field("Delete it even if it has unfinished items").check()
    admin.click("Delete")
    admin.sees("The queue was deleted.")


def test_saving_settings_keeps_what_someone_else_changed_meanwhile(admin, queue):
    queue.update(retry_keeps_place=True)
    admin.open(f"/queue/edit?queue={queue.name}")
    queue.update(max_retries=7)
    admin.fill({"Description": "Mine"})
    admin.field("A retry keeps its place in line").uncheck()
    admin.click("Save")
    admin.sees("The changes were saved.")
    queue.refresh()
    assert (queue.settings.max_retries, queue.settings.description) == (7, "Mine")
    assert not queue.settings.retry_keeps_place


def test_a_bad_trigger_form_marks_the_field(admin, queue):
    admin.open(f"/trigger/new?queue={queue.name}")
    admin.fill({"DAG": "no_such_dag"})
    admin.click("Create")
    admin.sees_marked("DAG", "no_such_dag")
    expect(admin.field("Queue")).to_have_value(queue.name)


def test_two_people_editing_one_item_do_not_overwrite_each_other(admin, new_person, airflow, queue):
    item_id, other = queue.add({"amount": 1}), new_person(airflow, "op")
    for person, amount in ((admin, 2), (other, 3)):
        person.open(f"/items/{item_id}/edit")
        person.fill({"Data": f'{{"amount": {amount}}}'})
    admin.click("Save")
    admin.sees("The changes were saved.")
    other.click("Save")
    other.sees("Someone has edited")
    expect(other.field("Data")).to_have_value('{"amount": 3}')
    expect(other.main.locator("pre")).to_contain_text('"amount": 2')
    assert queue.item(item_id).data == {"amount": 2}
    other.page.close()


def test_an_upload_is_put_right_without_choosing_the_file_again(admin, queue):
    content = "番号,Priority\nA-1,high\nA-2,urgent\n".encode("cp932")
    admin.open(f"/queue/upload?queue={queue.name}")
    admin.choose_file("請求.csv", content)
    admin.sees_marked("Encoding", "")
    admin.fill({"Encoding": "cp932"})
    admin.page.keyboard.press("Enter")
    admin.sees("0 items will be added. 1 row is refused.")
    admin.field("If a row is refused").select_option("skip")
    admin.sees("1 item will be added.")
    admin.field("番号").select_option("reference")
    expect(admin.main.get_by_role("cell", name="A-1", exact=True)).to_be_visible()
    admin.click("Add 1 item")
    admin.sees("1 item was added. 1 row is refused.")
    assert [(item.reference, item.priority) for item in queue.items()] == [("A-1", "high")]


def test_a_bad_filter_is_marked_and_offers_no_action(admin, queue):
    queue.add({})
    admin.open(f"/queue?queue={queue.name}&added_from=someday")
    admin.sees_marked("Added from", "someday")
    expect(admin.main.get_by_role("button", name="Delete")).to_have_count(0)


def test_acting_on_all_that_match_spares_what_came_after_the_question(admin, queue):
    queue.add_many([{}] * 60)
    failed = item_that_is(queue, "failed")
    admin.open(f"/queue?queue={queue.name}&status=new")
    admin.click("Next")
    expect(admin.main.locator("a[data-row]")).to_have_count(10)
    admin.click("Delete")
    admin.sees("Delete 60 items?")
    late = queue.add({})
    admin.click("Delete")
    admin.sees("Done for 60 items.")
    assert [item.id for item in queue.items(status=["new", "failed"])] == [failed, late]


def test_rows_are_found_ticked_and_retried_from_the_keyboard(admin, queue):
    first, second, other = (item_that_is(queue, "failed", reference) for reference in ("A-1", "A-2", "B-1"))
    admin.open(f"/queue?queue={queue.name}")
    keys = admin.page.keyboard
    admin.main.focus()
    keys.type("/A-\n")
    admin.sees("2 items match")
    admin.page.frames[1].wait_for_load_state()
    admin.main.focus()
    keys.type("jj")
    queue.add({}, reference="A-3")
    admin.sees("3 items match")
    keys.type("x")
    admin.sees("Selected: 1")
    admin.main.get_by_role("button", name="Retry").press("Enter")
    admin.sees("Retry 1 item?")
    admin.main.get_by_role("button", name="Retry").press("Enter")
    admin.sees("Done for 1 item.")
    assert [queue.item(item_id).status for item_id in (first, second, other)] == ["retried", "failed", "failed"]


def test_an_item_is_verified_reopened_cloned_and_its_comment_changed(admin, queue):
    item_id = item_that_is(queue, "failed", "A-1")
    queue.db.acting_as("admin").queue(queue.name).comments.add(item_id, "Frist")
    admin.open(f"/items/{item_id}?tab=comments")
    admin.click("Edit or delete")
    expect(admin.field("Comment")).to_have_value("Frist")
    admin.fill({"Comment": "First"})
    admin.click("Save")
    admin.sees("Edited")
    assert [comment.text for comment in queue.comments.list(item_id)] == ["First"]
    admin.click("Verify")
    admin.click("Reopen")
    admin.sees("In review")
    admin.click("Clone")
    admin.fill({"Reference": "A-2"})
    admin.click("Add")
    admin.sees("1 item was added.")
    assert [(item.reference, item.status) for item in queue.items()] == [("A-1", "failed"), ("A-2", "new")]


def test_a_calendar_is_created_imported_into_and_deleted(admin, airflow):
    name = unique("office")
    admin.open("/calendar/new")
    admin.fill({"Name": name, "Country": "JP", "Working hours": "nine to five", "Non-working dates": "2030-01-04 Rest"})
    admin.click("Create")
    admin.sees_marked("Working hours", "nine to five")
    admin.fill({"Working hours": "09:00-17:00"})
    admin.click("Create")
    admin.click("Import dates")
    admin.choose_file("days.csv", b"Date,Name\n2030-06-03,Founding day\n")
    admin.click("Import dates")
    admin.sees("1 date was imported.")
    calendar = airflow.db.calendar(name)
    assert calendar.dates == {date(2030, 1, 4): "Rest", date(2030, 6, 3): "Founding day"}
    assert calendar.weekly_days_off == ("saturday", "sunday")

    admin.open(f"/calendar?name={name}&year=2030")
    expect(admin.main.get_by_title("Founding day")).to_have_text("3")
    admin.open(f"/calendar/delete?name={name}")
    admin.click("Delete")
    admin.sees("The calendar was deleted.")
