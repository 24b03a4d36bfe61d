"""What sensors wait for. Each condition gives None until it holds, and then what it found. None takes an item."""

from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING

from ..model.checks import check_count, check_text
from ..model.errors import InvalidSetting, ItemNotFound
from ..model.items import MAX_REFERENCE_LENGTH, JsonObject

if TYPE_CHECKING:
    from .database import Database
    from .queue import Queue


def ready(queue: "Queue", min_items: int) -> JsonObject | None:
    """A paused queue hands out nothing, so nothing in it is ready."""
    check_count(min_items, "min_items", 1, 1_000_000)
    queue.db.sweeper.sweep()
    return {} if not queue.settings.paused and queue.count_ready(min_items) >= min_items else None


def drained(queue: "Queue") -> JsonObject | None:
    """Postponed items count as unfinished, because a retry with a delay is one."""
    queue.db.sweeper.sweep()
    return None if queue.db.store.value("queues/unfinished", queue=queue.id) else {}


def finished(queue: "Queue", reference: str) -> JsonObject | None:
    """Holds when the reference has items and all have ended, retries included. It gives the last one's id and status."""
    if not check_text(reference, "reference", MAX_REFERENCE_LENGTH):
        raise InvalidSetting("The reference to wait for is empty. Give it a value.", "reference")
    queue.db.sweeper.sweep()
    store, wanted = queue.db.store, {"queue": queue.id, "reference": reference}
    last = store.one("awaiting/reference", **wanted)
    if last is None and (holder := store.value("awaiting/removed_holder", **wanted)):
        raise ItemNotFound(
            f"Retention has deleted item {holder}, which had the reference {reference!r}, and its result."
        )
    return dict(last) if last and last["status"] else None


def arrivals(queue: "Queue") -> int:
    return int(queue.db.store.value("awaiting/arrivals", queue=queue.id))


_OF_QUEUES: dict[str, Callable[..., JsonObject | None]] = {"ready": ready, "drained": drained, "finished": finished}


def look(condition: str, subject: str, arguments: JsonObject, db: "Database") -> JsonObject | None:
    """`subject` names a queue, or for "working_time" a calendar."""
    if condition == "working_time":
        return {} if db.calendars.time_until_work(subject) == timedelta(0) else None
    return _OF_QUEUES[condition](db.queue(subject), **arguments)
