"""Streams, pages and counts of the items that match a filter."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

from ..model.checks import check_count
from ..model.errors import InvalidInput, ItemNotFound
from ..model.filters import END_OF_IDS, ItemFilter, check_filter, check_id
from ..model.items import Item, ItemSummary
from ..model.pages import Count, Page
from . import reading
from .matching import Matcher, stored_counts

if TYPE_CHECKING:
    from .database import Database
    from .queue import Queue

T = TypeVar("T", Item, ItemSummary)

MAX_PAGE_SIZE = 1000


class Search:
    def __init__(self, queue: "Queue") -> None:
        self._queue = queue

    def stream(self, where: ItemFilter | None = None) -> Iterator[Item]:
        """Oldest first. It ends with the items that were there when it began, so a loop over it may add more."""
        where = check_filter(where)
        batches = Matcher(self._queue, where).existing()
        return chain.from_iterable(_still(where, reading.items(self._queue, ids)) for ids in batches)

    def page(
        self,
        where: ItemFilter | None = None,
        *,
        after: int | None = None,
        before: int | None = None,
        limit: int = 50,
        newest_first: bool = False,
    ) -> Page[ItemSummary]:
        """The items that follow the id `after`, or that lead up to the id `before`, in the order shown."""
        return self._page(reading.summaries, where, after, before, limit, newest_first)

    def full_page(
        self,
        where: ItemFilter | None = None,
        *,
        after: int | None = None,
        before: int | None = None,
        limit: int = 50,
        newest_first: bool = False,
    ) -> Page[Item]:
        """Like `page`, with data, output and analytics."""
        return self._page(reading.items, where, after, before, limit, newest_first)

    def count(self, where: ItemFilter | None = None, cap: int | None = 10_000) -> Count:
        """A count by status alone is exact whatever the cap."""
        if cap is not None:
            check_count(cap, "cap", 1, END_OF_IDS)
        matcher = Matcher(self._queue, check_filter(where))
        if matcher.by_status_alone:
            return Count(matcher.most)
        found = 0
        for ids in matcher.batches(first=(cap or END_OF_IDS) + 1):
            found += len(ids)
            if cap is not None and found > cap:
                return Count(cap, capped=True)
        return Count(found)

    def _page(
        self,
        read: Callable[["Queue", Sequence[int]], Iterator[T]],
        where: ItemFilter | None,
        after: int | None,
        before: int | None,
        limit: int,
        newest_first: bool,
    ) -> Page[T]:
        check_count(limit, "limit", 1, MAX_PAGE_SIZE)
        if after is not None and before is not None:
            raise InvalidInput("Give either after or before, not both.", "before")
        where = check_filter(where)
        matcher = Matcher(self._queue, where)
        if before is not None:
            ids = self._ids(matcher, limit + 1, check_id(before, "before"), not newest_first)
            if len(ids) <= limit:
                return self._page(read, where, None, None, limit, newest_first)
            shown = ids[:limit][::-1]
            following, previous = shown[-1], shown[0]
            return Page(list(_still(where, read(self._queue, shown))), following, previous)
        ids = self._ids(matcher, limit + 1, None if after is None else check_id(after, "after"), newest_first)
        return Page(
            list(_still(where, read(self._queue, ids[:limit]))),
            next=ids[limit - 1] if len(ids) > limit else None,
            previous=None if after is None else ids[0] if ids else max(0, after + (-1 if newest_first else 1)),
        )

    @staticmethod
    def _ids(matcher: Matcher, limit: int, beyond: int | None, descending: bool) -> list[int]:
        bound = {} if beyond is None else {"high" if descending else "low": beyond}
        return list(islice(chain.from_iterable(matcher.batches(descending=descending, first=limit, **bound)), limit))


def _still(where: ItemFilter, items: Iterator[T]) -> Iterator[T]:
    """Leaves out an item whose status changed between being found and being read."""
    statuses = where.status
    return items if statuses is None else (item for item in items if item.status in statuses)


def item_anywhere(db: "Database", item_id: int) -> Item:
    check_id(item_id)
    name = reading.pinned(db.store, lambda link: link.value("search/queue_of", id=item_id))
    if name is None:
        raise ItemNotFound(f"There is no item {item_id}. Check the id, or look in its queue's archive.")
    return db.queue(name).item(item_id)


def across(
    db: "Database", where: ItemFilter | None, queues: Iterable["Queue"] | None, offset: int, limit: int
) -> list[Item]:
    where = check_filter(where)
    check_count(offset, "offset", 0, END_OF_IDS - MAX_PAGE_SIZE)
    check_count(limit, "limit", 0, MAX_PAGE_SIZE)
    by_id = {queue.id: queue for queue in (db.queues() if queues is None else queues)}
    found: list[Item] = []
    for queue_id, stored in stored_counts(db, _worth_searching(db, where, sorted(by_id))).items():
        if len(found) == limit:
            break
        matcher = Matcher(by_id[queue_id], where, stored)
        if not matcher.most or (matcher.by_status_alone and matcher.most <= offset):
            offset -= matcher.most
            continue
        for ids in matcher.batches(first=offset + limit):
            found += _still(where, reading.items(by_id[queue_id], ids[offset : offset + limit - len(found)]))
            offset = max(0, offset - len(ids))
            if len(found) == limit:
                break
    return found


def _worth_searching(db: "Database", where: ItemFilter, queue_ids: list[int]) -> list[int]:
    if where.reference is not None:
        first = last = where.reference
    elif where.prefix is not None:
        first, last = where.prefix, where.prefix + chr(0x10FFFF)
    else:
        return queue_ids
    found: list[int] = reading.pinned(
        db.store, lambda link: link.value("search/queues_with_reference", queues=queue_ids, first=first, last=last)
    )
    return found
