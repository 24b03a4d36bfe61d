from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings, strategies as st

from airflow_queue_trigger.model.dates import FileDates, describe_datetime, parse_date, parse_datetime
from airflow_queue_trigger.model.durations import format_duration, parse_duration
from airflow_queue_trigger.model.errors import InvalidFile, InvalidInput

quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)
moments = st.datetimes(datetime(1970, 1, 1), datetime(2068, 1, 1)).map(lambda value: value.replace(microsecond=0))


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-04T09:00",
        "2027-03-04 09:00:00.0000000",
        "2027-03-04T00:00:00Z",
        "2027-03-03T19:00:00-0500",
        "20270304T090000",
        "2027-W09-4T09",
        "2027/3/4 9:00",
        "2027 03 04 9:0",
        "2027年3月4日 9時",
        "２０２７年３月４日（木）午前９時００分",
        "令和9年3月4日 9:00",
        "4 March 2027 9am",
        "March 4th, 2027 at 9:00 AM",
        "Thu, 04 Mar 2027 00:00:00 GMT",
        "4-Mar-27 9:00",
        "3/4/2027 9:00:00\u202fAM",
        "3/4/27 9:00",
        "46450.375",
    ],
)
def test_forms_of_one_moment(text):
    assert parse_datetime(text, "Asia/Tokyo") == datetime(2027, 3, 4, tzinfo=UTC)


def test_a_typed_numeric_date_is_month_first_and_echoed_in_words():
    value = parse_datetime("12 10 2019 9:0", "Asia/Tokyo")
    assert describe_datetime(value, "Asia/Tokyo") == "10 December 2019 09:00 (Asia/Tokyo)"
    with pytest.raises(InvalidInput, match="month first") as refusal:
        parse_datetime("13/10/2019", "UTC", field="deadline")
    assert refusal.value.field == "deadline"


@pytest.mark.parametrize(("clock", "hour"), [("12:00 am", 0), ("12:00 PM", 12), ("1 p.m.", 13), ("午後3時", 15)])
def test_twelve_hour_clock(clock, hour):
    assert parse_datetime(f"2027/3/4 {clock}", "UTC").hour == hour


@pytest.mark.parametrize(
    "text",
    [
        *("", "soon", "2027", "3/4", "March 2027", "2027-02-30", "0000-00-00", "0001-01-01", "9999-12-31", "+5"),
        *(
            "2027-03-04 25:00",
            "2027-03-04 9:00 EST",
            "2027-03-04 13:00 pm",
            "3/4/202",
            "2027-03-04-09:00",
            "Mar 4 09:00",
        ),
    ],
)
def test_what_is_not_a_whole_real_date_is_refused(text):
    with pytest.raises(InvalidInput):
        parse_datetime(text, "UTC")


def test_relative_times_are_elapsed_time_across_a_clock_change():
    now = datetime(2027, 3, 14, 1, tzinfo=ZoneInfo("America/New_York"))
    for text, hours in {"+2h": 2, "+10d": 240, "-1h": -1, "now": 0}.items():
        assert parse_datetime(text, "America/New_York", now=now).timestamp() - now.timestamp() == hours * 3600


def test_times_that_a_clock_change_skips_or_repeats_are_refused():
    with pytest.raises(InvalidInput, match="does not exist"):
        parse_datetime("2027-03-14 02:30", "America/New_York")
    with pytest.raises(InvalidInput, match=r"twice.*01:30:00-04:00 or .*01:30:00-05:00"):
        parse_datetime("2027-11-07 01:30", "America/New_York")


def test_a_day_without_a_midnight_starts_when_its_clocks_do():
    assert parse_datetime("2022-09-11", "America/Santiago").isoformat() == "2022-09-11T01:00:00-03:00"


def test_unknown_zone():
    with pytest.raises(InvalidInput, match="not a time zone"):
        parse_datetime("2027-03-04", "Tokyo")


def test_a_day_has_no_time():
    assert parse_date("2027年3月4日") == date(2027, 3, 4)
    with pytest.raises(InvalidInput, match="time of day"):
        parse_date("2027-03-04 09:00")


def read_all(texts, order=None):
    dates = FileDates(order, lambda: enumerate(texts, 2))
    return [dates.read(text) for text in texts]


def test_a_later_value_settles_the_order_of_earlier_ones():
    assert read_all(["3/4/2027", "25/4/2027"])[0] == datetime(2027, 4, 3)
    assert read_all(["3/4/2027", "4/25/2027"])[0] == datetime(2027, 3, 4)
    assert read_all(["1/1/2027", "2027/3/4"]) == [datetime(2027, 1, 1), datetime(2027, 3, 4)]


@pytest.mark.parametrize("texts", [["3/4/2027"], ["3/4/2027", "31/2/2027"], ["27/03/04"], ["13/1/2027", "1/13/2027"]])
def test_a_file_that_does_not_settle_the_order_is_refused(texts):
    with pytest.raises(InvalidFile, match=r"(?i)line 2.*--date-order"):
        read_all(texts)


@quick
@given(
    moments, st.sampled_from(["%Y/%m/%d %X", "%d %b %Y %I:%M:%S %p", "%B %d, %Y %X", "%m-%d-%y %X", "%Y%m%dT%H%M%S"])
)
def test_written_times_read_back(moment, form):
    assert parse_datetime(moment.strftime(form), "UTC") == moment.replace(tzinfo=UTC)


@quick
@given(st.lists(moments, min_size=1, max_size=4), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y"]))
def test_day_and_month_are_never_swapped(values, form):
    texts = [value.strftime(f"{form} %X") for value in values]
    assert read_all(texts, "dmy" if form.startswith("%d") else "mdy") == values
    with suppress(InvalidFile):
        assert read_all(texts) == values


@quick
@given(
    st.lists(st.sampled_from([*"0139/-.:+ TZ年月日時٣²", "2027", "12", "Mar", "pm", "令和", "99999", "h"])).map("".join)
)
def test_any_text_is_read_or_refused(text):
    with suppress(InvalidInput):
        assert parse_datetime(text, "America/New_York").astimezone(UTC).tzinfo is UTC
    with suppress(InvalidInput):
        assert parse_duration(text) >= timedelta()


@pytest.mark.parametrize(
    ("text", "seconds"), {"90s": 90, "2h": 7200, "1h30m": 5400, "10d": 864000, "1.5 Hours": 5400, "0": 0}.items()
)
def test_durations(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "90", "1h30", "-1h", "2 months", "1,5h", "999999999999w"])
def test_bad_durations(text):
    with pytest.raises(InvalidInput):
        parse_duration(text)


@quick
@given(st.timedeltas(timedelta(), timedelta(days=3650)))
def test_formatted_durations_read_back(duration):
    assert parse_duration(format_duration(duration)) == duration


@pytest.mark.parametrize(("seconds", "text"), {0: "0s", 0.5: "0.5s", 90: "1m30s", 5400: "1h30m", -60: "-1m"}.items())
def test_duration_format(seconds, text):
    assert format_duration(timedelta(seconds=seconds)) == text
