"""JSON that people type or keep in files, refused wherever reading it would lose something."""

import json
from collections import Counter
from decimal import Decimal
from typing import Any, NoReturn

from .errors import InvalidItem

_LONGEST_NUMBER = 100


def exact_float(text: str) -> float:
    value = float(text)
    if repr(value) != text and (len(text) > _LONGEST_NUMBER or Decimal(repr(value)) != Decimal(text)):
        raise InvalidItem(f"The number {text[:40]!r} would lose digits. Keep it as text.")
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InvalidItem(f"The key {name[:40]!r} appears twice. Keep one.", name)
    return members


def _refuse_constant(name: str) -> NoReturn:
    raise InvalidItem(f"JSON has no {name}. Use null or a string.")


# Not orjson, which rounds long numbers and keeps the last of two equal keys without a word.
_decoder = json.JSONDecoder(
    parse_float=exact_float, parse_constant=_refuse_constant, object_pairs_hook=_without_repeats
)


def read_json(text: str) -> Any:
    try:
        return _decoder.decode(text)
    except InvalidItem:
        raise
    except json.JSONDecodeError as error:
        raise InvalidItem(f"This is not valid JSON: {error.msg} (character {error.pos + 1}).") from None
    except (ValueError, ArithmeticError):
        raise InvalidItem("A number is too long to read. Keep it as text.") from None
    except RecursionError:
        raise InvalidItem("The JSON is nested too deeply. Flatten it, or store a link to it.") from None
