"""The days that the events of an .ics file cover."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from math import prod
from typing import Any
from zoneinfo import ZoneInfo

from ..model.errors import InvalidFile

YEARS_AHEAD = 10
MAX_DAYS = 50_000
_PERIODS_A_YEAR = {"YEARLY": 1, "MONTHLY": 12, "WEEKLY": 53, "DAILY": 366}
_LAST_MINUTE = time(23, 59)


def days_in_ics(text: str, zone: ZoneInfo) -> Iterator[tuple[date, str]]:
    """Every day of every event, and its name. An event that repeats for ever stops YEARS_AHEAD years from now."""
    count = 0
    for name, start, end in _occurrences(text, datetime.now(zone).year + YEARS_AHEAD):
        first, last = _whole_days(name, start, end, zone)
        count += (last - first).days + 1
        if count > MAX_DAYS:
            raise InvalidFile(f"The events cover more than {MAX_DAYS:,} days. Shorten or remove {name!r}.")
        yield from ((first + timedelta(offset), name) for offset in range((last - first).days + 1))


def _occurrences(text: str, last_year: int) -> Iterator[tuple[str, date, date]]:
    import icalendar
    import recurring_ical_events

    try:
        for calendar in icalendar.Calendar.from_ical(text, multiple=True) or _cut_short():
            events: list[Any] = calendar.walk("VEVENT")
            for number, event in enumerate(events):
                _check(event)
                # Events that share a UID count as versions of one, and holiday lists often give them all the same.
                if not any(part in event for part in ("RRULE", "RDATE", "RECURRENCE-ID")):
                    event["UID"] = f"{event.get('UID')}/{number}"
            years = [event["DTSTART"].dt.year for event in events]
            if years:
                span = date(min(years) - 1, 1, 1), date(max(*years, last_year) + 1, 1, 1)
                if sum(_rough_repeats(event, span[1].year) for event in events) > MAX_DAYS:
                    raise InvalidFile(f"The events repeat more than {MAX_DAYS:,} times. Give the repeats an end.")
                for event in recurring_ical_events.of(calendar).between(*span):
                    if str(event.get("STATUS", "")).upper() != "CANCELLED":
                        yield str(event.get("SUMMARY", "")).strip(), event["DTSTART"].dt, event["DTEND"].dt
    except InvalidFile:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise InvalidFile(f"The .ics file cannot be read: {str(error)[:200]}. Export it again.") from None


def _cut_short() -> list[Any]:
    raise InvalidFile("The .ics file ends before END:VCALENDAR. Export or download it again.")


def _rules(event: Any) -> list[Any]:
    rules = event.get("RRULE", [])
    return rules if isinstance(rules, list) else [rules]


def _rough_repeats(event: Any, end_year: int) -> int:
    """An estimate, because the library makes every repeat before it returns any."""
    total = 0
    for rule in _rules(event):
        until = min([end_year, *(moment.year + 1 for moment in rule.get("UNTIL", ()))])
        a_year = _PERIODS_A_YEAR[rule["FREQ"][0]] * prod(len(rule[part]) for part in rule if part.startswith("BY"))
        total += max(0, min([min(a_year, 366) * (until - event["DTSTART"].dt.year), *rule.get("COUNT", ())]))
    return total


def _check(event: Any) -> None:
    name = str(event.get("SUMMARY", ""))
    if event.errors or "DTSTART" not in event:
        cause = event.errors[0][1] if event.errors else "it has no DTSTART"
        raise InvalidFile(f"The event {name!r} cannot be read: {cause[:200]}. Correct or remove it.")
    for rule in _rules(event):
        within_a_day = {"HOURLY", "MINUTELY", "SECONDLY"} & set(rule.get("FREQ", ())) or any(
            len(rule.get(part, ())) > 1 for part in ("BYHOUR", "BYMINUTE", "BYSECOND")
        )
        if within_a_day or min(rule.get("INTERVAL", [1])) < 1:
            raise InvalidFile(f"The event {name!r} repeats more often than daily. Make it an all-day event.")


def _whole_days(name: str, start: date, end: date, zone: ZoneInfo) -> tuple[date, date]:
    """The first and last day. An event with times must run from midnight to midnight, in its zone or the calendar's."""
    if not isinstance(start, datetime) or not isinstance(end, datetime):
        first, after = (day.date() if isinstance(day, datetime) else day for day in (start, end))
        return first, after - timedelta(1) if after > first else first
    readings = [(start, end)]
    if start.tzinfo and end.tzinfo and 1 < start.year <= end.year < 9999:
        readings.append((start.astimezone(zone), end.astimezone(zone)))
    for begins, ends in readings:
        if begins.time() == time() and ends.time() >= _LAST_MINUTE:
            return begins.date(), ends.date()
        if begins.time() == ends.time() == time():
            return _whole_days(name, begins.date(), ends.date(), zone)
    raise InvalidFile(
        f"The event {name!r} at {start} does not cover whole days in {zone}. "
        "Make it an all-day event, remove it, or give the calendar's time zone (--timezone)."
    )
