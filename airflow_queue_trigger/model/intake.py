"""What a queue accepts, as it stands under one version of its settings."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import orjson

from .checks import check_choice, check_moment, check_text
from .errors import InvalidItem
from .items import MAX_REFERENCE_LENGTH, PRIORITIES, NewItem, Priority
from .payload import encode
from .schemas import Schema
from .settings import QueueSettings

MAX_PROGRESS_LENGTH = 10_000

_PRIORITY_INDEX: dict[Any, int] = {priority: index for index, priority in enumerate(PRIORITIES)}

# Data, reference, priority index, deadline, risk deadline, postpone time and progress.
Checked = tuple[bytes, str | None, int, datetime | None, datetime | None, datetime | None, str | None]


def moment_text(moment: datetime) -> bytes:
    return moment.astimezone(UTC).isoformat().encode()


def encode_moment(value: datetime | None, field: str) -> bytes | None:
    return None if value is None else moment_text(check_moment(value, field, InvalidItem))


class Intake:
    def __init__(self, settings: QueueSettings) -> None:
        self._settings = settings

    @cached_property
    def schemas(self) -> dict[str, Schema]:
        given = {what: getattr(self._settings, f"{what}_schema") for what in ("data", "output", "analytics")}
        return {what: Schema(schema, what) for what, schema in given.items() if schema is not None}

    @cached_property
    def _check_data(self) -> Callable[[object], None] | None:
        return self.schemas["data"].check if "data" in self.schemas else None

    def data(self, data: object) -> bytes:
        if type(data) is not dict and not isinstance(data, Mapping):
            raise InvalidItem(
                f'The data must be a JSON object (a dict), such as {{"amount": 120}}, not {type(data).__name__}.',
                "data",
            )
        return encode(data, self._settings.max_item_bytes, "data", self._check_data)

    def value(self, value: object, what: str) -> bytes | None:
        """Output or analytics, which may be any JSON value."""
        return None if value is None else encode(value, self._settings.max_item_bytes, what)

    def check_fit(self, raw: bytes | None, what: str) -> None:
        if raw is not None and (schema := self.schemas.get(what)):
            schema.check(orjson.loads(raw))

    def reference(self, reference: object) -> str | None:
        if reference is not None and reference != "":
            return check_text(reference, "reference", MAX_REFERENCE_LENGTH, InvalidItem)
        if self._settings.unique_references:
            raise InvalidItem(
                "This queue has unique references, so the item needs a reference. Give it one.", "reference"
            )
        return None

    def item(self, item: NewItem) -> Checked:
        priority, progress = item.priority, item.progress
        deadline, risk, postpone = item.deadline, item.risk_deadline, item.postpone_until
        if not (isinstance(priority, str) and priority in _PRIORITY_INDEX):
            priority = check_choice(priority, Priority, "priority", InvalidItem)
        return (
            self.data(item.data),
            self.reference(item.reference),
            _PRIORITY_INDEX[priority],
            None if deadline is None else check_moment(deadline, "deadline", InvalidItem),
            None if risk is None else check_moment(risk, "risk_deadline", InvalidItem),
            None if postpone is None else check_moment(postpone, "postpone_until", InvalidItem),
            None if progress is None else check_text(progress, "progress", MAX_PROGRESS_LENGTH, InvalidItem),
        )
