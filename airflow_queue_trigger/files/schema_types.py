"""What a queue's JSON Schema says a column holds. The queue itself checks the values."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from ..model.items import JsonObject

_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


@dataclass(frozen=True)
class ColumnType:
    """`types` is empty where the schema gives none."""

    types: frozenset[str] = frozenset()
    format: str | None = None
    refuses_empty_text: bool = False

    @property
    def is_number(self) -> bool:
        return bool(self.types & {"number", "integer"})

    @property
    def is_date(self) -> bool:
        return self.format in ("date", "date-time") and self.types <= {"string", "null"}


class SchemaTypes:
    def __init__(self, schema: JsonObject | None) -> None:
        self._root = schema or {}
        self._objects = self._branches([self._root])
        self.names = list(dict.fromkeys(name for part in self._objects for name in part.get("properties", ())))

    def of(self, name: str) -> ColumnType:
        rules = [part["properties"][name] for part in self._objects if name in part.get("properties", ())]
        for part in self._objects:
            for pattern, rule in part.get("patternProperties", {}).items():
                # A pattern in a dialect that Python lacks gives no type, and the cell stays text.
                with suppress(re.error):
                    rules += [rule] if re.search(pattern, name) else []
        parts = self._branches(rules or [part.get("additionalProperties") for part in self._objects])
        types: set[str] = set()
        for part in parts:
            declared = part.get("type", [])
            types.update([declared] if isinstance(declared, str) else declared)
            values = [part["const"]] if "const" in part else part.get("enum", [])
            types.update(_JSON_TYPES.get(type(value), "object") for value in values)
        return ColumnType(
            frozenset(types),
            next((part["format"] for part in parts if "format" in part), None),
            any("format" in part or part.get("minLength") or "" not in part.get("enum", [""]) for part in parts),
        )

    def _branches(self, rules: list[Any]) -> list[JsonObject]:
        """The rules, and all that they refer to or combine."""
        found: dict[int, JsonObject] = {}
        while rules:
            rule = rules.pop(0)
            if isinstance(rule, dict) and id(rule) not in found:
                found[id(rule)] = rule
                rules += [part for keyword in ("allOf", "anyOf", "oneOf") for part in rule.get(keyword, ())]
                rules.append(self._target(rule.get("$ref", "")))
        return list(found.values())

    def _target(self, reference: str) -> Any:
        if not reference.startswith("#/"):
            return None
        target: Any = self._root
        for step in unquote(reference).split("/")[1:]:
            target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
        return target
