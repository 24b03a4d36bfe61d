"""The rows below a table's header, and which of them cannot be items."""

import re
from collections.abc import Iterator
from itertools import chain, groupby, islice

from ..model.errors import InvalidItem
from .grid import Grid, RowOrError, column_letters, column_of, filled_width, is_figures, quoted, rows_from
from .header import HEADER_REMEDY, Header
from .source import Progress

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
# Fewer short rows than this may be a file cut short, or one row with a line break outside quotes.
_SHORT_RUN = 3
_ROW_REMEDY = "Remove it, or if it is an item, ask for all rows (--all-rows)."


class Table:
    def __init__(self, grid: Grid, header: Header, all_rows: bool) -> None:
        self._grid = grid
        self._all_rows = all_rows
        self._header_line, self.names, _, self._sample = header

    def rows(self, progress: Progress | None = None) -> Iterator[RowOrError]:
        """The rows below the header. Each has a cell for every name, or is the reason why it cannot be an item."""
        names, width = self.names, len(self.names)
        unnamed = [index for index, name in enumerate(names) if not name]
        is_total = _TOTAL.fullmatch
        rows = self._padded(rows_from(self._grid, self._header_line + 1, progress))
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

    def _padded(self, rows: Iterator[RowOrError]) -> Iterator[RowOrError]:
        """Excel leaves out the last separators where those columns are empty for a stretch of rows.

        They are put back only in such a stretch, and only for columns that some whole row shows may be empty.
        """
        width = len(self.names)
        least = max(2, min((filled_width(cells) for cells in self._sample if len(cells) >= width), default=width))
        for length, run in groupby(rows, lambda row: len(row[1]) if isinstance(row[1], list) else 0):
            first = list(islice(run, _SHORT_RUN))
            stretch = chain(first, run)  # noqa: B031
            if least <= length < width and len(first) == _SHORT_RUN:
                padding = [""] * (width - length)
                yield from ((line, cells + padding) for line, cells in stretch if isinstance(cells, list))
            else:
                yield from stretch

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
                    f"{self._header_line}). Name the column, put quotes round a cell that contains the separator, "
                    f"or {HEADER_REMEDY}.",
                    column_letters(index),
                )
        return None

    def _units(self, line: int, cells: list[str]) -> InvalidItem | None:
        """Refuses a first row that has no figure, and whose words stand over columns of figures as a header's do."""
        filled = [index for index, cell in enumerate(cells) if cell]
        over = [index for index in filled if is_figures(column_of(self._sample[1:], index))]
        if not over or re.search(r"\d", "".join(cells)):
            return None
        words = {cells[index] for index in over}
        if over == filled or len(words) > 1 or line > self._header_line + 1 or any(map(_UNIT.fullmatch, words)):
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
        always = [index for index in range(len(cells)) if len(column_of(above, index)) == len(above)]
        labelled = bool(re.search(r"(?i)\btotals?\b|[合小総]計", next(filter(None, cells))))
        if len(above) < 2 or not _has_only_figures(cells, but=int(labelled)):
            return False
        return any(not cells[i] and (labelled or i == always[0] or not is_figures(column_of(above, i))) for i in always)


def _has_only_figures(cells: list[str], but: int) -> bool:
    """Whether the cells after the first `but` that are filled hold figures, with at most their units beside them."""
    return is_figures([cell for cell in list(filter(None, cells))[but:] if cell != "-" and not _UNIT.fullmatch(cell)])
