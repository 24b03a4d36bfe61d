"""The ways in which dates are written. Nothing here knows a queue's zone, and nothing guesses day/month order."""

import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import Literal

from .errors import InvalidInput

DateOrder = Literal["dmy", "mdy"]

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_MONTH_NUMBERS = {name.lower()[:length]: number for number, name in enumerate(MONTHS, 1) for length in (3, 4, 9)}
_ERA_YEAR_ZERO = {"令和": 2018, "平成": 1988, "昭和": 1925}
_SPREADSHEET_DAY_ZERO = datetime.fromisoformat("1899-12-30")
_LONGEST_TEXT = 80

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:[0-5]\d)?)?", re.ASCII)
_OTHER_ISO = re.compile(
    r"(?:\d{8}|\d{4}-\d\d-\d\d|\d{4}-?w\d\d-?\d)(?:t\d\d(?:\d\d(?:\d\d(?:\.\d+)?)?)?(?:z|[+-]\d\d(?::?[0-5]\d)?)?)?"
)
# Days from 1954 to 2118: a smaller number is more likely a year or a slip than a spreadsheet's date.
_SERIAL = re.compile(r"[2-7]\d{4}(?:[.,]\d+)?")
_WEEKDAY = re.compile(
    r"^(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b\.?,? ?"
    r"|\([月火水木金土日]\)|[月火水木金土日]曜日?"
)
_ERA = re.compile(r"(令和|平成|昭和) ?(\d\d?|元) ?年")
_GAP = r"(?:[-/.] ?| )"
_NAMED_GAP = r"[-/., ]{0,2}"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)(?![\d:])"
_NUMERIC = re.compile(rf"(?P<first>\d\d?){_GAP}(?P<second>\d\d?){_GAP}{_YEAR}")
_DATES = (
    re.compile(rf"(?P<year>\d{{4}}){_GAP}(?P<month>\d\d?){_GAP}(?P<day>\d\d?)(?![\d:])"),
    re.compile(r"(?P<year>\d{4}) ?年 ?(?P<month>\d\d?) ?月 ?(?P<day>\d\d?) ?日"),
    _NUMERIC,
    re.compile(rf"{_DAY}(?: of)?{_NAMED_GAP}(?P<month>[a-z]+){_NAMED_GAP}{_YEAR}"),
    re.compile(rf"(?P<month>[a-z]+){_NAMED_GAP}{_DAY}[-/., ]{{1,2}}{_YEAR}"),
    re.compile(rf"(?P<year>\d{{4}}){_NAMED_GAP}(?P<month>[a-z]+){_NAMED_GAP}{_DAY}(?![\d:])"),
)
_TIME = re.compile(
    r"(?:t|,? ?(?:at )?)(?P<half_before>午前|午後)? ?(?P<hour>\d\d?)"
    r"(?:[:時](?P<minute>\d\d?)(?:[:分](?P<second>\d\d?)(?:[.,](?P<fraction>\d+))?秒?|分)?|時|(?= ?[ap]\.?m))"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hours>\d\d?)(?::?(?P<zone_minutes>[0-5]\d))?)?"
)


class OrderNeeded(InvalidInput):
    """The value means one date with the day first, and another with the month first."""


def read_written(text: str, order: DateOrder | None) -> datetime:
    """The date and time as written: naive unless the text has an offset, and midnight unless it has a time."""
    try:
        if _ISO.fullmatch(text):
            return datetime.fromisoformat(text)
        found = _read(_plain(text), order) if len(text) <= _LONGEST_TEXT else None
    except OrderNeeded:
        raise
    except (ValueError, OverflowError) as error:
        read_as = ""
        if order and is_day_month_form(text):
            read_as = f" when read {'day' if order == 'dmy' else 'month'} first"
        raise InvalidInput(f"{text!r} is not a real date{read_as}: {error}. Write it as 2027-03-04 09:00.") from None
    if found is None:
        raise InvalidInput(f"{text[:40]!r} is not a date. Write it as 2027-03-04 or 2027-03-04 09:00.")
    return found


def is_day_month_form(text: str) -> bool:
    """Whether the text starts as 3/4/2027 does, so that reading it takes an order."""
    return not _ISO.fullmatch(text) and _NUMERIC.match(_plain(text[:_LONGEST_TEXT])) is not None


def order_shown_by(text: str) -> DateOrder | None:
    """The only order in which the value is a real date, if there is exactly one."""
    match = _NUMERIC.match(_plain(text[:_LONGEST_TEXT]))
    if match is None or _may_start_with_year(match):
        return None
    first, second = int(match["first"]), int(match["second"])
    if min(first, second) > 12 or max(first, second) <= 12:
        return None
    order: DateOrder = "dmy" if first > 12 else "mdy"
    try:
        read_written(text, order)
    except InvalidInput:
        return None
    return order


def _may_start_with_year(match: re.Match[str]) -> bool:
    """27/03/04 is how Japan writes 4 March 2027."""
    return len(match["year"]) == len(match["first"]) == 2 and int(match["second"]) <= 12 and int(match["year"]) <= 31


def _plain(text: str) -> str:
    plain = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    plain = _ERA.sub(lambda era: f"{_ERA_YEAR_ZERO[era[1]] + int(era[2].replace('元', '1'))}年", plain)
    return " ".join(_WEEKDAY.sub(" ", plain).split())


def _read(plain: str, order: DateOrder | None) -> datetime | None:
    if _OTHER_ISO.fullmatch(plain):
        return datetime.fromisoformat(plain.upper())
    if _SERIAL.fullmatch(plain):
        return _SPREADSHEET_DAY_ZERO + timedelta(seconds=round(float(plain.replace(",", ".")) * 86400))
    for form in _DATES:
        if match := form.match(plain):
            rest = plain[match.end() :]
            clock = _TIME.fullmatch(rest)
            if rest and not clock:
                return None
            day = _date(match, order)
            return datetime.combine(day, _time(clock) if clock else time()) if day else None
    return None


def _date(match: re.Match[str], order: DateOrder | None) -> date | None:
    year = int(match["year"])
    if len(match["year"]) == 2:
        year += 2000 if year < 69 else 1900
    if match.re is not _NUMERIC:
        month = int(match["month"]) if match["month"].isdigit() else _MONTH_NUMBERS.get(match["month"])
        return None if month is None else date(year, month, int(match["day"]))
    first, second = int(match["first"]), int(match["second"])
    if order is None:
        if (first != second and max(first, second) <= 12) or _may_start_with_year(match):
            raise OrderNeeded(f"{match[0]!r} can be read in more than one order")
        order = "dmy" if first > 12 else "mdy"
    return date(year, second, first) if order == "dmy" else date(year, first, second)


def _time(match: re.Match[str]) -> time:
    hour = int(match["hour"])
    if half := match["half"] or match["half_before"]:
        if hour > 12:
            raise ValueError("the hour is past 12 on a 12-hour clock")
        hour = hour % 12 + (12 if half in ("p", "午後") else 0)
    zone = UTC if match["utc"] else None
    if match["sign"]:
        offset = timedelta(hours=int(match["zone_hours"]), minutes=int(match["zone_minutes"] or 0))
        zone = timezone(offset if match["sign"] == "+" else -offset)
    microsecond = int((match["fraction"] or "").ljust(6, "0")[:6])
    return time(hour, int(match["minute"] or 0), int(match["second"] or 0), microsecond, zone)
