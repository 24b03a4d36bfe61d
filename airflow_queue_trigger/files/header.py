"""Finds the row that names a table's columns, beneath any title or notes."""

import re
from collections import Counter
from collections.abc import Set
from typing import NamedTuple

from ..model.errors import InvalidFile, InvalidItem
from .grid import FIGURE, Grid, Row, column_of, filled_width, head_of, is_figures, name_key, quoted, rows_from

HEADER_REMEDY = "give the line that has the column names (--header-line)"
_YEAR = re.compile(r"(19|20)\d\d")


class Header(NamedTuple):
    """`sample` is the first rows below it."""

    line: int
    names: list[str]
    has_title: bool
    sample: list[list[str]]


def find_header(grid: Grid, known_names: Set[str], given_line: int | None) -> Header:
    """`known_names` are the `name_key`s that would mark a row as the header."""
    head = head_of(rows_from(grid, given_line or 1))
    first_line, first = next(rows_from(grid, given_line or 1), (0, None))
    if given_line is not None and first_line != given_line:
        raise InvalidFile(f"Line {given_line} starts no row: {HEADER_REMEDY}.", "header_line")
    if first is None:
        raise InvalidFile("The file has only empty rows. Check that it was saved or exported in full.")
    place = _header_place(head, known_names) if given_line is None else 0
    if isinstance(first, InvalidItem) and not place:
        raise InvalidFile(f"Line {first_line}: {first}")
    line, cells = head[place]
    names = [str(cell) for cell in cells[: filled_width(cells)]]
    if given_line is None and not _known(cells, known_names):
        _check_is_header(line, names)
    _check_names_differ(line, names)
    return Header(line, names, place > 0, [cells for _, cells in head[place + 1 :]])


def _check_is_header(line: int, names: list[str]) -> None:
    for name in names:
        if FIGURE.fullmatch(name) and not _YEAR.fullmatch(name):
            raise InvalidFile(
                f"Line {line} should name the columns, but {quoted(name)} looks like a value. "
                f"Add a header row, or {HEADER_REMEDY}.",
                "header_line",
            )


def _check_names_differ(line: int, names: list[str]) -> None:
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise InvalidFile(
                f"Line {line} names {count} columns {quoted(name)}. Rename one, or {HEADER_REMEDY}.",
                "header_line",
            )


def _header_place(head: list[Row], known_names: Set[str]) -> int:
    """The first row, unless a later one is clearly a header with only a title or notes above it."""
    for place, (_, cells) in enumerate(head[:20]):
        if place and _follows_title(head, place, known_names):
            return place
        if _known(cells, known_names) and (_filled(cells) > 2 or all(map(_is_label, cells))):
            break
    return 0


def _follows_title(head: list[Row], place: int, known_names: Set[str]) -> bool:
    line, cells = head[place]
    above = [row for _, row in head[:place]]
    below = [row for _, row in head[place + 1 :]]
    widest_above, filled = max(map(_filled, above)), _filled(cells)
    after_gap = line > head[place - 1][0] + 1
    if known := _known(cells, known_names):
        return known > 1 or known == filled or filled > widest_above or (after_gap and filled == widest_above)
    if not all(map(_is_label, cells)) or filled <= widest_above:
        return False
    if not below or max(map(_filled, below)) > filled:
        return False
    heads_figures = any(cell and is_figures(column_of(below, index)) for index, cell in enumerate(cells))
    if widest_above > 1:
        return heads_figures and (after_gap or not all(_is_label(cell) for row in above for cell in row))
    # A lone cell may also be the header of one column, whose values have commas in them.
    return after_gap or heads_figures or len(above[0]) > 1 or (filled > 2 and {len(row) for row in below} == {filled})


def _known(cells: list[str], known_names: Set[str]) -> int:
    return sum(name_key(cell) in known_names for cell in cells if cell)


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _is_label(cell: str) -> bool:
    return not cell[:1].isdigit() and not FIGURE.fullmatch(cell)
