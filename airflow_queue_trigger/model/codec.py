"""Settings as JSON, for their journey from a DAG file to the triggerer. Each value is a [type, value] pair."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any

from .calendars import Calendar
from .items import JsonObject

_READERS: dict[str, Callable[[Any], Any]] = {
    "seconds": lambda seconds: timedelta(seconds=seconds),
    "datetime": datetime.fromisoformat,
    "calendar": Calendar.from_json,
    "plain": lambda value: value,
}


def _pair(value: object) -> list[Any]:
    if isinstance(value, timedelta):
        return ["seconds", value.total_seconds()]
    if isinstance(value, datetime):
        return ["datetime", value.isoformat()]
    if isinstance(value, Calendar):
        return ["calendar", value.to_json()]
    return ["plain", value]


def to_json(settings: Mapping[str, Any]) -> JsonObject:
    return {name: _pair(value) for name, value in settings.items()}


def from_json(stored: JsonObject) -> dict[str, Any]:
    return {name: _READERS[kind](value) for name, (kind, value) in stored.items()}
