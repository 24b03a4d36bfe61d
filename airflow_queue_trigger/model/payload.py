"""Values to JSON, such that what comes out equals what went in."""

import math
from collections.abc import Callable, Mapping
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import orjson

from .errors import InvalidItem, ItemTooLarge

MAX_DEPTH = 64
DEFAULT_MAX_BYTES = 1024 * 1024

_BACKSLASH = ord("\\")
_INTEGERS = range(-(2**63), 2**64)
# Makes orjson hand back the types that it would write by rules other than ours.
_STRICT = orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_SUBCLASS


def encode(
    value: object, max_bytes: int = DEFAULT_MAX_BYTES, what: str = "data", check: Callable[[Any], None] | None = None
) -> bytes:
    """Raises InvalidItem, naming the place, for anything that JSON in Postgres cannot hold.

    `check` gets the value as it will be stored, so a datetime as a string.
    """
    try:
        if _room_after(value, max_bytes, MAX_DEPTH) < 0:
            raise _too_large(what, max_bytes)
        raw = orjson.dumps(value, option=_STRICT)
    except TypeError:
        value = _Walk(what, max_bytes).plain(value, ())
        raw = orjson.dumps(value)
    else:
        # orjson lets NUL through. Looking for one byte is several times quicker than looking for its whole escape.
        if _BACKSLASH in raw and b"\\u0000" in raw:
            _Walk(what, max_bytes).plain(value, ())
    if len(raw) > max_bytes:
        raise _too_large(what, max_bytes)
    if check is not None:
        check(value)
    return raw


def _too_large(what: str, max_bytes: int) -> ItemTooLarge:
    return ItemTooLarge(
        f"The {what} is larger than the limit of {max_bytes:,} bytes. Store it elsewhere, and put a link to it in the item.",
        what,
    )


def _room_after(value: Any, room: int, levels: int) -> int:
    """Subtracts the least that the value takes as JSON, and stops below zero. What needs the slow way is a TypeError.

    It comes before orjson, which writes NaN as null and has no limit: a few lists that hold each other many times over
    would fill the memory.
    """
    kind = type(value)
    if kind is dict:
        for key in value:
            room -= len(key)
        value = value.values()
    elif kind is not list and kind is not tuple:
        raise TypeError
    if not levels:
        raise TypeError
    room -= len(value) + 1
    for entry in value:
        kind = type(entry)
        if kind is str:
            room -= len(entry)
        elif kind is float:
            # Not zero for NaN and the infinities.
            if entry - entry:
                raise TypeError
        elif (
            kind is not int
            and kind is not bool
            and entry is not None
            and (room := _room_after(entry, room, levels - 1)) < 0
        ):
            break
    return room


class _Walk:
    """The slow way: converts what has an exact JSON form, and names what has none."""

    def __init__(self, what: str, max_bytes: int) -> None:
        self._what = what
        self._max_bytes = max_bytes
        self._room = max_bytes

    def plain(self, value: object, path: tuple[str | int, ...]) -> Any:
        self._use(2 if path else 1)
        if isinstance(value, Enum):
            value = value.value
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str):
            return self._text(value, path)
        if isinstance(value, int | float | Decimal):
            return self._number(value, path)
        if isinstance(value, datetime) and value.utcoffset() is None:
            raise self._refusal(path, "is a datetime with no time zone. Give it a tzinfo")
        if isinstance(value, date):
            return value.isoformat()
        if isinstance(value, UUID):
            return str(value)
        if not isinstance(value, Mapping | list | tuple):
            raise self._refusal(path, f"is of type {type(value).__name__}, which is not JSON. Convert it first")
        if len(path) >= MAX_DEPTH:
            raise self._refusal(
                path[:1],
                f"is nested more than {MAX_DEPTH} levels deep. Flatten it, or store it elsewhere and add a link",
            )
        if isinstance(value, Mapping):
            return {self._text(key, path): self.plain(entry, (*path, key)) for key, entry in value.items()}
        return [self.plain(entry, (*path, index)) for index, entry in enumerate(value)]

    def _use(self, least_bytes: int) -> None:
        self._room -= least_bytes
        if self._room < 0:
            raise _too_large(self._what, self._max_bytes)

    def _text(self, text: object, path: tuple[str | int, ...]) -> str:
        if not isinstance(text, str):
            raise self._refusal(path, f"has a key of type {type(text).__name__}. JSON keys are strings, so convert it")
        self._use(len(text))
        if problem := text_problem(text):
            raise self._refusal(path, problem)
        return str.__str__(text)

    def _number(self, number: int | float | Decimal, path: tuple[str | int, ...]) -> int | float:
        if not isinstance(number, int) and not Decimal(number).is_finite():
            raise self._refusal(path, "is NaN or Infinity, which JSON does not have. Use None or a string")
        if isinstance(number, float):
            return float(number)
        if _INTEGERS.start <= number < _INTEGERS.stop and number == int(number):
            return int(number)
        if isinstance(number, Decimal) and math.isfinite(near := float(number)) and Decimal(repr(near)) == number:
            return near
        raise self._refusal(path, "is a number that would lose digits. Send it as a string")

    def _refusal(self, path: tuple[str | int, ...], problem: str) -> InvalidItem:
        return InvalidItem(f"{place_name(self._what, path)} {problem}.", str(path[0]) if path else self._what)


def place_name(what: str, path: tuple[str | int, ...]) -> str:
    return what + "".join(f"[{step!r:.80}]" for step in path) if path else f"The {what}"


def text_problem(text: str) -> str | None:
    """Why Postgres cannot store this text, if it cannot."""
    if "\0" in text:
        return "has a NUL character (\\u0000), which Postgres cannot store. Remove it"
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return "has a lone surrogate, which is not Unicode text. Decode its source with the right encoding"
    return None


def storable(text: object, limit: int) -> str:
    """For reasons and details, which must be recorded whatever they hold."""
    return str(text)[:limit].replace("\0", "\\0").encode(errors="backslashreplace").decode()
