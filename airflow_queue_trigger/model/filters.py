"""Which items are meant, for searches, exports and actions alike."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

import orjson

from .checks import YES_OR_NO, check_choice, check_known, check_moment, check_text
from .dates import parse_datetime
from .errors import InvalidInput
from .items import FailureKind, Priority, ReviewStatus, Status
from .payload import encode

END_OF_IDS = 2**63 - 1

_CHOICES: dict[str, type[StrEnum]] = {"status": Status, "priority": Priority, "review_status": ReviewStatus}
_MOMENTS = ("added_from", "added_before", "ended_from", "ended_before")
_FLAGS = ("at_risk", "overdue", "postponed")
_LONGEST_TEXT = 10_000
_MOST_DATA_VALUES = 20


@dataclass(frozen=True, init=False)
class ItemFilter:
    """Matches the items that meet all its conditions. `status`, `priority` and `review_status` take one or several.

    `data` maps a key, or a path such as "customer.id", to a value. 7 and "7" find the same items.
    """

    status: tuple[Status, ...] | None = None
    reference: str | None = None
    prefix: str | None = None
    ids: tuple[int, ...] | None = None
    priority: tuple[Priority, ...] | None = None
    added_from: datetime | None = None
    added_before: datetime | None = None
    ended_from: datetime | None = None
    ended_before: datetime | None = None
    failure_kind: FailureKind | None = None
    reason: str | None = None
    reason_contains: str | None = None
    data: Mapping[str, str] | None = None
    reviewer: str | None = None
    review_status: tuple[ReviewStatus, ...] | None = None
    at_risk: bool | None = None
    overdue: bool | None = None
    postponed: bool | None = None
    run_id: str | None = None

    def __init__(self, **conditions: Any) -> None:
        check_known(conditions, FILTER_NAMES, "A filter")
        for name, value in conditions.items():
            object.__setattr__(self, name, None if value is None else _checked(name, value))

    def __bool__(self) -> bool:
        return bool(self.conditions)

    def __repr__(self) -> str:
        return f"ItemFilter({', '.join(f'{name}={value!r}' for name, value in self.conditions.items())})"

    @property
    def conditions(self) -> dict[str, Any]:
        """Those that are set."""
        return {name: value for name in FILTER_NAMES if (value := getattr(self, name)) is not None}

    def changed(self, **changes: Any) -> Self:
        return type(self)(**self.conditions | changes)

    @classmethod
    def from_strings(cls, typed: Mapping[str, str | Iterable[str] | None], timezone: str = "UTC") -> Self:
        """From URL parameters or flags. A blank is no condition, and a time without a zone is in `timezone`."""
        check_known(typed, FILTER_NAMES, "A filter")
        conditions = {}
        for name, given in typed.items():
            if texts := [text for text in ([given] if isinstance(given, str) else given or ()) if text]:
                conditions[name] = _read(name, texts, timezone)
        return cls(**conditions)

    def to_strings(self) -> dict[str, list[str]]:
        return {name: _written(name, value) for name, value in self.conditions.items()}


FILTER_NAMES = tuple(field.name for field in fields(ItemFilter))


def check_filter(where: object) -> ItemFilter:
    if where is None:
        return ItemFilter()
    if not isinstance(where, ItemFilter):
        raise InvalidInput(
            f"Expected a filter, such as ItemFilter(status='failed'), not {type(where).__name__}.", "where"
        )
    return where


def check_id(value: object, field: str = "id") -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value < END_OF_IDS:
        raise InvalidInput(f"An id is a whole number, such as 42, not {value!r:.80}.", field)
    return value


def _each(value: Any, check: Callable[[Any], Any]) -> tuple[Any, ...]:
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return tuple(dict.fromkeys(map(check, value if several else [value])))


def _checked(name: str, value: Any) -> Any:
    if name in _CHOICES:
        if chosen := _each(value, lambda one: check_choice(one, _CHOICES[name], name, InvalidInput)):
            return chosen
        raise InvalidInput(f"Give at least one {name}, or leave the condition out.", name)
    if name in _MOMENTS:
        return check_moment(value, name, InvalidInput)
    if name in _FLAGS:
        if not isinstance(value, bool):
            raise InvalidInput(f"{name} must be true or false, not {value!r:.80}.", name)
        return value
    match name:
        case "ids":
            return _each(value, lambda one: check_id(one, name))
        case "failure_kind":
            return check_choice(value, FailureKind, name, InvalidInput)
        case "data":
            return _checked_data(value) or None
    return check_text(value, name, _LONGEST_TEXT, InvalidInput)


def _checked_data(values: object) -> dict[str, str]:
    if not isinstance(values, Mapping) or len(values) > _MOST_DATA_VALUES:
        raise InvalidInput(f'data must map up to {_MOST_DATA_VALUES} keys to values: {{"customer.id": 7}}.', "data")
    checked = {}
    for path, value in values.items():
        plain = orjson.loads(encode(value))
        if isinstance(plain, dict | list):
            raise InvalidInput('Search the data for a single value, by its path: {"customer.id": 7}.', "data")
        text = plain if isinstance(plain, str) else orjson.dumps(plain).decode()
        checked[check_text(path, "data", _LONGEST_TEXT, InvalidInput)] = text
    return checked


def _read(name: str, texts: list[str], timezone: str) -> Any:
    if name in _CHOICES or name == "ids":
        words = [word.strip() for text in texts for word in text.split(",") if word.strip()]
        if name == "ids":
            return [int(word) if word.isdecimal() and len(word) < 20 else word for word in words]
        return [word.replace("-", "_").replace(" ", "_") for word in words]
    if name == "data":
        pairs = [text.partition("=") for text in texts]
        values = {path.strip(): value for path, equals, value in pairs if equals and path.strip()}
        if len(values) < len(pairs):
            raise InvalidInput("Write a value in the data as KEY=VALUE, such as customer.id=7, once a key.", name)
        return values
    text, *others = set(texts)
    if others:
        raise InvalidInput(f"{name} takes one value, and was given several. Choose one.", name)
    if name in _MOMENTS:
        return parse_datetime(text, timezone, field=name)
    if name in _FLAGS:
        return YES_OR_NO.get(text.strip().lower(), text)
    return text[2:] if len(text) > 1 and not text.strip('"') else text


def _written(name: str, value: Any) -> list[str]:
    """Never blank, which would be read back as no condition and so widen an action."""
    if isinstance(value, tuple):
        return [",".join(map(str, value)) or "0"]
    if name == "data":
        return [f"{path}={text}" for path, text in value.items()]
    if name in _MOMENTS:
        return [value.isoformat()]
    if name in _FLAGS:
        return [str(value).lower()]
    return [str(value) if value.strip('"') else f'""{value}']
