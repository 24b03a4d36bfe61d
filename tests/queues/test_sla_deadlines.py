import io
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import psycopg
import pytest

from airflow_queue_trigger import Calendar, InvalidSetting, NewItem, NotFound
from airflow_queue_trigger.files import import_file
from tests.support.clock import from_now, hours_from

HOUR = timedelta(hours=1)


def add_single(queue, dsn, deadline):
    queue.add({}, priority="low", deadline=deadline)


def add_bulk(queue, dsn, deadline):
    queue.add_many([NewItem({}, priority="low", deadline=deadline)])


def add_file(queue, dsn, deadline):
    text = f"Priority,Deadline,Amount\nLow,{deadline.isoformat() if deadline else ''},5\n"
    import_file(queue, io.BytesIO(text.encode()), filename="items.csv")


def add_sql(queue, dsn, deadline):
    with psycopg.connect(dsn) as conn:
        conn.execute("SELECT queues.add(%s, '{}', priority => 'low', deadline => %s)", [queue.name, deadline])


every_way_in = pytest.mark.parametrize("add", [add_single, add_bulk, add_file, add_sql])


@every_way_in
def test_an_sla_gives_new_items_deadlines_and_high_priority(queue, dsn, add):
    queue.add({})
    queue.update(sla=2 * HOUR, risk_sla=HOUR)
    own_deadline = from_now(days=3)
    add(queue, dsn, None)
    add(queue, dsn, own_deadline)
    earlier, given, own = queue.items()
    assert (earlier.priority, earlier.deadline, earlier.risk_deadline) == ("normal", None, None)
    assert (given.deadline, given.risk_deadline) == (given.created_at + 2 * HOUR, given.created_at + HOUR)
    assert (own.deadline, own.risk_deadline) == (own_deadline, None)
    assert given.priority == own.priority == "high"


@every_way_in
def test_an_sla_can_be_counted_in_working_time(db, dsn, add):
    opens = from_now(hours=2).replace(second=0, microsecond=0)
    queue = db.create_queue("q", sla=4 * HOUR, risk_sla=3 * HOUR, sla_calendar=hours_from(opens, 3 * HOUR))
    add(queue, dsn, None)
    (item,) = queue.items()
    assert (item.risk_deadline, item.deadline) == (opens + 3 * HOUR, opens + 25 * HOUR)


def test_items_added_after_the_sla_is_switched_off_are_plain(db):
    queue = db.create_queue("q", sla=HOUR)
    queue.update(sla=None)
    queue.add({}, priority="low")
    assert [(item.priority, item.deadline) for item in queue.items()] == [("low", None)]


def test_bad_sla_settings_are_refused(db):
    for settings in [{"sla": HOUR, "risk_sla": HOUR}, {"risk_sla": HOUR}]:
        with pytest.raises(InvalidSetting, match="shorter than sla"):
            db.create_queue("q", **settings)
    with pytest.raises(NotFound, match="no calendar named"):
        db.create_queue("q", sla=HOUR, sla_calendar="nothing")


YEAR = datetime.now(UTC).year + 1


def first_sunday(month, not_before):
    day = date(YEAR, month, not_before)
    return day + timedelta(6 - day.weekday())


SPRING, AUTUMN = first_sunday(3, 8), first_sunday(11, 1)
DAY = timedelta(days=1)
TOKYO = Calendar("c", "Asia/Tokyo", non_working_dates=[SPRING])
NIGHTS = Calendar("c", "America/New_York", working_hours="22:00-06:00")
OFFICE = Calendar("c", "America/New_York", weekly_days_off="sat,sun", working_hours="09:00-12:00,13:00-17:00")


@pytest.mark.parametrize(
    ("calendar", "added", "hours", "due"),
    [
        (None, f"{SPRING} 16:00", 2, f"{SPRING} 18:00"),
        (None, f"{SPRING - DAY} 12:00", 24, f"{SPRING} 13:00"),
        (TOKYO, f"{SPRING - DAY} 23:00", 2, f"{SPRING + DAY} 01:00"),
        (TOKYO, f"{SPRING} 00:00", 2, f"{SPRING + DAY} 02:00"),
        (NIGHTS, f"{SPRING - DAY} 12:00", 7, f"{SPRING} 06:00"),
        (NIGHTS, f"{SPRING - DAY} 12:00", 8, f"{SPRING} 23:00"),
        (NIGHTS, f"{AUTUMN - DAY} 23:00", 8, f"{AUTUMN} 06:00"),
        (OFFICE, f"{SPRING - 2 * DAY} 16:00", 5, f"{SPRING + DAY} 14:00"),
        (OFFICE, f"{AUTUMN - 2 * DAY} 16:00", 2, f"{AUTUMN + DAY} 10:00"),
    ],
)
def test_deadlines_across_midnight_and_daylight_saving(db, dsn, calendar, added, hours, due):
    zone = ZoneInfo(calendar.timezone if calendar else "America/New_York")
    with psycopg.connect(dsn, options=f"-c timezone={'UTC' if calendar else zone.key}") as conn:
        reached = conn.execute(
            "SELECT queues.add_working_time(%s, %s, %s)",
            [
                calendar and db.calendars.ensure(calendar),
                datetime.fromisoformat(added).replace(tzinfo=zone),
                hours * HOUR,
            ],
        ).fetchone()[0]
    assert f"{reached.astimezone(zone):%Y-%m-%d %H:%M}" == due
