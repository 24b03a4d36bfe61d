"""Removing old finished items, and reading those that were archived."""

from collections.abc import Iterator
from dataclasses import fields
from datetime import datetime
from typing import TYPE_CHECKING

from psycopg.sql import SQL

from ..model.errors import ItemNotFound
from ..model.filters import END_OF_IDS, ItemFilter, check_id
from ..model.history import ArchivedItem, Comment, history_of
from ..model.items import Failure, FailureKind, Item, JsonObject, Priority, ReviewStatus, Status
from ..store.session import Row
from ..store.sql import id_array, query
from . import reading
from .acting import chunks

if TYPE_CHECKING:
    from .queue import Queue


class Retention:
    def __init__(self, queue: "Queue") -> None:
        self._queue = queue
        self._store = queue.db.store

    def apply(self) -> int:
        """Deletes or archives what the queue's `retention` says, and returns how many items went.

        The attempts of an item go together, once the last ended that long ago. An item in review stays, and so does
        an abandoned one that nobody has verified.
        """
        queue = self._queue
        queue.refresh()
        if queue.settings.retention is None:
            return 0
        expired = ItemFilter(ended_before=self._store.value("session/now") - queue.settings.retention)
        return sum(
            self._store.value("housekeeping/remove_expired", queue=queue.id, ids=id_array(ids))
            for ids, _ in chunks(queue, expired)
        )

    def archived(self, reference: str | None = None) -> Iterator[ArchivedItem]:
        """Oldest first, in constant memory."""
        return self._read(0, END_OF_IDS, ItemFilter(reference=reference).reference)

    def archived_item(self, item_id: int) -> ArchivedItem:
        for found in self._read(check_id(item_id) - 1, item_id, None):
            return found
        raise ItemNotFound(f"The archive of {self._queue.name!r} has no item {item_id}. Check the id and the queue.")

    def _read(self, after: int, last: int, reference: str | None) -> Iterator[ArchivedItem]:
        sql = SQL(query("housekeeping/archived")).format(order=SQL("id" if reference is None else "reference, id"))
        params = {"queue": self._queue.id, "after": after, "last": last, "reference": reference}
        while rows := reading.pinned(self._store, lambda link: link.all(sql, **params)):
            params["after"] = rows[-1]["id"]
            yield from map(self._archived_from, rows)

    def _archived_from(self, row: Row) -> ArchivedItem:
        kind = row["failure_kind"] and FailureKind(row["failure_kind"])
        values: Row = row | {
            "queue": self._queue.name,
            "status": Status(row["status"]),
            "priority": Priority(row["priority"]),
            "review_status": ReviewStatus(row["review_status"]),
            "failure": None if row["reason"] is None else Failure(kind, row["reason"], row["details"]),
        }
        item = Item(**{field.name: values[field.name] for field in fields(Item)})
        comments = [_comment_from(stored) for stored in row["comments"] or ()]
        return ArchivedItem(item, history_of(item, row["events"] or ()), comments, row["archived_at"])


def _comment_from(stored: JsonObject) -> Comment:
    times: Row = {name: stored[name] and datetime.fromisoformat(stored[name]) for name in ("created_at", "edited_at")}
    return Comment(**stored | times)
