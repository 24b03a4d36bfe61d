"""Reading stored items by id."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import orjson

from ..model.errors import ItemNotFound
from ..model.filters import check_id
from ..model.history import HistoryEntry, history_of
from ..model.items import PRIORITIES, Failure, FailureKind, Item, ItemSummary, ReviewStatus, Status
from ..store.link import Link
from ..store.sql import id_array
from ..store.store import Store

if TYPE_CHECKING:
    from .queue import Queue

T = TypeVar("T")

_MOST_ROWS = 2000
_MOST_BYTES = b"%d" % (16 * 1024 * 1024)

_STATUSES = {status.value: status for status in Status}
_REVIEW_STATUSES = {None: ReviewStatus.NONE} | {status.value: status for status in ReviewStatus}


def pinned(store: Store, read: Callable[[Link], T]) -> T:
    """Reads with the planner held to ordered index scans, which stale statistics would otherwise talk it out of."""

    def attempt(link: Link, _: bool) -> T:
        with link.conn.transaction():
            link.execute("search/pin_plans")
            return read(link)

    return store.repeatable(attempt)


def missing(queue: "Queue", item_id: int) -> ItemNotFound:
    return ItemNotFound(f"{queue.name!r} has no item {item_id}. Check the id and the queue, or look in its archive.")


def item(queue: "Queue", item_id: int) -> Item:
    for found in items(queue, [check_id(item_id)]):
        return found
    raise missing(queue, item_id)


def chain(queue: "Queue", item_id: int) -> list[int]:
    """The ids of all the attempts that this item is one of."""
    check_id(item_id)
    ids: list[int] | None = pinned(queue.db.store, lambda link: link.value("search/chain", queue=queue.id, id=item_id))
    if ids is None:
        raise missing(queue, item_id)
    return ids


def history(queue: "Queue", item_id: int) -> list[HistoryEntry]:
    ids = chain(queue, item_id)
    attempts = list(summaries(queue, ids))
    rows = pinned(queue.db.store, lambda link: link.all("review/events", queue=queue.id, ids=ids))
    events = {row["id"]: row["events"] or () for row in rows}
    entries = [entry for attempt in attempts for entry in history_of(attempt, events[attempt.id])]
    return sorted(entries, key=lambda entry: entry.at)


def items(queue: "Queue", ids: Sequence[int]) -> Iterator[Item]:
    """In the order given, leaving out those that are not there."""
    loads = orjson.loads
    for row in _rows(queue, ids, b"t"):
        data, output, analytics = row[23:26]
        yield Item(*_values(queue, row, loads(data), output and loads(output), analytics and loads(analytics)))


def summaries(queue: "Queue", ids: Sequence[int]) -> Iterator[ItemSummary]:
    for row in _rows(queue, ids, b"f"):
        yield ItemSummary(*_values(queue, row, row[23]))


def _values(queue: "Queue", row: Any, *payloads: Any) -> tuple[Any, ...]:
    kind, reason, details, review_status, reviewer = row[18:23]
    return (
        row[0],
        queue.name,
        _STATUSES[row[1]],
        row[2],
        PRIORITIES[row[3]],
        *row[4:18],
        None if reason is None else Failure(kind and FailureKind(kind), reason, details),
        _REVIEW_STATUSES[review_status],
        reviewer,
        *payloads,
    )


def _rows(queue: "Queue", ids: Sequence[int], payloads: bytes) -> Iterator[Any]:
    """A few megabytes at a time, and with no transaction open in between."""

    def read(chunk: Sequence[int]) -> list[tuple[Any, ...]]:
        arguments = (b"%d" % queue.id, id_array(chunk).encode(), payloads, _MOST_BYTES)
        return pinned(queue.db.store, lambda link: link.call("search/items", arguments))

    done, size = 0, _MOST_ROWS
    while chunk := ids[done : done + size]:
        rows = read(chunk)
        cut_short = rows and rows[-1][-1]
        taken = chunk.index(rows[-1][0]) + 1 if cut_short else len(chunk)
        done, size = done + taken, min(2 * taken, _MOST_ROWS)
        yield from rows
