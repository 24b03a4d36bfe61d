import io
from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given, settings, strategies as st

from airflow_queue_trigger.files import read_calendar_file
from airflow_queue_trigger.model.errors import InvalidFile

DAYS = {date(2027, 1, 1): "元日", date(2027, 3, 21): "Spring"}


def read(content, **options):
    return read_calendar_file(io.BytesIO(content.encode() if isinstance(content, str) else content), **options)


def ics(*events):
    body = "".join(f"BEGIN:VEVENT\nUID:same\n{event.replace(' ', chr(10))}\nEND:VEVENT\n" for event in events)
    return f"BEGIN:VCALENDAR\nVERSION:2.0\n{body}END:VCALENDAR\n".replace("\n", "\r\n")


def test_orchestrators_file():
    content = "ExcludedDate\n2027-01-01T00:00:00.0000000Z\n3/21/2027 12:00:00 AM\n"
    assert read(content, timezone="America/New_York") == dict.fromkeys(DAYS, "")


def test_a_moment_in_another_zone_is_a_day_in_the_calendars():
    assert read("ExcludedDate\n2026-12-31T15:00:00Z\n", timezone="Asia/Tokyo") == {date(2027, 1, 1): ""}


@pytest.mark.parametrize(
    "content",
    [
        "月日,名称\n2027/1/1,元日\n2027/3/21,Spring\n",
        "2027/3/21,Spring\n2027/1/1,元日\n",
        "Holidays 2027\n\nWhat;When\n元日;1.1.2027\n;\nSpring;21.3.2027\n",
        "No,Day,Weekday,Why\n1,1 Jan 2027,Friday,元日\n2,21 Mar 2027,Sunday,Spring\n",
        "Country,Date,Holiday name\nJP,2027-01-01,元日\nJP,2027-03-21,Spring\n",
    ],
)
def test_dates_with_names_under_any_header(content):
    assert list(read(content).items()) == list(DAYS.items())


def test_encoding_date_order_and_workbooks(workbook):
    assert read("日,名\n3/4/2027,休み\n".encode("cp932"), encoding="cp932", date_order="dmy") == {
        date(2027, 4, 3): "休み"
    }
    assert read(workbook(S=[["When", "What"], *DAYS.items()])) == DAYS


def test_ics_days_ranges_and_repeats():
    days = read(
        ics(
            "SUMMARY:One DTSTART;VALUE=DATE:20270101",
            "SUMMARY:Same DTSTART;VALUE=DATE:20270101",
            "SUMMARY:Two DTSTART;VALUE=DATE:20270503 DTEND;VALUE=DATE:20270505",
            "SUMMARY:Timed DTSTART:20270531T150000Z DTEND:20270601T150000Z",
            "SUMMARY:Off DTSTART;VALUE=DATE:20270701 STATUS:CANCELLED",
            "SUMMARY:Yearly DTSTART;VALUE=DATE:20271225 RRULE:FREQ=YEARLY;COUNT=3 EXDATE;VALUE=DATE:20281225",
        ),
        timezone="Asia/Tokyo",
    )
    assert {day.isoformat(): name for day, name in days.items()} == {
        "2027-01-01": "One, Same",
        "2027-05-03": "Two",
        "2027-05-04": "Two",
        "2027-06-01": "Timed",
        "2027-12-25": "Yearly",
        "2029-12-25": "Yearly",
    }


def test_an_endless_repeat_stops_ten_years_ahead():
    days = read(ics("SUMMARY:x DTSTART;VALUE=DATE:20201225 RRULE:FREQ=YEARLY"))
    assert max(days).year - date.today().year == 10


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Date\n2027-01-01\nsoon\n", "Line 3, column A: 'soon' is not a date"),
        ("Date\n2027-13-01\n2027-01-01\n", "Line 2"),
        ("Date\nTBD\n2027-01-01\n", "Line 2"),
        ("Date,Name\nJan 1,New Year\n2027-03-21,Spring\n", "Line 2"),
        ("2027-13-01\n2027-01-01\n", "Line 1"),
        ("Date\n3/4/2027\n", "--date-order"),
        ("From,To\n2027-01-01,2027-01-03\n", "two dates"),
        ("Date\n2026-12-31T15:00:00Z\n", "--timezone"),
        ("Name\nNew Year\n", "no dates"),
        ("日\n2027/1/1\n".encode("cp932"), "--encoding"),
        (ics("SUMMARY:Lunch DTSTART:20270101T120000 DTEND:20270101T130000"), "'Lunch'.*whole days"),
        (ics("SUMMARY:x DTSTART:20270101T000000 RRULE:FREQ=SECONDLY"), "more often than daily"),
        (ics("SUMMARY:x DTSTART;VALUE=DATE:20270101 DTEND;VALUE=DATE:23000101"), "more than 50,000"),
        (ics("SUMMARY:x DTSTART;VALUE=DATE:20271301"), "cannot be read"),
        (ics("SUMMARY:x DTSTART;VALUE=DATE:16010101 RRULE:FREQ=DAILY"), "repeat more than 50,000"),
        (ics("SUMMARY:x"), "no DTSTART"),
        (ics("SUMMARY:x DTSTART;VALUE=DATE:20270101")[:-15], "Export"),
    ],
)
def test_what_cannot_be_read_refuses_the_file(content, message):
    with pytest.raises(InvalidFile, match=message):
        read(content)


TABLE_PIECES = [*',;"\n x', "2027-01-01", "3/4/2027", "25/4/2027", "Date", "46450", "0001-01-01T01:00Z"]
EVENT_LINES = [
    *("DTSTART:20270101", "DTSTART:20270101T000000Z", "DTSTART;TZID=Nowhere:20270101T000000", "DTSTART:x"),
    *("DTEND:20260101", "DTEND:20270103T000000", "DURATION:P2D", "RRULE:FREQ=YEARLY", "RRULE:x", "RRULE:COUNT=2"),
    *("EXDATE:20270101", "RDATE:20270505", "RECURRENCE-ID:20270101", "END:VEVENT", "BEGIN:VALARM", "SUMMARY:x"),
]


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(TABLE_PIECES)).map("".join)
    | st.lists(st.sampled_from(EVENT_LINES), max_size=4).map(lambda lines: ics(" ".join(lines)))
)
def test_any_calendar_is_read_or_refused(content):
    with suppress(InvalidFile):
        assert {type(day) for day in read(content)} == {date}
