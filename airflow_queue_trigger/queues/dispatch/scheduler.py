"""What dispatching needs from Airflow."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from ...model.errors import QueueError
from ...model.items import JsonObject
from ...model.jobs import JobState


class SchedulerUnavailable(QueueError):
    """Airflow did not answer, so nothing is known."""


class RunRefused(QueueError):
    """Airflow will not create runs of this DAG."""


class DagFacts(NamedTuple):
    paused: bool
    tags: Collection[str]


class Scheduler(Protocol):
    def dag(self, dag_id: str) -> DagFacts | None:
        """Airflow goes on answering for a DAG whose file is gone; see `is_stale`."""

    def is_stale(self, dag_id: str, existing_run_id: str) -> bool:
        """Whether the DAG's file is gone or broken, in which case its runs never advance."""

    def create_run(self, dag_id: str, run_id: str, conf: JsonObject) -> None:
        """A run that already exists is a success."""

    def endings(self, dag_id: str, run_ids: Sequence[str]) -> dict[str, JobState]:
        """Those of the runs that have succeeded, failed or vanished."""

    def started(self, dag_id: str, run_ids: Sequence[str]) -> Collection[str]:
        """Those of the runs in which a task has started."""
