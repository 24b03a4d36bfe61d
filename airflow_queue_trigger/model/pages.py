"""What listings and actions on many items give back."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, TypeVar

from .filters import ItemFilter
from .items import Failure, FailureKind, Priority, ReviewStatus, Status

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class ItemSummary:
    """An Item without what may be large. `data_preview` is the start of the data's JSON, or None for large data."""

    id: int
    queue: str
    status: Status
    data_preview: str | None = field(repr=False)
    reference: str | None
    priority: Priority
    deadline: datetime | None
    risk_deadline: datetime | None
    postpone_until: datetime | None
    progress: str | None
    retry_number: int
    chain_id: int
    revision: int
    created_at: datetime
    created_by: str | None
    started_at: datetime | None
    ended_at: datetime | None
    worker: str | None
    dag_id: str | None
    run_id: str | None
    failure: Failure | None
    review_status: ReviewStatus
    reviewer: str | None


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    """Pass `next` as `after`, or `previous` as `before`. None means that there is no such page."""

    items: list[T]
    next: int | None
    previous: int | None


@dataclass(frozen=True, slots=True)
class Count:
    """If `capped`, there are more than `value`."""

    value: int
    capped: bool = False

    def __str__(self) -> str:
        return f"{self.value:,}{'+' if self.capped else ''}"


@dataclass(frozen=True, slots=True)
class ActionResult:
    """`skipped` counts the chosen items that the action does not apply to, such as one in progress."""

    done: int = 0
    skipped: int = 0


@dataclass(frozen=True, slots=True)
class ReviewGroup:
    """Items of one queue that ended the same way. `where` matches them. If `capped`, there may be more than `count`."""

    queue: str
    status: Status
    failure_kind: FailureKind | None
    reason: str
    count: int
    oldest_id: int
    last_ended_at: datetime
    where: ItemFilter
    capped: bool = False
