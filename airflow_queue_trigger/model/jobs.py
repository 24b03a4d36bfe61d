"""Jobs: the DAG runs that work on a queue."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


@dataclass(frozen=True)
class RunTask:
    """A task of a DAG run. `task` is the same on every try."""

    dag_id: str
    run_id: str
    task: str = ""


class JobState(StrEnum):
    DECIDED = "decided"
    LAUNCHING = "launching"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    VANISHED = "vanished"
    CANCELLED = "cancelled"
    EXPIRED = "expired"


@dataclass(frozen=True)
class Job:
    """`decision_id` is None for a run that no trigger started."""

    id: int
    dag_id: str
    run_id: str
    state: JobState
    decision_id: int | None
    finishing: bool
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    error: str | None
