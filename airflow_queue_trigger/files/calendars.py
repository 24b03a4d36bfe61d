"""Reads non-working dates, with their names, from a table or an .ics file."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from ..model.date_forms import OrderNeeded, read_written
from ..model.dates import FileDates, in_zone, time_zone
from ..model.errors import InvalidFile, InvalidInput
from .csv_grid import CsvGrid
from .grid import Grid, Row, column_letters, filled_width, name_key, quoted
from .ics import days_in_ics
from .source import FileOrPath, open_source
from .xlsx_grid import open_sheet

MAX_CALENDAR_BYTES = 5 * 1024**2

_DATE_HEADERS = {"excludeddate", "date", "日付"}
_NAME_HEADER = re.compile(r"name|holiday|summary|subject|title|description|名", re.IGNORECASE)
_WEEKDAY = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\.?|[(（]?[月火水木金土日](曜日?)?[)）]?", re.IGNORECASE
)


def read_calendar_file(
    source: FileOrPath,
    *,
    filename: str | None = None,
    timezone: str = "UTC",
    encoding: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
) -> dict[date, str]:
    """Each date and its name, which may be empty, in date order. Any bad row refuses the whole file.

    `timezone` is the calendar's. It matters only where the file gives a day as a moment in another zone.
    """
    zone = time_zone(timezone)
    names: dict[date, dict[str, None]] = {}
    with open_source(source, filename, encoding, max_bytes=MAX_CALENDAR_BYTES, longest_row=1024**2) as file:
        kind = file.format()
        if kind == "jsonl":
            raise InvalidFile("A calendar cannot be read from JSON. Give it as CSV, xlsx or .ics.")
        if kind == "ics":
            days = days_in_ics("".join(file.lines()), zone)
        else:
            grid = open_sheet(file, sheet, _DATE_HEADERS) if kind == "xlsx" else CsvGrid(file)
            days = _days_in_table(grid, zone, date_order)
        for day, name in days:
            names.setdefault(day, {})[" ".join(name.replace("\0", " ").split())] = None
    if not names:
        raise InvalidFile("The file has no dates. Give one column of dates, such as 2027-01-01, or an .ics file.")
    return {day: ", ".join(filter(None, names[day])) for day in sorted(names)}


def _days_in_table(grid: Grid, zone: ZoneInfo, date_order: str | None) -> Iterator[tuple[date, str]]:
    rows: list[Row] = []
    for line, cells in grid.rows():
        if not isinstance(cells, list):
            raise InvalidFile(f"Line {line}: {cells}")
        rows.append((line, cells))
    column = _date_column(rows)
    if column is None:
        return
    start = _first_date_row(rows, column)
    header, body = rows[start - 1][1] if start else [], rows[start:]
    name_column = _name_column(header, body, column)
    width = filled_width(header)
    dates = FileDates(date_order, lambda: ((line, _cell(cells, column)) for line, cells in body))
    for line, cells in body:
        try:
            if width > 1 and any(cells[width:]):
                raise InvalidInput("The row has cells past the last header. Put quotes round a name that has a comma.")
            day = _day(dates.read(_cell(cells, column)), zone)
        except InvalidFile:
            raise
        except InvalidInput as error:
            raise InvalidFile(f"Line {line}, column {column_letters(column)}: {error}") from None
        yield day, "" if name_column is None else str(_cell(cells, name_column))


def _date_column(rows: list[Row]) -> int | None:
    counts = Counter(index for _, cells in rows[:200] for index, cell in enumerate(cells) if _is_date(cell))
    if not counts:
        return None
    [(column, _)] = counts.most_common(1)
    start = _first_date_row(rows, column)
    for line, cells in rows[start:]:
        # A second date may end a range or move the day. Dropping it would lose days off.
        for index in counts.keys() - {column}:
            other = _cell(cells, index)
            if other != _cell(cells, column) and not other.isdigit() and _is_date(other):
                raise InvalidFile(
                    f"Line {line} has two dates, {quoted(_cell(cells, column))} and {quoted(other)}. "
                    "Keep one column of dates, with a row for each day."
                )
    return column


def _first_date_row(rows: list[Row], column: int) -> int:
    """Where the dates start. A mistyped first date belongs to them, so that it is reported instead of skipped."""
    start = next(place for place, (_, cells) in enumerate(rows) if _is_date(_cell(cells, column)))
    labels = {place: _cell(rows[place][1], column) for place in range(start)}
    headers = [place for place, label in labels.items() if label and not re.search(r"\d.*\d", label)]
    if headers:
        # Under titles, the header is the row that says Date, or else the first of the widest.
        return 1 + max(headers, key=lambda i: (name_key(labels[i]) in _DATE_HEADERS, sum(map(bool, rows[i][1]))))
    while start and re.match(r"\d+\W+\w+\W+\d+|\w+\W+\d+\W+\d+", _cell(rows[start - 1][1], column)):
        start -= 1
    return start


def _name_column(header: list[str], body: list[Row], date_column: int) -> int | None:
    with_words = {
        index
        for _, cells in body
        for index, cell in enumerate(cells)
        if index != date_column and re.search(r"[^\W\d]", cell) and not _WEEKDAY.fullmatch(cell) and not _is_date(cell)
    }
    return min(with_words, key=lambda i: (not _NAME_HEADER.search(name_key(_cell(header, i))), i), default=None)


def _day(written: datetime, zone: ZoneInfo) -> date:
    """Orchestrator writes a day as its midnight in UTC, whatever the calendar's zone."""
    if written.tzinfo is None or written.time() == time():
        return written.date()
    local = in_zone(written, zone).astimezone(zone)
    if local.time() != time():
        raise InvalidInput(
            f"{written} is not the start of a day in {zone}. Give the calendar's time zone (--timezone)."
        )
    return local.date()


def _is_date(text: str) -> bool:
    try:
        read_written(text, None)
    except InvalidInput as error:
        return isinstance(error, OrderNeeded)
    return True


def _cell(cells: list[str], index: int) -> str:
    return cells[index] if index < len(cells) else ""
