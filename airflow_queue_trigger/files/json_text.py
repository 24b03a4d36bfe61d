"""JSON from a file, refused wherever reading it would lose something."""

import json
from collections import Counter
from typing import Any

from ..model.errors import InvalidItem
from .grid import quoted
from .numbers import exact_float


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InvalidItem(f"The key {quoted(name)} appears twice. Keep one.", name)
    return members


# Not orjson, which rounds long numbers and keeps the last of two equal keys without a word.
_decoder = json.JSONDecoder(parse_float=exact_float, object_pairs_hook=_without_repeats)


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
