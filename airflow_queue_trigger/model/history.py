"""An item's past: its history, worked out from what is stored, and its comments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from .items import Item, ItemSummary, JsonObject, Status

_STATUS_AFTER = {
    **dict.fromkeys(("added", "cloned", "postponed", "released"), Status.NEW),
    "started": Status.IN_PROGRESS,
    **{status.value: status for status in Status},
}
_SUMMARIES = {
    "added": "Added",
    "cloned": "Cloned from item {original}",
    "started": "Started",
    "postponed": "Postponed until {until}",
    "released": "Put back unhandled",
    "successful": "Succeeded",
    "failed": "Failed ({failure_kind}): {reason}",
    "abandoned": "Abandoned: {reason}",
    "late_result": "A result ({outcome}) came after the lease was lost, and was refused",
    "retried": "Retried",
    "edited": "Edited: {fields}",
    "deleted": "Deleted",
    "assigned": "Assigned to {reviewer}",
    "unassigned": "Reviewer cleared",
    "in_review": "Review started",
    "verified": "Verified",
    "reopened": "Review reopened",
}


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    """`status` is the new status, if the step gave one. `actor` is None where the queue acted by itself."""

    at: datetime
    item_id: int
    retry_number: int
    kind: str
    actor: str | None
    status: Status | None
    detail: JsonObject = field(repr=False)

    @property
    def summary(self) -> str:
        return _SUMMARIES[self.kind].format_map(self.detail | {"fields": ", ".join(self.detail.get("after", ()))})


@dataclass(frozen=True, slots=True)
class Comment:
    id: int
    item_id: int
    author: str
    text: str
    created_at: datetime
    edited_at: datetime | None


@dataclass(frozen=True, slots=True)
class ArchivedItem:
    """One attempt, with its own part of the history and the comments."""

    item: Item
    history: list[HistoryEntry]
    comments: list[Comment]
    archived_at: datetime


def history_of(item: Item | ItemSummary, events: Sequence[JsonObject]) -> list[HistoryEntry]:
    """One attempt's steps, oldest first. `events` is what queues.events_json() gives."""
    entries = [
        HistoryEntry(at, item.id, item.retry_number, kind, actor, _STATUS_AFTER.get(kind), detail)
        for at, kind, actor, detail in (*_own_steps(item, events), *_event_steps(events))
    ]
    return sorted(entries, key=lambda entry: entry.at)


_Step = tuple[datetime, str, str | None, dict[str, Any]]


def _own_steps(item: Item | ItemSummary, events: Sequence[JsonObject]) -> Iterator[_Step]:
    """Workers write no events for the usual course of things, since the item's own times tell it."""
    clone = next((event for event in events if event["kind"] == "cloned"), None)
    yield item.created_at, "cloned" if clone else "added", item.created_by, clone["detail"] if clone else {}
    if item.started_at is None:
        return
    yield item.started_at, "started", item.worker, {"dag_id": item.dag_id, "run_id": item.run_id}
    if item.ended_at is None:
        return
    if item.failure is None:
        yield item.ended_at, "successful", item.worker, {}
    elif item.failure.kind is None:
        yield item.ended_at, "abandoned", None, {"reason": item.failure.reason}
    else:
        yield item.ended_at, "failed", item.worker, {"failure_kind": item.failure.kind, "reason": item.failure.reason}
    earlier = (event["detail"]["from"] for event in events if event["kind"] in ("retried", "deleted"))
    if next(earlier, item.status) == Status.RETRIED:
        yield item.ended_at, "retried", None, {}


def _event_steps(events: Sequence[JsonObject]) -> Iterator[_Step]:
    for event in events:
        kind, actor, detail = event["kind"], event["actor"], event["detail"] or {}
        if kind in ("postponed", "released"):
            run = event["run"] or {"dag_id": None, "run_id": None}
            yield datetime.fromisoformat(detail["started_at"]), "started", actor, run
            detail = {"until": detail["until"]} if kind == "postponed" else {}
        if kind != "cloned":
            yield datetime.fromisoformat(event["at"]), kind, actor, detail
