"""Turns the text of one cell into a value."""

import re
import unicodedata
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache, partial
from typing import Any
from zoneinfo import ZoneInfo

from ..model.dates import FileDates, in_zone, whole_day
from ..model.errors import InvalidItem
from ..model.items import Priority
from ..model.json_text import read_json
from .grid import SheetValue, quoted
from .numbers import AmbiguousNumber, read_integer, read_number
from .schema_types import ColumnType

Reader = Callable[[str], Any]
# Gives the decimal mark that a column's values settle, if they do.
MarkShown = Callable[[], str | None]
LEFT_OUT = object()

_PRIORITIES = {
    name: priority
    for priority, names in {
        Priority.LOW: ("low", "1", "1.0", "低"),
        Priority.NORMAL: ("normal", "2", "2.0", "標準", ""),
        Priority.HIGH: ("high", "3", "3.0", "高"),
    }.items()
    for name in names
}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# How a spreadsheet saves a number of twelve digits or more.
_SHORTENED = re.compile(r"\d([.,]\d{1,5})?E\+(1[1-9]|[2-9]\d)")
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)


def read_priority(text: str) -> Priority:
    priority = _PRIORITIES.get(text.lower()) or _PRIORITIES.get(unicodedata.normalize("NFKC", text).lower())
    if priority is None:
        raise InvalidItem(f"{quoted(text)} is not a priority. Use Low, Normal or High, or 1, 2 or 3.")
    return priority


def read_reference(text: str) -> str | None:
    # Different references round to the same text, and all but one would then pass for duplicates.
    if "E+" in text and _SHORTENED.fullmatch(text):
        raise InvalidItem(f"{quoted(text)} was rounded by a spreadsheet. Format the column as text, and fill it again.")
    return str(text) or None


def _read_boolean(text: str) -> bool:
    value = _BOOLEANS.get(text.lower())
    if value is None:
        raise InvalidItem(f"{quoted(text)} is not true or false, which the queue's schema asks for.")
    return value


class CellReaders:
    """The readers for one file, which share its date order and decimal mark and its queue's zone."""

    def __init__(self, dates: FileDates, zone: ZoneInfo, decimal: str | None) -> None:
        self._dates = dates
        self._zone = zone
        self._decimal = decimal
        # Rows tend to share their dates.
        self.moment = lru_cache(4096)(self._moment)
        self._day = lru_cache(4096)(lambda text: whole_day(dates.read(text)).isoformat())

    def _moment(self, text: str) -> datetime | None:
        return in_zone(self._dates.read(text), self._zone) if text else None

    def for_data(self, column: ColumnType, from_sheet: bool, mark_shown: MarkShown) -> Reader | None:
        """None if the cell's text is its value. A reader gives LEFT_OUT for an empty cell that has no valid value."""
        read = self._reader(column, mark_shown)
        if not column.types and read is None:
            return _as_in_sheet if from_sheet else None
        if read is None and "null" not in column.types and not column.refuses_empty_text:
            return str if from_sheet else None
        read_filled, empty = read or str, None if "null" in column.types else LEFT_OUT
        return lambda text: read_filled(text) if text else empty

    def _reader(self, column: ColumnType, mark_shown: MarkShown) -> Reader | None:
        if column.is_date:
            return self._day if column.format == "date" else self._timestamp
        if "string" in column.types:
            return None
        readers: list[Reader] = []
        if column.is_number:
            readers.append(partial(self._number, read_number if "number" in column.types else read_integer, mark_shown))
        if "boolean" in column.types:
            readers.append(_read_boolean)
        if column.types & {"object", "array"}:
            readers.append(read_json)
        return partial(_first_that_fits, readers) if len(readers) > 1 else next(iter(readers), None)

    def _number(self, read: Callable[[str, str | None], float], mark_shown: MarkShown, text: str) -> float:
        try:
            return read(text, "." if type(text) is SheetValue else self._decimal)
        except AmbiguousNumber:
            return read(text, mark_shown())

    def _timestamp(self, text: str) -> str:
        moment = in_zone(self._dates.read(text), self._zone)
        return text if _RFC_3339.fullmatch(text) else moment.isoformat()


def _as_in_sheet(text: str) -> Any:
    return read_json(text) if type(text) is SheetValue else text


def _first_that_fits(readers: list[Reader], text: str) -> Any:
    errors = []
    for read in readers:
        try:
            return read(text)
        except InvalidItem as error:
            errors.append(error)
    raise errors[0]
