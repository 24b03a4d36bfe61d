"""Figures for dashboards and metrics."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from .items import Status

# How long roll-ups by the minute are kept.
MINUTES_KEPT = timedelta(days=2)


@dataclass(frozen=True, slots=True)
class QueueStats:
    """`ready` and `postponed` divide the new items, and are None when both are too many to count quickly.

    `oldest_waiting` counts from when an item became ready; among items with deadlines, only the most urgent are looked
    at. `trend` is how many items were handled in each of the last 24 clock hours, ending with this one.
    """

    queue: str
    queue_id: int
    paused: bool
    dag_id: str | None
    description: str
    counts: dict[Status, int]
    ready: int | None
    postponed: int | None
    oldest_waiting: timedelta | None
    handling_time: timedelta | None
    pending_jobs: int
    running_jobs: int
    trend: list[int]


@dataclass(frozen=True, slots=True)
class Point:
    """One step, from `at`. Items count under the status that they have now. `backlog` is those unfinished at its end."""

    at: datetime
    added: int
    successful: int
    failed: int
    abandoned: int
    retried: int
    deleted: int
    backlog: int
    handling_time: timedelta | None
