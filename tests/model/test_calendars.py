import json
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pendulum
import pytest
from hypothesis import given, settings, strategies as st

from airflow_queue_trigger.model.calendars import WEEKDAYS, Calendar
from airflow_queue_trigger.model.errors import InvalidInput

NEW_YORK = ZoneInfo("America/New_York")


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def test_each_source_of_days_off_and_the_dates_that_override_them():
    calendar = Calendar(
        "office",
        "Asia/Tokyo",
        non_working_dates={date(2027, 1, 4): "仕事始め休み"},
        weekly_days_off=["Sat", "sunday"],
        country="jp",
        working_dates=[date(2027, 1, 9), date(2027, 2, 11)],
    )
    assert calendar.why_off(date(2027, 1, 4)) == "仕事始め休み"
    assert calendar.why_off(date(2027, 1, 10)) == "Sunday"
    assert not calendar.is_working_day(date(2027, 1, 11))
    assert all(map(calendar.is_working_day, [date(2027, 1, 5), date(2027, 1, 9), date(2027, 2, 11)]))


def test_a_subdivision_adds_its_own_holidays():
    epiphany = date(2027, 1, 6)
    assert Calendar("de", "Europe/Berlin", country="DE").is_working_day(epiphany)
    assert not Calendar("by", "Europe/Berlin", country="DE", subdivision="by").is_working_day(epiphany)


def test_a_day_off_in_tokyo_runs_from_its_own_midnight():
    calendar = Calendar("jp", "Asia/Tokyo", non_working_dates=[date(2027, 3, 4)])
    assert calendar.working_periods(utc(2027, 3, 1), utc(2027, 3, 8)) == [
        (utc(2027, 3, 1), utc(2027, 3, 3, 15)),
        (utc(2027, 3, 4, 15), utc(2027, 3, 8)),
    ]
    assert calendar.is_working_day(utc(2027, 3, 3, 14, 59))
    assert not calendar.is_working_day(pendulum.datetime(2027, 3, 3, 15))


@pytest.mark.parametrize(
    ("day", "hours", "worked"),
    [
        ((2027, 3, 14), (), 23),
        ((2027, 11, 7), (), 25),
        ((2027, 3, 14), "02:30-04:00", 1),
        ((2027, 3, 14), "01:00-02:30", 1),
        ((2027, 3, 14), "02:00-02:45", 0),
        ((2027, 11, 7), "01:30-03:00", 2.5),
    ],
)
def test_daylight_saving_changes_in_new_york(day, hours, worked):
    midnight = datetime(*day, tzinfo=NEW_YORK)
    periods = Calendar("ny", "America/New_York", working_hours=hours).working_periods(midnight, midnight + timedelta(1))
    assert sum((end - start for start, end in periods), timedelta()) == timedelta(hours=worked)


def test_a_night_shift_belongs_to_the_day_on_which_it_begins():
    calendar = Calendar("nights", weekly_days_off="sat,sun", working_hours="22:00-6:00")
    assert calendar.working_periods(utc(2027, 3, 6), utc(2027, 3, 9, 12)) == [
        (utc(2027, 3, 6), utc(2027, 3, 6, 6)),
        (utc(2027, 3, 8, 22), utc(2027, 3, 9, 6)),
    ]


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"name": " "}, "name"),
        ({"timezone": "Asia/Tokio"}, "Asia/Tokio"),
        ({"country": "XX"}, "ISO 3166"),
        ({"country": "US", "subdivision": "ZZ"}, "NY"),
        ({"subdivision": "NY"}, "needs its country"),
        ({"weekly_days_off": WEEKDAYS}, "no working time"),
        ({"weekly_days_off": [6]}, "not a day of the week"),
        ({"working_hours": "09:00-09:00"}, "no working time"),
        ({"working_hours": "09:00-25:00"}, "not a range of hours"),
        ({"working_hours": 9}, "must be a list"),
        ({"non_working_dates": ["2027-02-30"]}, "not a date"),
        ({"working_dates": [utc(2027, 1, 1)]}, "without a time"),
        ({"holidays": []}, "no setting 'holidays'"),
    ],
)
def test_bad_settings_are_refused_with_the_reason(given, reason):
    with pytest.raises(InvalidInput, match=reason):
        Calendar.from_json({"name": "office", **given})


def test_a_time_without_a_zone_is_refused():
    with pytest.raises(InvalidInput, match="naive"):
        Calendar("office").is_working_time(datetime(2027, 1, 1))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    zone=st.sampled_from(["Asia/Tokyo", "America/New_York", "Australia/Lord_Howe", "UTC"]),
    days_off=st.sets(st.sampled_from(WEEKDAYS), max_size=6),
    shifts=st.lists(st.lists(st.integers(3, 23), min_size=2, max_size=2, unique=True), min_size=1, max_size=3),
    dates=st.sets(st.dates(date(2027, 3, 1), date(2027, 4, 10)), max_size=15),
    minutes=st.integers(0, 40 * 24 * 60),
)
def test_periods_agree_with_the_wall_clock(zone, days_off, shifts, dates, minutes):
    hours = [f"{opens}:00-{closes}:00" for opens, closes in shifts]
    calendar = Calendar("c", zone, non_working_dates=dates, weekly_days_off=days_off, working_hours=hours)
    moment = utc(2027, 3, 1) + timedelta(minutes=minutes)
    wall = moment.astimezone(ZoneInfo(zone))
    expected = any(
        day not in dates and WEEKDAYS[day.weekday()] not in days_off and opens <= hour < closes + 24 * (closes < opens)
        for opens, closes in shifts
        for day, hour in [(wall.date(), wall.hour), (wall.date() - timedelta(1), wall.hour + 24)]
    )
    periods = calendar.working_periods(utc(2027, 2, 28), utc(2027, 4, 12))
    assert calendar.is_working_time(moment) == any(start <= moment < end for start, end in periods) == expected
    assert Calendar.from_json(json.loads(json.dumps(calendar.to_json()))) == calendar
