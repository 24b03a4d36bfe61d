"""The items in a JSON Lines file. Values keep the types that the file gives them."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from ..model.errors import InvalidFile, InvalidInput, InvalidItem
from ..model.items import BadRow, JsonObject, NewItem
from ..model.json_text import read_json
from .columns import DATE_USES, Columns
from .items import FileItems, bad_cell
from .source import Progress, Source

_ONE_PER_LINE = 'JSON Lines has one whole object on each line, such as {"amount": 120}.'
# Keys can differ on every line, and the report must not grow with the file.
_MOST_KEYS_REPORTED = 200


class JsonLinesItems(FileItems):
    def __init__(self, source: Source, columns: Columns, zone: ZoneInfo, date_order: str | None) -> None:
        super().__init__(zone, date_order, None)
        self._source = source
        self._columns = columns
        self._special_keys = lru_cache(256)(self._find_special_keys)
        first = next(line.strip() for line in source.lines() if not line.isspace())
        if first.startswith("[") or first == "{":
            raise InvalidFile(
                f"The file is one JSON array or document. {_ONE_PER_LINE} `jq -c '.[]'` converts an array."
            )

    def read(self, progress: Progress | None) -> Iterator[NewItem | BadRow]:
        for line, record in self._records(progress):
            yield BadRow(record, line) if isinstance(record, InvalidItem) else self._item(line, record)
        if self.uses:
            self._columns.check_chosen_exist(self.uses)

    def _records(self, progress: Progress | None = None) -> Iterator[tuple[int, JsonObject | InvalidItem]]:
        for line, text in enumerate(self._source.lines(progress), 1):
            if not text.isspace():
                try:
                    record = read_json(text)
                except InvalidItem as error:
                    yield line, InvalidItem(str(error), error.field)
                else:
                    yield line, record if isinstance(record, dict) else InvalidItem(f"Not an object. {_ONE_PER_LINE}")

    def _find_special_keys(self, keys: tuple[str, ...]) -> list[tuple[str, str]]:
        uses = self._columns.uses(keys, may_be_export=False)
        for key, use in uses.items():
            if len(self.uses) < _MOST_KEYS_REPORTED or self._columns.is_chosen(key):
                self.uses[key] = use
        return [(key, use) for key, use in uses.items() if use != "data"]

    def _item(self, line: int, record: JsonObject) -> NewItem | BadRow:
        item = NewItem(record, line=line)
        for key, use in self._special_keys(tuple(record)):
            value = record.pop(key)
            if use != "ignore":
                attribute, read = self._attributes[use]
                try:
                    setattr(item, attribute, read(_as_text(value)))
                except InvalidInput as error:
                    return bad_cell(line, key, error)
        return item

    def _written_dates(self) -> Iterator[tuple[int, str]]:
        for line, record in self._records():
            if isinstance(record, dict):
                for key, use in self._special_keys(tuple(record)):
                    if use in DATE_USES and isinstance(record[key], str):
                        yield line, record[key].strip()


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    if type(value) not in (str, int):
        raise InvalidItem("It must be text or a whole number. Put it in quotes, or keep the column as data (--column).")
    return str(value).strip()
