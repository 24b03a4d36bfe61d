"""What all actions on items share: choosing them, locking them, and saying why one was left alone."""

from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ..model.errors import Conflict, InvalidInput
from ..model.filters import ItemFilter, check_id
from ..model.items import ReviewStatus, Status
from ..model.pages import ActionResult
from ..store.session import Session
from ..store.sql import id_array
from . import reading
from .matching import Matcher

if TYPE_CHECKING:
    from .queue import Queue

Which = ItemFilter | Iterable[int] | int

# Each chunk is a transaction, which holds its new items out of line.
CHUNK = 1000


def chunks(queue: "Queue", which: Which) -> Iterator[tuple[list[int], int]]:
    """Ids that match as each chunk's turn comes, and how many were chosen. No item added meanwhile is among them."""
    if which is None:
        raise InvalidInput("Say which items: their ids, a filter, or ItemFilter() for all.", "which")
    if isinstance(which, ItemFilter):
        matcher = Matcher(queue, which)
        batches: Iterable[list[int]] = matcher.existing()
    else:
        matcher = Matcher(queue, ItemFilter(added_before=queue.db.store.value("session/now")))
        batches = [sorted(ItemFilter(ids=which).ids or ())]
    for ids in batches:
        for start in range(0, len(ids), CHUNK):
            chosen = ids[start : start + CHUNK]
            yield matcher.among(chosen), len(chosen)


class Action:
    """The query "actions/<name>", for items of the given statuses. `rule` says which those are."""

    def __init__(self, queue: "Queue", name: str, statuses: Collection[Status], rule: str, **params: Any) -> None:
        self._queue = queue
        self._name = name
        self._statuses = statuses
        self._rule = rule
        self._params = params

    def on_many(self, which: Which) -> ActionResult:
        # An item that a worker finishes in the last instant must not be acted on as though it were still new.
        asked = which.status if isinstance(which, ItemFilter) else None
        statuses = set(self._statuses).intersection(asked or Status)
        done = total = 0
        for ids, chosen in chunks(self._queue, which):
            with self._queue.db.store.transaction() as session:
                done += len(self.apply(session, self.seize(session, ids, statuses)))
            total += chosen
        return ActionResult(done, total - done)

    def on_one(self, item_id: int) -> int:
        with self._queue.db.store.transaction() as session:
            outcome = self.apply(session, self.seize(session, [check_id(item_id)]))
        if not outcome:
            raise self.refusal(item_id)
        return outcome[0]

    def seize(self, session: Session, ids: Iterable[int], statuses: Collection[Status] | None = None) -> list[int]:
        names = [status.value for status in (self._statuses if statuses is None else statuses)]
        seized: list[int] = session.value("actions/seize", queue=self._queue.id, ids=id_array(ids), statuses=names)
        return seized

    def apply(self, session: Session, seized: list[int], **params: Any) -> list[int]:
        common = {"queue": self._queue.id, "ids": id_array(seized), "actor": self._queue.db.actor}
        return session.value(f"actions/{self._name}", **common | self._params | params) if seized else []

    def refusal(self, item_id: int) -> Exception:
        item = next(reading.summaries(self._queue, [item_id]), None)
        if item is None:
            return reading.missing(self._queue, item_id)
        if item.status not in self._statuses:
            state = f"is {item.status.replace('_', ' ')}"
        elif item.review_status is ReviewStatus.VERIFIED:
            return Conflict(f"Item {item_id} has been verified. Reopen its review first.")
        elif self._name == "review":
            state = "is not verified"
        else:
            return Conflict(f"A worker held item {item_id} just then. Try again.")
        return Conflict(f"Item {item_id} {state}. {self._rule}")
