"""Item filters, as URL parameters and in bodies."""

from typing import Annotated, Any

from fastapi import Request
from pydantic import Field, JsonValue

from ...model.errors import InvalidInput
from ...model.filters import FILTER_NAMES, ItemFilter
from ...model.items import FailureKind, Priority, ReviewStatus, Status
from ...queues.queue import Queue
from .shapes import Body, Id, Moment

_SEVERAL = "One or several, separated by commas"
_DESCRIPTIONS = {
    **dict.fromkeys(("status", "priority", "review_status", "ids"), _SEVERAL),
    **dict.fromkeys(("added_from", "added_before", "ended_from", "ended_before"), "A time, or an offset such as -7d"),
    **dict.fromkeys(("at_risk", "overdue", "postponed"), "true or false"),
    "prefix": "The start of the reference",
    "data": "KEY=VALUE, such as customer.id=7. It may be repeated.",
}
FILTER_PARAMETERS: dict[str, Any] = {
    "parameters": [
        {"name": name, "in": "query", "schema": {"type": "string"}, "description": _DESCRIPTIONS.get(name, "")}
        for name in FILTER_NAMES
    ]
}


def filter_in_url(request: Request, queue: Queue) -> ItemFilter:
    given = {name: request.query_params.getlist(name) for name in FILTER_NAMES}
    return ItemFilter.from_strings(given, queue.settings.timezone)


class Filter(Body):
    """Matches the items that meet every condition."""

    status: Status | list[Status] | None = None
    reference: str | None = None
    prefix: str | None = None
    ids: list[Id] | None = None
    priority: Priority | list[Priority] | None = None
    added_from: Moment | None = None
    added_before: Moment | None = None
    ended_from: Moment | None = None
    ended_before: Moment | None = None
    failure_kind: FailureKind | None = None
    reason: str | None = None
    reason_contains: str | None = None
    data: dict[str, JsonValue] | None = None
    reviewer: str | None = None
    review_status: ReviewStatus | list[ReviewStatus] | None = None
    at_risk: bool | None = None
    overdue: bool | None = None
    postponed: bool | None = None
    run_id: str | None = None


def _is_blank(name: str, value: object) -> bool:
    return value is None or (name in ("prefix", "reason_contains", "data") and not value)


class Selection(Body):
    filter: Filter | None = None
    all: Annotated[bool, Field(description="Must be true to act on every item of the queue")] = False

    def where(self) -> ItemFilter:
        conditions = self.filter.given() if self.filter else {}
        if unset := [name for name, value in conditions.items() if _is_blank(name, value)]:
            raise InvalidInput(f"filter.{unset[0]} is empty, and would not narrow the choice. Leave it out.", "filter")
        where = ItemFilter(**conditions)
        if not where and not self.all:
            raise InvalidInput('Choose items with a filter, such as {"ids": [7]}, or send "all": true.', "filter")
        return where
