"""The chores of the housekeeping DAG. They are safe to repeat, to interrupt and to run twice at once."""

from collections import Counter
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from ..model.errors import DatabaseUnavailable, QueueError, QueueNotFound
from ..model.stats import MINUTES_KEPT

if TYPE_CHECKING:
    from .database import Database

_JOBS_KEPT = timedelta(days=30)


def run(db: "Database") -> dict[str, int]:
    """Returns how many rows each chore dealt with. One that fails does not hold up the rest, and is raised at the end."""
    db.sweeper.sweep()
    execute = db.store.execute
    chores: list[tuple[str, Callable[[], int | None]]] = [
        ("calendars", db.calendars.extend),
        ("alerts", db.alerts.prune),
        ("receipts", partial(execute, "housekeeping/receipts")),
    ]
    for queue in db.queues():
        chores += [
            ("items", queue.retention.apply),
            ("minute_rollups", partial(execute, "housekeeping/minute_rollups", queue=queue.id, kept=MINUTES_KEPT)),
            ("jobs", partial(execute, "housekeeping/jobs", queue=queue.id, kept=_JOBS_KEPT)),
        ]
    done: Counter[str] = Counter()
    errors = []
    for name, chore in chores:
        try:
            done[name] += chore() or 0
        except QueueNotFound:
            continue
        except DatabaseUnavailable:
            raise
        except QueueError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return dict(done)
