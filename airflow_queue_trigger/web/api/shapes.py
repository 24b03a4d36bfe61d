"""What the bodies and parameters of the REST API have in common."""

from collections.abc import Mapping
from dataclasses import fields
from datetime import timedelta
from types import UnionType
from typing import Annotated, Any, get_args, get_type_hints

from fastapi import Path, Query
from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    WithJsonSchema,
    create_model,
)

from ...model.durations import parse_duration
from ...model.filters import END_OF_IDS
from ...model.items import AddResult, Rejected
from ..errors import printable


def _duration(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("give seconds, or text such as 1h30m")
    if not isinstance(value, str):
        return value
    # In a URL, seconds arrive as text.
    return float(value) if value.replace(".", "", 1).isdecimal() else parse_duration(value)


def _text_only(value: object) -> object:
    if not isinstance(value, str) or "-" not in value[1:]:
        raise ValueError("give a time such as 2027-03-04T09:00:00Z")
    return value


Duration = Annotated[
    timedelta,
    BeforeValidator(_duration),
    WithJsonSchema({"type": ["number", "string"], "description": 'Seconds, or text such as "1h30m"'}),
]
Moment = Annotated[AwareDatetime, BeforeValidator(_text_only)]
Key = Annotated[
    str | None,
    Field(min_length=1, max_length=200, description="Makes the call safe to repeat. Use a new UUID for each new call."),
]
Id = Annotated[int, Field(strict=True, ge=0, lt=END_OF_IDS)]
PathId = Annotated[int, Path(ge=0, lt=END_OF_IDS)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=1_000_000_000)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    def given(self, *but: str) -> dict[str, Any]:
        """The fields that the request had, including those set to null."""
        return {name: getattr(self, name) for name in self.model_fields_set if name not in but}


class Reply(BaseModel):
    model_config = ConfigDict(from_attributes=True, ser_json_timedelta="float")


def _hints(source: Any, overrides: Mapping[str, Any]) -> dict[str, Any]:
    hints = get_type_hints(source)
    return {field.name: overrides.get(field.name, hints[field.name]) for field in fields(source)}


def body_of(source: type, **overrides: Any) -> Any:
    """A base class with the fields of a dataclass of settings, all optional."""
    stricter = {int: StrictInt, bool: StrictBool, timedelta: Duration}
    declared: dict[str, Any] = {}
    for name, hint in _hints(source, overrides).items():
        kind = get_args(hint)[0] if isinstance(hint, UnionType) else hint
        declared[name] = (stricter.get(kind, kind) | None, None)
    return create_model(f"{source.__name__}Body", __base__=Body, **declared)


def reply_of(source: type, without: str | None = None, **overrides: Any) -> Any:
    """A base class with the fields of a dataclass."""
    hints = {name: hint for name, hint in _hints(source, overrides).items() if name != without}
    return create_model(f"{source.__name__}Reply", __base__=Reply, **hints)


class Refusal(Reply):
    """`index` counts from 0. `line` is the line of an uploaded file."""

    index: int
    line: int | None
    reference: str | None
    error: str
    field: str | None
    detail: str

    @classmethod
    def of(cls, refused: Rejected) -> "Refusal":
        return cls(
            index=refused.index,
            line=refused.line,
            reference=refused.reference and printable(refused.reference),
            error=type(refused.error).__name__,
            field=(field := getattr(refused.error, "field", None)) and printable(field),
            detail=printable(refused.error),
        )


class Added(Reply):
    """`repeated` means that the key was used before, and that these are the counts of that call."""

    added: int
    rejected: list[Refusal]
    skipped_duplicates: int
    repeated: bool

    @classmethod
    def of(cls, result: AddResult) -> "Added":
        return cls(
            added=result.added,
            rejected=[Refusal.of(refused) for refused in result.rejected],
            skipped_duplicates=result.skipped_duplicates,
            repeated=result.repeated,
        )
