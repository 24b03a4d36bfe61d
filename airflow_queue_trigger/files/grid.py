"""What CSV files and sheets have in common: numbered rows of text cells, without the empty rows."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import dropwhile, islice
from typing import Protocol

from ..model.errors import InvalidItem
from .source import Progress

Row = tuple[int, list[str]]
RowOrError = tuple[int, list[str] | InvalidItem]
HEAD_ROWS = 60
# A number, an amount of money, a date or a time.
FIGURE = re.compile(r"[-−+($€£¥￥ ]*\.?\d[\d\s.,:/'TZEe+-]*[)%$€£円]?")


class SheetValue(str):
    """A cell that a sheet holds as a number or a boolean, written as JSON."""

    __slots__ = ()


class SheetFault(str):
    """A sheet's cell that has no usable value. The text says why."""

    __slots__ = ()


class Grid(Protocol):
    def rows(self, progress: Progress | None = None) -> Iterator[RowOrError]:
        """A new pass over the rows, with the spaces round their cells removed."""


def head_of(rows: Iterator[RowOrError]) -> list[Row]:
    return [(line, cells) for line, cells in islice(rows, HEAD_ROWS) if isinstance(cells, list)]


def rows_from(grid: Grid, line: int, progress: Progress | None = None) -> Iterator[RowOrError]:
    return dropwhile(lambda row: row[0] < line, grid.rows(progress))


def filled_width(cells: list[str]) -> int:
    """How many cells there are up to the last that is not empty."""
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def column_of(rows: list[list[str]], index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row) and row[index]]


def is_figures(values: list[str]) -> bool:
    return bool(values) and all(map(FIGURE.fullmatch, values))


def name_key(name: str) -> str:
    """What two spellings of one column name share: `Due Date`, `due_date` and `DueDate` are the same."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def column_letters(index: int) -> str:
    rest, last = divmod(index, 26)
    return (column_letters(rest - 1) if rest else "") + chr(ord("A") + last)


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else cell[:40] + "…")
