"""Finds the table in a grid: its header, and which of the rows below it cannot be items."""

import re
from collections import Counter
from collections.abc import Iterator, Set
from itertools import dropwhile

from ..model.errors import InvalidFile, InvalidItem
from .grid import Grid, Row, RowOrError, column_letters, head_of, name_key, quoted
from .source import Progress

# A number, an amount of money, a date or a time.
_FIGURE = re.compile(r"[-−+($€£¥￥ ]*\.?\d[\d\s.,:/'TZEe+-]*[)%$€£円]?")
_YEAR = re.compile(r"(19|20)\d\d")
_TOTAL = re.compile(
    r"((grand |sub-? ?)?totals?( amount| due| général)?|sum|(gesamt|zwischen)?summe|gesamt|totaal|totale"
    r"|[合小総]\s*計(金?額)?|計)\s*+([(（].{0,80}[)）])?\s*+[:：]?",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"[(\[（].*[)\]）]|(in )?([$€£¥￥%]|usd|eur|gbp|jpy|chf|cny|inr|yen|[mk]?g|[kcm]?m|lbs?|pcs|units?|days|hours)"
    r"|[千万]?円|[個件枚]|[ymd]{2,4}[-/.][ymd]{2}[-/.][ymd]{2,4}.*",
    re.IGNORECASE,
)
_HEADER_REMEDY = "give the line that has the column names (--header-line)"
_ROW_REMEDY = "Remove it, or if it is an item, ask for all rows (--all-rows)."


class Table:
    """`known_names` are the `name_key`s that would mark a row as the header."""

    def __init__(self, grid: Grid, known_names: Set[str], header_line: int | None, all_rows: bool) -> None:
        self._grid = grid
        self._all_rows = all_rows
        head = head_of(self._rows_from(header_line or 1))
        first_line, first = next(self._rows_from(header_line or 1), (0, None))
        if header_line is not None and first_line != header_line:
            raise InvalidFile(f"Line {header_line} starts no row: {_HEADER_REMEDY}.", "header_line")
        if first is None:
            raise InvalidFile("The file has only empty rows. Check that it was saved or exported in full.")
        place = _header_place(head, known_names) if header_line is None else 0
        if isinstance(first, InvalidItem) and not place:
            raise InvalidFile(f"Line {first_line}: {first}")
        self.header_line, cells = head[place]
        self.has_title = place > 0
        self.names = [str(cell) for cell in cells[: _last_filled(cells) + 1]]
        if header_line is None and not _known(cells, known_names):
            self._check_is_header()
        self._check_names_differ()
        self._sample = [cells for _, cells in head[place + 1 :]]

    def rows(self, progress: Progress | None = None) -> Iterator[RowOrError]:
        """The rows below the header. Each has a cell for every name, or is the reason why it cannot be an item."""
        names, width = self.names, len(self.names)
        unnamed = [index for index, name in enumerate(names) if not name]
        is_total = _TOTAL.fullmatch
        rows = self._rows_from(self.header_line + 1, progress)
        row, at_start = next(rows, None), True
        while row:
            following = next(rows, None)
            line, cells = row
            if isinstance(cells, list):
                cause = None
                if len(cells) != width or unnamed:
                    cause = self._misfit(cells, unnamed)
                    cells = cells[:width]
                if not cause and not self._all_rows:
                    if cells == names:
                        cause = InvalidItem(f"This row repeats the header. {_ROW_REMEDY}")
                    elif at_start and (units := self._units(line, cells)):
                        cause = units
                    elif (is_total(cells[0] or next(filter(None, cells))) and _has_only_figures(cells, but=1)) or (
                        not following and self._is_bare_total(cells)
                    ):
                        cause = InvalidItem(f"This looks like a totals row. {_ROW_REMEDY}")
                row = line, cause or cells
            yield row
            row, at_start = following, False

    def _rows_from(self, line: int, progress: Progress | None = None) -> Iterator[RowOrError]:
        return dropwhile(lambda row: row[0] < line, self._grid.rows(progress))

    def _misfit(self, cells: list[str], unnamed: list[int]) -> InvalidItem | None:
        width = len(self.names)
        if len(cells) < width:
            return InvalidItem(
                f"The row has {len(cells)} of the header's {width} cells, and ends before column "
                f"{self.names[len(cells)]!r}. Add a separator for each empty cell, or remove the row.",
                self.names[len(cells)],
            )
        for index in (*unnamed, *range(width, len(cells))):
            if cells[index]:
                where = "is past the last header" if index >= width else "has no header"
                return InvalidItem(
                    f"Column {column_letters(index)} holds {quoted(cells[index])} but {where} (on line "
                    f"{self.header_line}). Name the column, put quotes round a cell that contains the separator, "
                    f"or {_HEADER_REMEDY}.",
                    column_letters(index),
                )
        return None

    def _units(self, line: int, cells: list[str]) -> InvalidItem | None:
        """Refuses a first row that has no figure, and whose words stand over columns of figures as a header's do."""
        filled = [index for index, cell in enumerate(cells) if cell]
        over = [index for index in filled if _is_figures(_column(self._sample[1:], index))]
        if not over or re.search(r"\d", "".join(cells)):
            return None
        words = {cells[index] for index in over}
        if over == filled or len(words) > 1 or line > self.header_line + 1 or any(map(_UNIT.fullmatch, words)):
            name = self.names[over[0]]
            return InvalidItem(
                f"Column {name!r} has {quoted(cells[over[0]])} above its figures, so this looks like a row of units "
                f"or a second header. {_ROW_REMEDY}",
                name,
            )
        return None

    def _is_bare_total(self, cells: list[str]) -> bool:
        """Whether a last row has figures, and empty cells in all the columns that otherwise always have one."""
        above = [row for row in self._sample if row[: len(cells)] != cells]
        always = [index for index in range(len(cells)) if len(_column(above, index)) == len(above)]
        labelled = bool(re.search(r"(?i)\btotals?\b|[合小総]計", next(filter(None, cells))))
        if len(above) < 2 or not _has_only_figures(cells, but=int(labelled)):
            return False
        return any(not cells[i] and (labelled or i == always[0] or not _is_figures(_column(above, i))) for i in always)

    def _check_is_header(self) -> None:
        for name in self.names:
            if _FIGURE.fullmatch(name) and not _YEAR.fullmatch(name):
                raise InvalidFile(
                    f"Line {self.header_line} should name the columns, but {quoted(name)} looks like a value. "
                    f"Add a header row, or {_HEADER_REMEDY}.",
                    "header_line",
                )

    def _check_names_differ(self) -> None:
        for name, count in Counter(filter(None, self.names)).items():
            if count > 1:
                raise InvalidFile(
                    f"Line {self.header_line} names {count} columns {quoted(name)}. Rename one, or {_HEADER_REMEDY}.",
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
    heads_figures = any(cell and _is_figures(_column(below, index)) for index, cell in enumerate(cells))
    if widest_above > 1:
        return heads_figures and (after_gap or not all(_is_label(cell) for row in above for cell in row))
    # A lone cell may also be the header of one column, whose values have commas in them.
    return after_gap or heads_figures or len(above[0]) > 1 or (filled > 2 and {len(row) for row in below} == {filled})


def _known(cells: list[str], known_names: Set[str]) -> int:
    return sum(name_key(cell) in known_names for cell in cells if cell)


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _last_filled(cells: list[str]) -> int:
    return max(index for index, cell in enumerate(cells) if cell)


def _is_label(cell: str) -> bool:
    return not cell[:1].isdigit() and not _FIGURE.fullmatch(cell)


def _column(rows: list[list[str]], index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row) and row[index]]


def _is_figures(values: list[str]) -> bool:
    return bool(values) and all(map(_FIGURE.fullmatch, values))


def _has_only_figures(cells: list[str], but: int) -> bool:
    """Whether the cells after the first `but` that are filled hold figures, with at most their units beside them."""
    return _is_figures([cell for cell in list(filter(None, cells))[but:] if cell != "-" and not _UNIT.fullmatch(cell)])
