from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import psycopg
import pytest

from airflow_queue_trigger import Calendar, Conflict, InvalidSetting, NotFound
from airflow_queue_trigger.model.calendars import WEEKDAYS

NEW_YEAR = date(2031, 1, 1)
CLOSED = date(2031, 1, 2)
OFFICE = Calendar("Office", "Asia/Tokyo", weekly_days_off="sat,sun", country="JP", working_hours="09:00-17:00")


def test_a_calendar_comes_back_as_it_was_saved_under_any_letter_case(db):
    db.calendars.save(OFFICE)
    assert db.calendar("OFFICE") == OFFICE
    assert not db.calendar("office").is_working_day(NEW_YEAR)
    with pytest.raises(Conflict, match="already exists"):
        db.calendars.create(Calendar("office"))
    db.calendars.delete("office")
    for call in (db.calendar, db.calendars.delete):
        with pytest.raises(NotFound, match="no calendar named 'office'"):
            call("office")


def test_an_import_replaces_or_adds_to_the_dates_and_keeps_the_rest(db):
    db.calendars.save(OFFICE)
    db.calendars.import_dates("office", {NEW_YEAR: "元日"})
    assert db.calendars.import_dates("office", {CLOSED: ""}, replace=False).dates == {NEW_YEAR: "元日", CLOSED: ""}
    db.calendars.import_dates("office", {CLOSED: ""})
    assert db.calendar("office") == replace(OFFICE, non_working_dates=[CLOSED])
    assert db.calendars.import_dates("new", {CLOSED: ""}, timezone="Europe/Paris").timezone == "Europe/Paris"


def test_a_failed_import_leaves_the_old_calendar_whole(db):
    old = db.calendars.save(Calendar("office", non_working_dates=[CLOSED]))
    today = datetime.now(UTC).date()
    every_day = {today + timedelta(days): "" for days in range(-2, 4000)}
    for dates, reason in [({"soon": ""}, "not a date"), (every_day, "no working time")]:
        with pytest.raises(InvalidSetting, match=reason):
            db.calendars.import_dates("office", dates)
    assert db.calendar("office") == old
    assert db.create_queue("q", sla=timedelta(hours=1), sla_calendar="office").add({})


def test_a_calendar_whose_working_dates_have_passed_is_refused(db):
    with pytest.raises(InvalidSetting, match="no working time"):
        db.calendars.save(Calendar("gone", weekly_days_off=WEEKDAYS, working_dates=[date(2001, 1, 1)]))
    assert db.calendars.list() == []


def test_a_calendar_in_use_cannot_be_deleted(db, queue):
    db.create_queue("orders", sla=timedelta(hours=1), sla_calendar=OFFICE)
    db.triggers.create("invoices", dag_id="pay", calendar="office")
    assert db.calendars.list()[0].used_by == ["invoices", "orders"]
    with pytest.raises(Conflict, match=r"in use .* 'invoices', 'orders'"):
        db.calendars.delete("office")


def test_a_calendar_cannot_leave_the_zone_of_its_triggers(db, queue):
    db.triggers.create("invoices", dag_id="pay", calendar=OFFICE, timezone="Asia/Tokyo")
    with pytest.raises(Conflict, match=r"'invoices' follows it in Asia/Tokyo"):
        db.calendars.import_dates("office", {CLOSED: ""}, timezone="UTC")
    assert db.calendar("office") == OFFICE


def test_code_changes_only_what_it_changed_so_an_import_survives(db):
    db.calendars.ensure(OFFICE)
    db.calendars.import_dates("office", {CLOSED: "Stocktaking"})
    db.calendars.ensure(OFFICE)
    db.calendars.ensure(replace(OFFICE, working_hours="08:00-16:00"))
    assert db.calendar("office") == replace(
        OFFICE, working_hours="08:00-16:00", non_working_dates={CLOSED: "Stocktaking"}
    )


def test_code_does_not_overwrite_a_calendar_that_people_made(db):
    made = db.calendars.import_dates("office", {CLOSED: ""})
    with pytest.raises(Conflict, match="A different calendar named 'office'"):
        db.calendars.ensure(OFFICE)
    assert db.calendar("office") == made


def test_racing_declarations_make_one_calendar(db):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(db.calendars.ensure, [OFFICE] * 4))) == 1


def test_housekeeping_unrolls_an_old_calendar_further(db, dsn):
    db.calendars.save(OFFICE)
    assert db.calendars.extend() == 0
    with psycopg.connect(dsn, autocommit=True) as conn:
        conn.execute("DELETE FROM queues.working_period WHERE opens > now() + interval '1 year'")
        conn.execute("UPDATE queues.calendar SET unrolled_at = now() - interval '9 years'")
        assert db.calendars.extend() == 1
        assert conn.execute("SELECT max(closes) > now() + interval '9 years' FROM queues.working_period").fetchone()[0]
