"""The rows of a CSV file, whichever separator it was saved with."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from ..model.errors import InvalidFile, InvalidItem
from .grid import HEAD_ROWS, RowOrError
from .source import FileTooLarge, Progress, Source

MAX_COLUMNS = 16_384
# A comma is the likeliest to be part of a value, so it loses ties.
_SEPARATORS = "\t;,"
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w\n" ])"?[,;\t ]*\n?', re.IGNORECASE)
_QUOTE_REMEDY = 'Put the whole cell in quotes, and write each quote inside it twice ("").'


class CsvGrid:
    def __init__(self, source: Source) -> None:
        self._source = source
        # The csv module has one limit for the whole process, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), 2 * source.longest_row))
        first = next(source.lines(), "")
        declared = _SEPARATOR_LINE.fullmatch(first)
        candidates = _SEPARATORS + "|" * ("|" in first)
        self._lines_before = 1 if declared else 0
        self._separator = declared[1] if declared else max(candidates, key=self._fit)
        separator = re.escape(self._separator)
        cell = rf'(?: *+"(?:[^"]|"")*+" *| *+(?!")[^{separator}\n]*+)'
        self._padded_row = re.compile(rf"{cell}(?:{separator}{cell})*+\n?")

    def _fit(self, separator: str) -> tuple[int, int, bool]:
        """How many of the first lines lie in rows that the separator splits into equally many cells."""
        widths: Counter[int] = Counter()
        lines = islice((line for line in self._source.lines() if not line.isspace()), HEAD_ROWS)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            for cells in reader:
                # Lines, because the wrong separator makes several rows of one that has a line break in a cell.
                widths[len(cells)] += reader.line_num - widths.total()
        rows, width = max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))
        # Between equals, a separator that splits the first row is the header's. With no split at all, take the comma.
        return rows, next(iter(widths), 0) == width, not rows and separator == ","

    def rows(self, progress: Progress | None = None) -> Iterator[RowOrError]:
        row_lines: list[str] = []
        line = self._lines_before + 1

        def remembered() -> Iterator[str]:
            length, longest = 0, self._source.longest_row
            for text in islice(self._source.lines(progress), self._lines_before, None):
                length = length + len(text) if row_lines else len(text)
                if length > longest:
                    raise self._source.row_too_long(line)
                row_lines.append(text)
                yield text

        lines = remembered()
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        while True:
            try:
                cells = next(reader, None)
            except csv.Error:
                cells = self._reread_with_padding(row_lines, lines, line)
                if cells is None:
                    yield line, InvalidItem(f"A quote is out of place. {_QUOTE_REMEDY}")
                    cells = []
            if cells is None:
                return
            if len(cells) > MAX_COLUMNS:
                raise FileTooLarge(f"Line {line} has more than {MAX_COLUMNS:,} cells. Put each item on its own line.")
            cells = list(map(str.strip, cells))
            if any(cells):
                yield line, cells
            line += len(row_lines)
            row_lines.clear()

    def _reread_with_padding(self, row_lines: list[str], lines: Iterator[str], line: int) -> list[str] | None:
        """Allow spaces after a closing quote, which the strict reader refuses, and nothing else that it refuses."""
        cells = next(csv.reader(chain(list(row_lines), lines), delimiter=self._separator, skipinitialspace=True))
        if self._padded_row.fullmatch("".join(row_lines)):
            return cells
        if len(row_lines) > 1:
            raise InvalidFile(
                f"A quote on line {line} is not properly closed, so it is unclear where the rows after it begin. "
                + _QUOTE_REMEDY
            )
        return None
