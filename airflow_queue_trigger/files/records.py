"""Items from records whose values already have types, such as the rows of a SQL query."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from ..model.dates import in_zone
from ..model.errors import InvalidInput, InvalidItem, InvalidSetting
from ..model.items import BadRow, NewItem
from .cells import read_priority
from .columns import CHOOSABLE_USES

_FIELDS = {"reference": "reference", "priority": "priority", "deadline": "deadline", "postpone": "postpone_until"}


def check_columns(columns: Mapping[str, str]) -> None:
    for name, use in columns.items():
        if use not in CHOOSABLE_USES:
            raise InvalidSetting(
                f"The use of {name!r} must be one of {', '.join(CHOOSABLE_USES)}, not {use!r}.", "columns"
            )
        if use in _FIELDS and list(columns.values()).count(use) > 1:
            raise InvalidSetting(f"Only one column can be the {use}. Use the others as data.", "columns")


def items_from(records: Iterable[Any], columns: Mapping[str, str], zone: ZoneInfo) -> Iterator[Any]:
    """`columns` maps a key to its use, and the other keys are the data. What is not a mapping is passed on."""
    taken = {name: use for name, use in columns.items() if use != "data"}
    for record in records:
        try:
            yield _item(record, taken, zone) if taken and isinstance(record, Mapping) else record
        except InvalidItem as error:
            yield BadRow(error)


def _item(record: Mapping[str, Any], taken: Mapping[str, str], zone: ZoneInfo) -> NewItem:
    item = NewItem(dict(record))
    for name, use in taken.items():
        if name not in record and use != "ignore":
            raise InvalidItem(f"There is no {name!r} to use as the {use}. Add it, with None for no value.", name)
        if (value := item.data.pop(name, None)) is not None and use != "ignore":
            try:
                setattr(item, _FIELDS[use], _read(use, value, zone))
            except InvalidInput as error:
                raise InvalidItem(f"{name!r}: {error}", name) from None
    return item


def _read(use: str, value: object, zone: ZoneInfo) -> object:
    if use == "reference":
        return str(value) if type(value) in (int, Decimal, UUID) else value
    if use == "priority":
        return read_priority(str(value))
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            raise InvalidItem("Give a datetime, or ISO 8601 text such as 2027-03-04T09:00.") from None
    if isinstance(value, date):
        return in_zone(value if isinstance(value, datetime) else datetime.combine(value, time()), zone)
    return value
