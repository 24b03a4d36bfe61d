"""The items in a CSV file or a sheet."""

from collections.abc import Iterator
from functools import cached_property, partial
from zoneinfo import ZoneInfo

from ..model.errors import InvalidFile, InvalidInput, InvalidItem
from ..model.items import BadRow, JsonObject, NewItem, Status
from ..model.json_text import read_json
from .cells import LEFT_OUT, Reader
from .columns import DATE_USES, Columns
from .formulas import unguarded
from .grid import SheetFault, SheetValue, name_key, quoted
from .items import FileItems, bad_cell
from .numbers import decimal_marks
from .source import Progress
from .table import Table

_OTHER_STATUSES = {name_key(status) for status in Status if status != Status.NEW}


class TableItems(FileItems):
    def __init__(
        self, table: Table, columns: Columns, zone: ZoneInfo, date_order: str | None, decimal: str | None, sheet: bool
    ) -> None:
        super().__init__(zone, date_order, decimal)
        self._table = table
        names = [name for name in table.names if name]
        columns.check_chosen_exist(names)
        self.uses = columns.uses(names)
        places = {self.uses[name]: index for index, name in enumerate(table.names) if name}
        self._status, self._all_data = places.get("status"), places.get("all data")
        self._is_our_export = "risk deadline" in places
        self._may_have_faults = sheet
        self._date_places: list[int] = []
        self._number_places: list[int] = []
        self._data: list[tuple[int, str, Reader | None]] = []
        self._fields: list[tuple[int, str, Reader]] = []
        for index, name in enumerate(table.names):
            use = self.uses.get(name)
            if use == "data":
                key = columns.data_name(name, names)
                column = columns.schema.of(key)
                self._data.append((index, key, self._readers.for_data(column, sheet, partial(self._mark_of, index))))
                self._date_places += [index] * column.is_date
                self._number_places += [index] * column.is_number
            elif use in self._attributes:
                attribute, read = self._attributes[use]
                guarded = self._is_our_export and use in ("reference", "progress")
                self._fields.append((index, attribute, unguarded if guarded else read))
                self._date_places += [index] * (use in DATE_USES)

    def read(self, progress: Progress | None) -> Iterator[NewItem | BadRow]:
        self.not_new = 0
        for line, cells in self._table.rows(progress):
            if not isinstance(cells, list):
                yield BadRow(cells, line)
            elif self._status is not None and name_key(cells[self._status]) in _OTHER_STATUSES:
                self.not_new += 1
            else:
                yield self._item(line, cells)

    def _item(self, line: int, cells: list[str]) -> NewItem | BadRow:
        data: JsonObject = {}
        item = NewItem(data, line=line)
        index = 0
        try:
            if self._may_have_faults:
                for index, cell in enumerate(cells):
                    if type(cell) is SheetFault and self.uses[self._table.names[index]] != "ignore":
                        raise InvalidItem(str(cell))
            if self._status is not None and name_key(cells[index := self._status]) != Status.NEW:
                raise InvalidItem(f"{quoted(cells[index])} is not a status. Write New for a row that is to be queued.")
            if self._all_data is not None:
                data.update(self._exported_data(cells[index := self._all_data]))
            for index, key, read in self._data:
                if read is None:
                    data[key] = cells[index]
                elif (value := read(cells[index])) is not LEFT_OUT:
                    data[key] = value
            for index, attribute, read in self._fields:
                setattr(item, attribute, read(cells[index]))
        except InvalidInput as error:
            return bad_cell(line, self._table.names[index], error)
        return item

    def _exported_data(self, text: str) -> JsonObject:
        data = read_json(text or "{}")
        if not self._is_our_export and isinstance(data, dict) and list(data) == ["DynamicProperties"]:
            data = data["DynamicProperties"]
        if not isinstance(data, dict):
            raise InvalidItem('The data must be a JSON object, such as {"amount": 120}.')
        if repeated := next((key for _, key, _ in self._data if key in data), None):
            raise InvalidFile(
                f"{repeated!r} is both a column and a key in the exported data. Remove the column, or ignore it "
                f"(--column '{repeated}=ignore').",
                "columns",
            )
        return data

    def _written_dates(self) -> Iterator[tuple[int, str]]:
        return ((line, text) for line, _, text in self._survey(self._date_places))

    def _mark_of(self, index: int) -> str | None:
        return self._marks.get(index)

    @cached_property
    def _marks(self) -> dict[int, str]:
        cells = self._survey(self._number_places)
        return decimal_marks((index, text) for _, index, text in cells if type(text) is not SheetValue)

    def _survey(self, places: list[int]) -> Iterator[tuple[int, int, str]]:
        """A pass of its own over the filled cells of some columns, with their line and place."""
        for line, cells in self._table.rows():
            if isinstance(cells, list):
                yield from ((line, index, cells[index]) for index in places if cells[index])
