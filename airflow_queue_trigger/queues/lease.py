"""Items in hand, and the lease that holds them."""

import time
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import orjson

from ..model import outcomes
from ..model.checks import check_text
from ..model.errors import AlreadySettled, InvalidItem, LeaseLost
from ..model.intake import MAX_PROGRESS_LENGTH
from ..model.items import PRIORITIES, FailureKind, JsonObject, Status
from ..model.outcomes import Outcome
from ..store.sql import id_array

if TYPE_CHECKING:
    from .queue import Queue

_STATUS_AFTER = {
    b"successful": Status.SUCCESSFUL,
    b"business": Status.FAILED,
    b"application": Status.FAILED,
    b"abandoned": Status.ABANDONED,
    b"postponed": Status.NEW,
    b"released": Status.NEW,
}


class Lease:
    """`held` has the ids that are still unsettled, in the database's order; `settled` has each call's outcome.

    While `keep_trying` says so, calls wait for a database that has gone away, however long that takes.
    """

    __slots__ = ("__weakref__", "held", "keep_trying", "queue", "renew_at", "renew_every", "settled", "token", "worker")

    def __init__(
        self,
        queue: "Queue",
        token: bytes,
        worker: bytes,
        ids: Iterable[int],
        keep_trying: Callable[[], bool] | None = None,
    ) -> None:
        self.queue = queue
        self.token = token
        self.worker = worker
        self.keep_trying = keep_trying
        self.held = dict.fromkeys(ids)
        self.settled: list[tuple[Outcome, str]] = []

    def keep_alive(self, seconds: float) -> None:
        self.renew_every = seconds / 3
        self.renew_at = time.monotonic() + self.renew_every
        self.queue.db.heartbeat.keep(self)

    def forget(self, ids: Iterable[int]) -> None:
        for item_id in ids:
            self.held.pop(item_id, None)
        if not self.held:
            self.queue.db.heartbeat.drop(self.token)

    def settle(self, ids: Sequence[int], outcome: Outcome) -> str:
        """Returns 'settled', 'repeated' (this lease settled them in an earlier call) or 'lost'."""
        arguments = (b"%d" % self.queue.id, self.worker, self.token, id_array(ids).encode(), *outcome)
        verdict: str = self.queue.db.store.repeatable(
            lambda link, again: _own_repeat(link.call("take/settle", arguments)[0][0], again), self.keep_trying
        )
        self.forget(ids)
        if verdict != "repeated":
            self.settled.append((Outcome(outcome.kind), verdict))
        return verdict


def _own_repeat(verdict: str, again: bool) -> str:
    return "settled" if again and verdict == "repeated" else verdict


class TakenItem:
    """An item in progress. Set `analytics` to have it stored with the handler's return value."""

    __slots__ = (
        "_lease",
        "analytics",
        "created_at",
        "data",
        "deadline",
        "id",
        "postpone_until",
        "priority",
        "progress",
        "reference",
        "retry_number",
        "risk_deadline",
        "status",
    )

    def __init__(self, lease: Lease, row: Sequence[Any]) -> None:
        self._lease = lease
        self.id: int = row[0]
        self.data: JsonObject = orjson.loads(row[1])
        self.reference: str | None = row[2]
        self.priority = PRIORITIES[int(row[3])]
        self.deadline: datetime | None = row[4]
        self.risk_deadline: datetime | None = row[5]
        self.postpone_until: datetime | None = row[6]
        self.progress: str | None = row[7]
        self.retry_number: int = row[8]
        self.created_at: datetime = row[9]
        self.status = Status.IN_PROGRESS
        self.analytics: Any = None

    def __repr__(self) -> str:
        return f"<item {self.id} of {self._lease.queue.name!r}>"

    @property
    def token(self) -> str:
        """The proof of holding it, with which `queue.held_item()` gets it back in another process."""
        return self._lease.token.decode()

    def succeed(self, output: Any = None, *, analytics: Any = None) -> None:
        analytics = self.analytics if analytics is None else analytics
        self._settle(outcomes.success(self._lease.queue.intake, output, analytics))

    def fail(
        self,
        reason: str,
        kind: FailureKind | str = FailureKind.BUSINESS,
        *,
        details: str | None = None,
        output: Any = None,
        analytics: Any = None,
    ) -> None:
        """A business failure is final. An application failure is retried, up to the queue's `max_retries`."""
        intake = self._lease.queue.intake
        self._settle(
            outcomes.failure(kind, reason, details)._replace(
                output=intake.value(output, "output"),
                analytics=intake.value(self.analytics if analytics is None else analytics, "analytics"),
            )
        )

    def postpone(self, until: datetime, *, deadline: datetime | None = None) -> None:
        self._settle(outcomes.postponement(until, deadline))

    def release(self) -> None:
        """Puts it back at its place in line, as if it had not been taken."""
        self._settle(outcomes.RELEASED)

    def report(self, progress: str) -> None:
        """Stores a note of how far the work has come, which a retry or a later take can read as `progress`."""
        queue = self._lease.queue
        check_text(progress, "progress", MAX_PROGRESS_LENGTH, InvalidItem)
        if not queue.db.store.repeatable(
            lambda link, _: link.execute(
                "take/report", queue=queue.id, id=self.id, token=self.token, progress=progress
            ),
            self._lease.keep_trying,
        ):
            raise self._not_held()
        self.progress = progress

    def renew(self) -> datetime | None:
        """Renews the lease now, and returns when it will lapse. Only needed when it was taken with `renew=False`."""
        renewed = self._lease.queue.db.store.one("take/renew", tokens=[self.token])
        if renewed is None:
            raise self._not_held()
        expires_at: datetime | None = renewed["expires_at"]
        return expires_at

    def _settle(self, outcome: Outcome) -> None:
        verdict = self._lease.settle([self.id], outcome)
        if verdict == "repeated":
            raise AlreadySettled(f"Item {self.id} has already been settled, and a result cannot be set again.")
        if verdict == "lost":
            raise self._not_held(" This result was refused, and is kept in the item's history.")
        self.status = _STATUS_AFTER[outcome.kind]

    def _not_held(self, more: str = "") -> LeaseLost:
        return LeaseLost(
            f"Item {self.id} is no longer held: it has been settled, or its lease lapsed.{more} "
            "Look at the item before repeating its work."
        )
