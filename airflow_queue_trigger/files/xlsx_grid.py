"""The rows of one sheet of an xlsx workbook."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence, Set
from datetime import date, time, timedelta
from typing import TYPE_CHECKING
from xml.parsers.expat import ExpatError

from ..model.errors import InvalidFile, QueueError
from .grid import RowOrError, SheetFault, SheetValue, head_of, name_key
from .source import Progress, Source
from .xlsx_scan import SheetFacts, WorkbookScan

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

# A spreadsheet keeps 15 digits, and turns the rest of a card or account number into zeros.
_FIRST_INEXACT = 1e15
_UNCALCULATED = SheetFault("Its formula has never been calculated. Open the workbook in a spreadsheet and save it.")
_DAMAGE = (zipfile.BadZipFile, zlib.error, ExpatError, EOFError, LookupError, ValueError, RuntimeError, OSError)


class SheetGrid:
    def __init__(self, sheet: "CalamineSheet", facts: SheetFacts, size: int) -> None:
        self.name = sheet.name
        self.others: list[str] = []
        self._sheet = sheet
        self._facts = facts
        self._size = size

    def rows(self, progress: Progress | None = None) -> Iterator[RowOrError]:
        if self._sheet.start is None or self._sheet.end is None:
            return
        # calamine starts at the sheet's first row, but at its first used column.
        margin, height = [""] * self._sheet.start[1], self._sheet.end[0] + 1
        rows: Iterator[Sequence[object]] = self._sheet.iter_rows(preserve_errors=True)
        for line, values in enumerate(rows, 1):
            cells = margin + [value.strip() if isinstance(value, str) else _text(value) for value in values]
            for column, pattern in self._facts.zero_padded.get(line, {}).items():
                if column < len(cells) and isinstance(cells[column], SheetValue) and cells[column].isdigit():
                    cells[column] = _as_shown(cells[column], pattern)
            for column in self._facts.uncalculated.get(line, ()):
                cells += [""] * (column + 1 - len(cells))
                cells[column] = _UNCALCULATED
            if any(cells):
                yield line, cells
            if progress and (line % 2000 == 0 or line == height):
                progress(self._size * line // height, self._size)


def open_sheet(source: Source, wanted: str | None, known_names: Set[str]) -> SheetGrid:
    """The sheet asked for, or else the only visible one that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        scan = WorkbookScan(source.file, source.size, source.longest_row)
        source.file.seek(0)
        with CalamineWorkbook.from_filelike(source.file) as workbook:
            sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            if wanted is None:
                names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            elif not (names := [sheet.name for sheet in sheets if sheet.name.casefold() == wanted.casefold()]):
                raise _choose_a_sheet(f"There is no sheet named {wanted!r}", [sheet.name for sheet in sheets])
            likeness: dict[str, int] = {}
            best = None
            for name in names:
                facts = scan.sheet(name)
                grid = SheetGrid(workbook.get_sheet_by_name(name, load_merged_cells=False), facts, source.size)
                likeness[name] = _table_likeness(grid, known_names)
                if best is None or likeness[name] > likeness[best.name]:
                    best = grid
    except QueueError:
        raise
    except (CalamineError, *_DAMAGE) as error:
        raise InvalidFile(
            f"The file is not a readable xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    if best is None or not likeness[best.name]:
        raise InvalidFile("The sheet is empty. Check the workbook, or name another sheet (--sheet).", "sheet")
    rivals = [name for name in names if likeness[name] == likeness[best.name]]
    if len(rivals) > 1:
        raise _choose_a_sheet("More than one sheet holds a table", rivals)
    best.others = [name for name in names if name != best.name and likeness[name]]
    return best


def _choose_a_sheet(cause: str, names: list[str]) -> InvalidFile:
    return InvalidFile(f"{cause}. Choose a sheet (--sheet): {', '.join(map(repr, names))}.", "sheet")


def _table_likeness(grid: SheetGrid, known_names: Set[str]) -> int:
    """0 for an empty sheet, 1 for notes, 2 for a table, and 3 for a table with a column that we know."""
    rows = [cells for _, cells in head_of(grid.rows())]
    if any(name_key(cell) in known_names for cells in rows[:10] for cell in cells):
        return 3
    return 2 if sum(sum(map(bool, cells)) > 1 for cells in rows) > 1 else int(bool(rows))


def _text(value: object) -> str:
    if isinstance(value, bool):
        return SheetValue("true" if value else "false")
    if isinstance(value, int | float):
        if not abs(value) < _FIRST_INEXACT:
            return SheetFault(f"{value:.15g} has more digits than a spreadsheet keeps. Enter it in a text cell.")
        return SheetValue(int(value) if value == int(value) else value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value < timedelta())}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return SheetFault(f"It holds the error {getattr(value, 'value', value)}. Correct its formula, or clear it.")


def _as_shown(digits: str, pattern: str) -> str:
    """600001 under the format 000-0000 is the text 060-0001."""
    places = pattern.count("0")
    padded = digits.zfill(places)
    return padded[:-places] + pattern.replace("0", "{}").format(*padded[-places:])
