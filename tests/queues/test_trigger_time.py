import time
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from airflow_queue_trigger import Calendar, Conflict, InvalidSetting
from airflow_queue_trigger.model.calendars import WEEKDAYS
from airflow_queue_trigger.queues.worker import Interrupted
from tests.support.clock import from_now, hours_from
from tests.support.scheduler import Rig
from tests.support.waiting import wait_until

TOKYO = ZoneInfo("Asia/Tokyo")
MOMENT = timedelta(seconds=0.3)


@pytest.fixture
def rig(db, queue):
    return Rig(db)


def start_job(rig, queue, items=3, **settings):
    rig.db.triggers.create("invoices", "pay", **settings)
    queue.add_many([{}] * items)
    (run_id,) = rig.step()
    return run_id


def test_a_trigger_has_its_own_zone_which_must_be_its_calendars(db, queue):
    db.calendars.save(Calendar("jp", "Asia/Tokyo"))
    with pytest.raises(InvalidSetting, match=r"Europe/Paris.*Asia/Tokyo"):
        db.triggers.create("invoices", "pay", timezone="Europe/Paris", calendar="jp")
    with pytest.raises(InvalidSetting, match="not a time zone"):
        db.triggers.create("invoices", "pay", timezone="Europe/Pariss")
    assert db.triggers.create("invoices", "pay", timezone="Europe/Paris").zone == "Europe/Paris"
    assert db.triggers.update("invoices", timezone=None, calendar="jp").zone == "Asia/Tokyo"


def test_the_backlog_starts_when_working_time_does(db, queue, rig):
    opens = from_now(seconds=3).replace(microsecond=0)
    db.triggers.create("invoices", "pay", calendar=hours_from(opens), max_jobs=3, items_per_job=1)
    queue.add_many([{}] * 5)
    assert rig.step() == []
    verdict = db.triggers.explain("invoices")
    assert (verdict.reason, verdict.changes_at) == ("non_working_time", opens)
    assert len(wait_until(rig.step)) == 3
    assert opens <= db.triggers.decisions("invoices")[0].at


def test_a_day_off_in_tokyo_ends_at_its_midnight_and_a_changed_calendar_wakes_the_trigger(db, queue, rig):
    today = datetime.now(TOKYO).date()
    db.calendars.import_dates("jp", {today: "", today + timedelta(1): ""}, timezone="Asia/Tokyo")
    db.triggers.create("invoices", "pay", calendar="jp")
    queue.add({})
    assert rig.step() == []
    verdict = db.triggers.explain("invoices")
    assert f"{verdict.changes_at.astimezone(UTC):%F %R}" == f"{today + timedelta(1)} 15:00"
    assert f"work begins at {today + timedelta(2)} 00:00:00 Asia/Tokyo" in verdict.sentence
    db.calendars.import_dates("jp", {})
    assert len(rig.step()) == 1


@pytest.mark.parametrize(("month", "week", "utc_hour"), [(3, 2, 13), (11, 1, 14)])
def test_work_begins_by_the_new_clocks_on_the_day_that_they_change(db, queue, month, week, utc_hour):
    first = date(datetime.now(UTC).year + 1, month, 1)
    sunday = first + timedelta(6 - first.weekday(), weeks=week - 1)
    only_then = Calendar(
        "ny", "America/New_York", weekly_days_off=WEEKDAYS, working_dates=[sunday], working_hours="09:00-17:00"
    )
    db.triggers.create("invoices", "pay", calendar=only_then)
    assert db.triggers.explain("invoices").changes_at == datetime(sunday.year, month, sunday.day, utc_hour, tzinfo=UTC)


@pytest.mark.parametrize(("work_past_hours", "done"), [(False, 1), (True, 3)])
def test_workers_finish_their_item_and_leave_unless_let_go_on(db, queue, rig, work_past_hours, done):
    run_id = start_job(rig, queue, calendar=hours_from(from_now(hours=-1)), work_past_hours=work_past_hours)

    def close_the_office(item):
        db.calendars.save(hours_from(from_now(hours=5)))

    assert rig.inside(run_id).work(close_the_office).successful == done
    assert queue.counts()["new"] == 3 - done
    assert rig.end(run_id) == []
    assert db.alerts.count(kind="backing_off") == 0


def test_disable_at_is_read_in_the_triggers_zone(db, queue):
    trigger = db.triggers.create("invoices", "pay", timezone="Asia/Tokyo", disable_at="2099-01-02 00:00")
    assert trigger.settings.disable_at == datetime(2099, 1, 1, 15, tzinfo=UTC)


def test_disable_at_switches_the_trigger_off_with_an_alert(db, queue, rig):
    db.triggers.create("invoices", "pay", disable_at=from_now(seconds=0.5))
    wait_until(lambda: rig.step() or db.alerts.count(kind="switched_off"))
    queue.add({})
    assert rig.step() == []
    assert db.triggers.explain("invoices").reason == "switched_off"
    db.triggers.switch("invoices", on=True)
    assert len(rig.step()) == 1


def test_stop_after_lets_the_worker_finish_its_item_and_a_new_job_takes_over(queue, rig):
    run_id = start_job(rig, queue, stop_after=3 * MOMENT)
    summary = rig.inside(run_id).work(lambda item: time.sleep(1))
    assert (summary.successful, summary.stopped_because) == (1, "stopped")
    assert len(rig.end(run_id)) == 1


def test_after_stop_after_a_dag_without_the_worker_is_refused_further_items(queue, rig):
    own = rig.inside(start_job(rig, queue, stop_after=3 * MOMENT))
    item = own.claim()
    time.sleep(1)
    assert own.claim() is None
    item.succeed()
    assert queue.counts()["successful"] == 1


def test_kill_after_interrupts_the_handler_and_abandons_its_item(queue, rig):
    run_id = start_job(rig, queue, stop_after=3 * MOMENT, kill_after=MOMENT)
    with pytest.raises(Interrupted):
        rig.inside(run_id).work(lambda item: time.sleep(30))
    assert [item.status for item in queue.items()] == ["abandoned", "new", "new"]


def test_only_failed_jobs_in_a_row_switch_the_trigger_off(db, queue, rig):
    db.triggers.create("invoices", "pay", max_jobs=4, items_per_job=1, disable_after_failures=2)
    queue.add_many([{}] * 4)
    enabled = []
    for run_id, state in zip(rig.step(), ["failed", "succeeded", "failed", "failed"], strict=True):
        rig.end(run_id, state)
        enabled.append(db.triggers.get("invoices").enabled)
    assert enabled == [True, True, True, False]
    (alert,) = db.alerts.list(kind="switched_off")
    assert "2 jobs in a row failed" in alert.message


def test_the_sla_and_the_trigger_share_one_dag(db, queue):
    queue.update(sla=timedelta(hours=1), dag_id="pay")
    with pytest.raises(Conflict, match="one DAG"):
        db.triggers.create("invoices", "other")
    assert db.triggers.create("invoices").dag_id == "pay"
    with pytest.raises(Conflict, match="one DAG"):
        queue.update(dag_id="other")
    db.create_queue("orders", sla=timedelta(hours=1))
    db.triggers.create("orders", "book")
    assert db.queue("orders").settings.dag_id == "book"


@pytest.mark.parametrize("trigger_first", [True, False])
def test_a_missing_dag_that_both_notice_is_one_alert(db, queue, rig, trigger_first):
    db.triggers.create("invoices", "pay")
    queue.add({})
    rig.missing.add("pay")
    checks = [rig.step, lambda: db.sla.check(dag_exists=lambda dag_id: False)]
    for check in checks if trigger_first else checks[::-1]:
        check()
    assert db.alerts.count(kind="dag_missing") == 1
