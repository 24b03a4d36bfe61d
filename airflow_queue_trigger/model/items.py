"""Items, before and after they are stored."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from .errors import InvalidItem, QueueError

MAX_REFERENCE_LENGTH = 128

JsonObject = dict[str, Any]
OnError = Literal["raise", "rollback", "stop", "skip"]


class Status(StrEnum):
    NEW = "new"
    IN_PROGRESS = "in_progress"
    SUCCESSFUL = "successful"
    FAILED = "failed"
    ABANDONED = "abandoned"
    RETRIED = "retried"
    DELETED = "deleted"


class Priority(StrEnum):
    HIGH = "high"
    NORMAL = "normal"
    LOW = "low"


# The database stores a priority as its index here.
PRIORITIES = tuple(Priority)


class FailureKind(StrEnum):
    BUSINESS = "business"
    APPLICATION = "application"


class ReviewStatus(StrEnum):
    NONE = "none"
    IN_REVIEW = "in_review"
    VERIFIED = "verified"
    RETRIED = "retried"


@dataclass(slots=True)
class NewItem:
    """An item to add. `line` says where in a file it came from, for the report if it is refused."""

    data: JsonObject
    reference: str | None = None
    priority: Priority | str = Priority.NORMAL
    deadline: datetime | None = None
    postpone_until: datetime | None = None
    risk_deadline: datetime | None = None
    progress: str | None = None
    line: int | None = None


@dataclass(frozen=True, slots=True)
class BadRow:
    """Stands in a bulk add for a row that could not be read, so that the bulk mode decides what follows."""

    error: InvalidItem
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Rejected:
    """An item that a bulk add refused. `index` counts from 0."""

    index: int
    error: QueueError
    reference: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = f"Item {self.index + 1}" if self.line is None else f"Line {self.line}"
        return f"{place}: {self.error}"


@dataclass(slots=True)
class AddResult:
    """What a bulk add did. `repeated` means that its key was used before, and these are that call's counts."""

    added: int = 0
    rejected: list[Rejected] = field(default_factory=list)
    skipped_duplicates: int = 0
    repeated: bool = False


class ItemsRefused(InvalidItem):
    """An all-or-nothing bulk add refused some items, and so added none."""

    added = 0

    def __init__(self, message: str, rejected: list[Rejected] | None = None) -> None:
        super().__init__(message)
        self.rejected = rejected or []


@dataclass(frozen=True, slots=True)
class Failure:
    """`kind` is None for an abandoned item: nobody knows how it ended."""

    kind: FailureKind | None
    reason: str
    details: str | None = None


@dataclass(frozen=True, slots=True)
class _Attempt:
    id: int
    queue: str
    status: Status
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
class Item(_Attempt):
    """One attempt, as it was when read. `chain_id` is the id of the first attempt."""

    data: JsonObject = field(repr=False)
    output: Any = field(repr=False)
    analytics: Any = field(repr=False)


@dataclass(frozen=True, slots=True)
class ItemSummary(_Attempt):
    """An Item without what may be large. `data_preview` is the start of the data's JSON, or None for large data."""

    data_preview: str | None = field(repr=False)
