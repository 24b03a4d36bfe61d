"""One queue."""

import threading
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import psycopg

from ..model import outcomes
from ..model.errors import QueueNotFound
from ..model.filters import ItemFilter, check_filter
from ..model.history import HistoryEntry
from ..model.intake import Intake
from ..model.items import AddResult, FailureKind, Item, ItemSummary, JsonObject, NewItem, OnError, Priority, Status
from ..model.schemas import Schema
from ..model.work import Plan
from ..store.session import Row
from . import adding, admin, bulk, claims, reading, worker
from .lease import TakenItem
from .shift import WorkSummary
from .taking import Taker

if TYPE_CHECKING:
    from .actions import Actions
    from .comments import Comments
    from .database import Database
    from .retention import Retention
    from .review import Review
    from .search import Search
    from .sla import QueueSla


class Queue:
    """May be shared between threads. `settings` is as last read; adds and takes notice changes by themselves."""

    def __init__(self, db: "Database", row: Row) -> None:
        self.db = db
        self.id: int = row["id"]
        self.name: str = row["name"]
        self.created_at: datetime = row["created_at"]
        self._stored_schemas: dict[int, Schema] = {}
        self._local = threading.local()
        self._adopt(row)

    def __repr__(self) -> str:
        return f"<queue {self.name!r}>"

    def _adopt(self, row: Row) -> None:
        self.settings = admin.settings_from(row)
        self.intake = Intake(self.settings)
        self.version: int = row["version"]

    def refresh(self) -> bool:
        """Reads the settings again, and returns whether they had changed."""
        row = self.db.store.one("queues/read", id=self.id, key=None)
        if row is None:
            raise QueueNotFound.named(self.name)
        changed: bool = row["version"] != self.version
        if changed:
            self._adopt(row)
        return changed

    def stored_schema(self, schema_id: int) -> Schema:
        if schema_id not in self._stored_schemas:
            self._stored_schemas[schema_id] = Schema(self.db.store.value("queues/schema", id=schema_id), "data")
        return self._stored_schemas[schema_id]

    @property
    def sla(self) -> "QueueSla":
        from .sla import QueueSla

        return QueueSla(self)

    # Settings

    def update(self, **changes: Any) -> None:
        """Changes the named fields of QueueSettings. None restores a default."""
        self.refresh()
        admin.update(self, changes)
        self.refresh()

    def pause(self) -> None:
        """Items are still accepted, and none is handed out."""
        self.update(paused=True)

    def resume(self) -> None:
        self.update(paused=False)

    def drop(self, *, force: bool = False) -> None:
        """Deletes the queue with its items, history and trigger. Unfinished items need `force`."""
        admin.delete(self, force)

    # Adding

    def add(
        self,
        data: JsonObject,
        *,
        reference: str | None = None,
        priority: Priority | str = Priority.NORMAL,
        deadline: datetime | None = None,
        postpone_until: datetime | None = None,
        risk_deadline: datetime | None = None,
        progress: str | None = None,
        conn: psycopg.Connection[Any] | None = None,
        key: str | None = None,
    ) -> int:
        """Returns the item's id. With `conn`, it exists only if that connection's transaction commits.

        A second call with the same `key` adds nothing, and returns the first call's id.
        """
        item = NewItem(data, reference, priority, deadline, postpone_until, risk_deadline, progress)
        return adding.add(self, item, conn, None if key is None else claims.token_from(key))

    def add_many(
        self,
        items: Iterable[bulk.Addable],
        on_error: OnError = "raise",
        *,
        skip_duplicates: bool = False,
        dry_run: bool = False,
        key: str | None = None,
        conn: psycopg.Connection[Any] | None = None,
    ) -> AddResult:
        """Adds in one transaction, in constant memory.

        If any item is refused, "raise" adds nothing and raises ItemsRefused. The other modes report it in the result:
        "rollback" adds nothing, "stop" adds the items before it, and "skip" adds all the others.
        A second call with the same `key` adds nothing.
        """
        return bulk.add_many(self, items, bulk.Options(on_error, skip_duplicates, dry_run, key), conn)

    # Taking

    def claim(
        self,
        reference: str | None = None,
        *,
        prefix: str | None = None,
        lease: timedelta | None = None,
        renew: bool = True,
        worker: str | None = None,
        token: str | None = None,
    ) -> TakenItem | None:
        """Takes the next item, or the next with that reference or prefix. The lease renews itself while you keep it.

        A second call with the same `token` returns the same item, for as long as that is held.
        """
        return claims.claim(self, self._taker(lease, renew, worker), claims.target_of(reference, prefix), token)

    def add_and_claim(
        self,
        item: JsonObject | NewItem,
        *,
        lease: timedelta | None = None,
        renew: bool = True,
        worker: str | None = None,
        token: str | None = None,
    ) -> TakenItem:
        """Adds an item that nobody else can take first. A second call with the same `token` adds nothing."""
        return claims.add_and_claim(
            self, item if isinstance(item, NewItem) else NewItem(item), self._taker(lease, renew, worker), token
        )

    def held_item(self, item_id: int, *, token: str | None = None, worker: str | None = None) -> TakenItem:
        """An item taken elsewhere, by its token or else by its worker's name. Whether it is held shows on use."""
        return claims.held_item(self, item_id, token, worker)

    def _taker(self, lease: timedelta | None, renew: bool, worker: str | None) -> Taker:
        if lease is not None or worker is not None or not renew:
            return claims.taker_for(self, lease, renew, worker)
        # A taker remembers where the line's dead rows end, so each thread keeps its own.
        if not hasattr(self._local, "taker"):
            self._local.taker = claims.taker_for(self, None, True, None)
        taker: Taker = self._local.taker
        return taker

    def work(
        self,
        handler: Callable[[TakenItem], Any],
        idle_timeout: timedelta | float | None = None,
        *,
        concurrency: int = 1,
        max_items: int | None = None,
        outage_after: int | None = None,
        stop: threading.Event | None = None,
    ) -> WorkSummary:
        """Hands items to `handler`, which may be async, until none is ready or none has been for `idle_timeout`.

        Each result is committed before the next call. `outage_after` application failures in a row raise Outage.
        """
        return worker.work(self, handler, Plan(None, idle_timeout, concurrency, max_items, outage_after), stop)

    def work_batches(
        self,
        handler: Callable[[list[TakenItem]], Any],
        size: int = 100,
        idle_timeout: timedelta | float | None = None,
        *,
        concurrency: int = 1,
        max_items: int | None = None,
        outage_after: int | None = None,
        stop: threading.Event | None = None,
    ) -> WorkSummary:
        """Like `work`, with a list. A handler that settles some items itself must settle or release them all."""
        return worker.work(self, handler, Plan(size, idle_timeout, concurrency, max_items, outage_after), stop)

    # Batches that a DAG run holds

    def take_batch(self, size: int) -> list[TakenItem]:
        """Takes up to `size` items for as long as this DAG run lasts. A retry of the task gets the same ones."""
        return claims.take_batch(self, size)

    def held_batch(self) -> list[TakenItem]:
        """The items that this DAG run holds and has not settled."""
        return claims.held_batch(self)

    def succeed_batch(self, output: Any = None) -> int:
        return claims.settle_batch(self, outcomes.of_return(self.intake, output, None))

    def fail_batch(self, reason: str, kind: FailureKind | str = FailureKind.BUSINESS) -> int:
        return claims.settle_batch(self, outcomes.failure(kind, reason))

    # Putting things right

    @property
    def actions(self) -> "Actions":
        from .actions import Actions

        return Actions(self)

    @property
    def review(self) -> "Review":
        from .review import Review

        return Review(self)

    @property
    def comments(self) -> "Comments":
        from .comments import Comments

        return Comments(self)

    @property
    def retention(self) -> "Retention":
        from .retention import Retention

        return Retention(self)

    # Looking

    def items(self, where: ItemFilter | None = None, **conditions: Any) -> Iterator[Item]:
        """Oldest first, in constant memory. The conditions are those of ItemFilter, such as status= and reference=."""
        return self.search.stream(check_filter(where).changed(**ItemFilter(**conditions).conditions))

    def item(self, item_id: int) -> Item:
        return reading.item(self, item_id)

    def attempts(self, item_id: int) -> list[ItemSummary]:
        """The whole retry chain that the item is part of, oldest first."""
        return list(reading.summaries(self, reading.chain(self, item_id)))

    def history(self, item_id: int) -> list[HistoryEntry]:
        """Every step of every attempt, oldest first."""
        return reading.history(self, item_id)

    @property
    def search(self) -> "Search":
        from .search import Search

        return Search(self)

    def counts(self) -> dict[Status, int]:
        """Exact, and unchanged by retention."""
        self.db.sweeper.sweep()
        return counts_from({row["kind"]: row["items"] for row in self.db.store.all("queues/counts", queue=self.id)})

    def count_ready(self, limit: int) -> int:
        """How many items could be taken now, counted up to `limit`."""
        return int(self.db.store.value("queues/count_ready", queue=self.id, limit=limit))

    def next_due(self) -> datetime | None:
        """When the next postponed item falls due."""
        due: datetime | None = self.db.store.value("queues/next_due", queue=self.id)
        return due


def counts_from(totals: dict[str, int]) -> dict[Status, int]:
    """From the kinds of queues.total, with 'in_progress' from the leases."""
    counts = {status: totals.get(status, 0) for status in Status}
    counts[Status.NEW] = totals.get("added", 0) - sum(counts.values())
    return counts
