"""Dates and times that people type, singly or in a file."""

import unicodedata
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, time, timezone
from zoneinfo import ZoneInfo

from .date_forms import MONTHS, DateOrder, OrderNeeded, is_day_month_form, order_shown_by, read_written
from .durations import parse_duration
from .errors import InvalidFile, InvalidInput
from .zones import check_zone

_ORDER_REMEDY = "Give the date order (--date-order): dmy for day first, mdy for month first."


def time_zone(name: str) -> ZoneInfo:
    return ZoneInfo(check_zone(name))


def parse_datetime(text: str, timezone: str, *, now: datetime | None = None, field: str | None = None) -> datetime:
    """Read one typed value. Numeric dates are month first; `now`, `+2h` and `-7d` count from the present."""
    zone = time_zone(timezone)
    plain = unicodedata.normalize("NFKC", text).strip()
    try:
        # In UTC, because sums in a zone move the wall clock, and +2h would not be two hours when the clocks change.
        present = (now or datetime.now(UTC)).astimezone(UTC)
        if plain.lower() == "now":
            return present.astimezone(zone)
        if plain.startswith(("+", "-")):
            distance = parse_duration(plain[1:])
            return (present + distance if plain[0] == "+" else present - distance).astimezone(zone)
        return in_zone(read_written(plain, "mdy"), zone)
    except InvalidInput as error:
        raise InvalidInput(str(error), field) from None


def parse_date(text: str, *, field: str | None = None) -> date:
    """Read one typed day. Numeric dates are month first."""
    try:
        return whole_day(read_written(text.strip(), "mdy"))
    except InvalidInput as error:
        raise InvalidInput(str(error), field) from None


def whole_day(written: datetime) -> date:
    if written.time() != time():
        raise InvalidInput(f"{written} has a time of day, where only a date belongs. Leave the time out.")
    return written.date()


def describe_datetime(value: datetime, timezone: str) -> str:
    """Echo a time with its month in words, so that a swapped day and month shows."""
    local = value.astimezone(time_zone(timezone))
    clock = local.time().isoformat("seconds" if local.second else "minutes")
    return f"{local.day} {MONTHS[local.month - 1]} {local.year} {clock} ({timezone})"


def in_zone(written: datetime, zone: ZoneInfo) -> datetime:
    """Place a time that has no offset in `zone`, refusing one that a clock change skips or repeats."""
    if not 1 < written.year < 9999:
        raise InvalidInput(f"The year {written.year} is out of range. Leave the date out, or give a real one.")
    if written.tzinfo:
        return written
    placed = datetime.combine(written, written.time(), zone)
    before, after = placed.utcoffset(), zone.utcoffset(written.replace(fold=1))
    if before == after or before is None or after is None:
        return placed
    if written.time() == time():
        # A bare date means the start of that day, even where the clocks change at midnight.
        return placed.astimezone(UTC).astimezone(zone)
    if before < after:
        raise InvalidInput(f"{written} does not exist in {zone}: the clocks go forward then. Give another time.")
    first, second = (written.replace(tzinfo=timezone(offset)) for offset in (before, after))
    raise InvalidInput(f"{written} happens twice in {zone}, as the clocks go back. Write {first} or {second}.")


class FileDates:
    """Reads a file's dates, all in one day/month order.

    `survey` gives the line and text of every date in the file. It is called once at most, and only if a value such as
    3/4/2027 turns up with no order given, so that most files are read in one pass.
    """

    def __init__(self, order: str | None, survey: Callable[[], Iterable[tuple[int, str]]]) -> None:
        orders: dict[str | None, DateOrder | None] = {"dmy": "dmy", "mdy": "mdy", None: None}
        if order not in orders:
            raise InvalidFile(f"{order!r} is not a date order. {_ORDER_REMEDY}", "date_order")
        self.order = orders[order]
        self._survey = survey
        self._settled = order is not None

    def read(self, text: str) -> datetime:
        """Raises InvalidFile if the file leaves the order open, and InvalidInput if only this value is wrong."""
        if not self._settled and is_day_month_form(text):
            self.order = _settle_order(self._survey())
            self._settled = True
        return read_written(text, self.order)


def _settle_order(values: Iterable[tuple[int, str]]) -> DateOrder | None:
    shown: dict[DateOrder, str] = {}
    open_question = None
    for line, text in values:
        if order := order_shown_by(text):
            shown.setdefault(order, f"{text!r} on line {line}")
            if len(shown) == 2:
                raise InvalidFile(
                    f"The dates are in two orders: {shown['dmy']} has the day first, and {shown['mdy']} the month. "
                    "Write them all one way, or give the date order (--date-order dmy or mdy) to refuse the others.",
                    "date_order",
                )
        elif not shown and not open_question and _needs_order(text):
            open_question = f"Line {line}: {text!r} can be read with the day or the month first"
    if open_question and not shown:
        raise InvalidFile(f"{open_question}, and no other date in the file settles it. {_ORDER_REMEDY}", "date_order")
    return next(iter(shown), None)


def _needs_order(text: str) -> bool:
    try:
        read_written(text, None)
    except InvalidInput as error:
        return isinstance(error, OrderNeeded)
    return False
