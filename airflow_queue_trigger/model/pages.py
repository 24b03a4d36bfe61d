"""What listings and actions on many items give back."""

from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from .filters import ItemFilter
from .items import FailureKind, Status

T = TypeVar("T")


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
