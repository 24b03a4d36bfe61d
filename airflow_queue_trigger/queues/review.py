"""People's review of failed and abandoned items."""

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING

from ..model.checks import check_count, check_text, name_key
from ..model.errors import InvalidInput
from ..model.filters import END_OF_IDS, ItemFilter
from ..model.items import FailureKind, ItemSummary, ReviewStatus, Status
from ..model.pages import ActionResult, ReviewGroup
from . import reading
from .acting import Action, Which
from .actions import RETRIABLE
from .search import MAX_PAGE_SIZE

if TYPE_CHECKING:
    from .database import Database
    from .queue import Queue

_OPEN = (ReviewStatus.NONE, ReviewStatus.IN_REVIEW)
_LONGEST_REVIEWER = 256
# Grouping reads about this many items, shared between the queues.
_GROUPING_BUDGET = 15_000
_LEAST_SHARE = 100


def _checked_reviewer(reviewer: str) -> str:
    if name := check_text(reviewer, "reviewer", _LONGEST_REVIEWER, InvalidInput).strip():
        return name
    raise InvalidInput("The reviewer's name is blank. Give a name, or None for nobody.", "reviewer")


def name_keys(queues: Iterable[str] | None) -> list[str] | None:
    return None if queues is None else [name_key(name) for name in ([queues] if isinstance(queues, str) else queues)]


class Review:
    """Given one id, a step raises Conflict where it does not apply. Given several or a filter, it skips such items."""

    def __init__(self, queue: "Queue") -> None:
        self._queue = queue

    def assign(self, which: Which, reviewer: str | None) -> ActionResult:
        """Puts the items in review with that person. None takes them out again."""
        if reviewer is None:
            return self._step(which, "unassigned", _OPEN, ReviewStatus.NONE, None)
        return self._step(which, "assigned", _OPEN, ReviewStatus.IN_REVIEW, _checked_reviewer(reviewer))

    def start(self, which: Which) -> ActionResult:
        """Puts the items in review. Those with no reviewer become yours."""
        return self._step(which, "in_review", _OPEN, ReviewStatus.IN_REVIEW, self._queue.db.actor)

    def verify(self, which: Which) -> ActionResult:
        """Says that nothing more is to be done, after which the items cannot be retried."""
        sources = (*_OPEN, ReviewStatus.VERIFIED)
        return self._step(which, "verified", sources, ReviewStatus.VERIFIED, self._queue.db.actor)

    def reopen(self, which: Which) -> ActionResult:
        return self._step(which, "reopened", (ReviewStatus.VERIFIED,), ReviewStatus.IN_REVIEW, self._queue.db.actor)

    def retry(self, which: Which) -> ActionResult:
        if not isinstance(which, int):
            return self._queue.actions.retry_many(which)
        self._queue.actions.retry(which)
        return ActionResult(done=1)

    def _step(
        self, which: Which, step: str, sources: Iterable[ReviewStatus], target: ReviewStatus, reviewer: str | None
    ) -> ActionResult:
        action = Action(
            self._queue,
            "review",
            RETRIABLE,
            "Only failed and abandoned items are reviewed, and only verified ones are reopened.",
            step=step,
            sources=[source.value for source in sources],
            target=target.value,
            reviewer=reviewer,
        )
        if not isinstance(which, int):
            return action.on_many(which)
        action.on_one(which)
        return ActionResult(done=1)


class Reviews:
    """The items in review with one person, or with anyone, in all queues or the named ones."""

    def __init__(self, db: "Database") -> None:
        self._db = db

    def requests(
        self, reviewer: str | None = None, queues: Iterable[str] | None = None, offset: int = 0, limit: int = 100
    ) -> list[ItemSummary]:
        """By queue, and then oldest first."""
        check_count(offset, "offset", 0, END_OF_IDS - MAX_PAGE_SIZE)
        check_count(limit, "limit", 1, MAX_PAGE_SIZE)
        params = {
            "queues": self._queue_ids(queues, in_review=True),
            "reviewer": reviewer and _checked_reviewer(reviewer),
        }
        rows = self._db.store.all("review/requests", offset=offset, limit=limit, **params)
        by_id = {queue.id: queue for queue in self._db.queues()} if rows else {}
        return [
            item
            for queue_id, group in groupby(rows, lambda row: row["queue_id"])
            if queue_id in by_id
            for item in reading.summaries(by_id[queue_id], [row["item_id"] for row in group])
        ]

    def groups(
        self,
        reviewer: str | None = None,
        queues: Iterable[str] | None = None,
        unassigned: bool = False,
        limit: int = 200,
    ) -> list[ReviewGroup]:
        """By failure reason, the largest first. With `unassigned`, the failures that nobody has picked up instead."""
        check_count(limit, "limit", 1, MAX_PAGE_SIZE)
        reviewer = None if unassigned or reviewer is None else _checked_reviewer(reviewer)
        ids = self._queue_ids(queues, in_review=not unassigned)
        share = max(_LEAST_SHARE, _GROUPING_BUDGET // max(1, len(ids)))
        name = "review/unassigned_groups" if unassigned else "review/open_groups"
        rows = reading.pinned(
            self._db.store, lambda link: link.all(name, queues=ids, reviewer=reviewer, share=share, limit=limit)
        )
        scope = ItemFilter(reviewer=reviewer, review_status=ReviewStatus.NONE if unassigned else ReviewStatus.IN_REVIEW)
        groups = []
        for row in rows:
            kind = row["failure_kind"] and FailureKind(row["failure_kind"])
            ending = {"status": Status(row["status"]), "failure_kind": kind, "reason": row["reason"]}
            groups.append(ReviewGroup(**row | ending, where=scope.changed(**ending)))
        return groups

    def _queue_ids(self, queues: Iterable[str] | None, *, in_review: bool) -> list[int]:
        ids: list[int] = self._db.store.value("review/queue_ids", keys=name_keys(queues), in_review=in_review)
        return ids
