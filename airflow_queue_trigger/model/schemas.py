"""JSON Schemas for data, output and analytics."""

from typing import Any

import orjson

from .errors import InvalidItem, InvalidSetting
from .items import JsonObject
from .payload import encode, place_name

_DRAFTS = {
    "json-schema.org/draft-04/schema": "Draft4Validator",
    "json-schema.org/draft-06/schema": "Draft6Validator",
    "json-schema.org/draft-07/schema": "Draft7Validator",
    "json-schema.org/draft/2019-09/schema": "Draft201909Validator",
    "json-schema.org/draft/2020-12/schema": "Draft202012Validator",
}
_MOST_PROBLEMS = 5


def _refuse_reference(uri: str) -> Any:
    raise ValueError("a $ref may only point inside the schema, so put what it needs under `definitions`")


def _draft_and_body(schema: JsonObject) -> tuple[str, JsonObject]:
    declared = str(schema.get("$schema")).partition("://")[2].rstrip("#")
    return _DRAFTS.get(declared, "Draft7Validator"), {key: value for key, value in schema.items() if key != "$schema"}


class Schema:
    def __init__(self, schema: JsonObject, what: str) -> None:
        import jsonschema_rs

        draft, body = _draft_and_body(schema)
        self._what = what
        # The mask keeps payloads out of messages, which reach logs.
        self._validator = getattr(jsonschema_rs, draft)(
            body, retriever=_refuse_reference, validate_formats=True, mask="the value"
        )

    def check(self, value: object) -> None:
        """For a value in the types of JSON."""
        if self._validator.is_valid(value):
            return
        found = [error for error, _ in zip(self._validator.iter_errors(value), range(_MOST_PROBLEMS), strict=False)]
        problems = "; ".join(
            f"{place_name(self._what, tuple(error.instance_path))}: {error.message:.300}"
            if error.instance_path
            else f"{error.message:.300}"
            for error in found
        )
        first = found[0]
        field = first.instance_path[0] if first.instance_path else getattr(first.kind, "property", self._what)
        raise InvalidItem(f"The {self._what} does not fit the queue's schema: {problems}.", str(field))


def check_schema(schema: object, field: str) -> JsonObject:
    """Returns the schema as plain JSON values."""
    import jsonschema

    if not isinstance(schema, dict):
        raise InvalidSetting(f'{field} must be a JSON object, such as {{"type": "object"}}.', field)
    try:
        plain: JsonObject = orjson.loads(encode(schema, what=field))
        draft, body = _draft_and_body(plain)
        getattr(jsonschema, draft).check_schema(body, format_checker=None)
        Schema(plain, field)
    except jsonschema.SchemaError as error:
        raise InvalidSetting(
            f"{field} is not a valid JSON Schema. At {error.json_path}: {error.message:.300}.", field
        ) from None
    except Exception as error:
        raise InvalidSetting(f"{field} cannot be used: {str(error).splitlines()[0]:.300}", field) from None
    return plain
