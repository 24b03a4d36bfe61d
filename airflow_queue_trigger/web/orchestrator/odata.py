"""The part of OData's $filter that is supported. Anything else is refused, never passed over."""

import re

from ...model.errors import InvalidInput
from ...model.items import Status
from .replies import pascal_case

STATUSES = {pascal_case(status): status for status in Status}

_FIELDS = ("QueueDefinitionName", "Status", "Reference")
# With `and` as the only operator, brackets change nothing.
_CONDITION = re.compile(r"[\s(]*+(\w++)\s++eq\s++'((?:[^']|'')*+)'[\s)]*+(and\b|\Z)")


def read_filter(text: str) -> dict[str, str] | None:
    """Each field with its value, or None if the conditions contradict each other."""
    conditions: dict[str, str] = {}
    position, possible = 0, True
    while True:
        found = _CONDITION.match(text, position)
        if found is None or found[1] not in _FIELDS:
            raise InvalidInput(
                f"This $filter is not supported, from character {position + 1}. "
                f"Use `eq` with a quoted value, and `and`, on {', '.join(_FIELDS)}."
            )
        field, value = found[1], found[2].replace("''", "'")
        if field == "Status" and value not in STATUSES:
            raise InvalidInput(f"There is no status {value[:50]!r}. Use one of {', '.join(STATUSES)}.")
        possible &= conditions.setdefault(field, value) == value
        if not found[3]:
            return conditions if possible else None
        position = found.end()
