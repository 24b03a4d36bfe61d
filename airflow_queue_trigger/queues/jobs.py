"""A task's side of the job ledger: joining the job that its run is, and leaving it."""

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from ..model.errors import DatabaseUnavailable, QueueNotFound

if TYPE_CHECKING:
    from .queue import Queue


class Entry(NamedTuple):
    """`triggered` says whether the run's DAG is the one that the queue's trigger starts."""

    id: int
    triggered: bool
    seconds_to_kill: float | None


def enter(queue: "Queue") -> Entry:
    """A manual or cleared run becomes a job here."""
    assert queue.db.task is not None
    row = queue.db.store.one("jobs/enter", queue=queue.id, **vars(queue.db.task))
    if row is None:
        raise QueueNotFound.named(queue.name)
    return Entry(row["id"], row["triggered"], row["seconds_to_kill"])


def leave(queue: "Queue", job_id: int) -> None:
    """The job is finishing once its last worker has left."""
    assert queue.db.task is not None
    # The dispatcher sees the run end in any case.
    with suppress(DatabaseUnavailable):
        queue.db.store.execute("jobs/leave", id=job_id, task=queue.db.task.task)
        queue.db.store.execute("jobs/announce_leaving", queue=queue.id)
