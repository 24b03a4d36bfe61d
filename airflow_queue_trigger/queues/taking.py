"""Taking items, alone or together with the result of the last ones."""

import os
import socket
import time
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from ..model import outcomes
from ..model.errors import InvalidItem, QueueNotFound
from ..model.items import FailureKind
from ..model.outcomes import Outcome
from ..store.link import Link
from ..store.sql import id_array
from ..store.tokens import new_token
from .lease import Lease, TakenItem

if TYPE_CHECKING:
    from .queue import Queue

# As a lease length: for as long as the job lasts.
WHOLE_RUN = timedelta(0)

# One slow scan may be a busy machine. Several in a row are dead rows.
_SLOW_SCANS_TO_SKIP_HEAD = 5
_LONGEST_SKIP = 0.5


class Taken(NamedTuple):
    """`note` says why there are no items; `verdict` is what became of the result that was sent along."""

    lease: Lease | None
    items: list[TakenItem]
    note: str | None
    verdict: str | None


class Target(NamedTuple):
    """Narrows a take. The fields are the last arguments of queues.take()."""

    reference: bytes | None = None
    prefix: bytes = b"f"
    only: bytes | None = None


ANY_ITEM = Target()
NO_ITEM = Target(only=b"0")


def worker_name(queue: "Queue") -> str:
    task = queue.db.task
    process = f"{socket.gethostname()}:{os.getpid()}"
    return f"{task.task} on {process}" if task and task.task else process


class Taker:
    """For one thread at a time."""

    def __init__(
        self,
        queue: "Queue",
        *,
        job_id: int | None = None,
        worker: str | None = None,
        lease: timedelta | None = None,
        renew: bool = True,
        keep_trying: Callable[[], bool] | None = None,
    ) -> None:
        self._queue = queue
        self._queue_id = b"%d" % queue.id
        self._worker = (worker or worker_name(queue)).encode()
        self._job = None if job_id is None else b"%d" % job_id
        self._length = lease
        self._length_text = None if lease is None else b"%.6f seconds" % lease.total_seconds()
        self._renew = renew and lease != WHOLE_RUN
        self._keep_trying = keep_trying
        self._slow_scans = 0
        self._skip_head_until = 0.0
        self._last_id = 0
        # Known before the call, so that what an interrupted call took can be given back.
        self.token = b""

    def take(
        self,
        limit: int,
        settling: tuple[Lease, Outcome] | None = None,
        target: Target = ANY_ITEM,
        token: bytes | None = None,
    ) -> Taken:
        """With `token`, a repeated call returns what the first one took, while that is still held."""
        taken = self._take_once(limit, settling, target, token)
        verdict = taken.verdict
        # Everything taken was unfit data from SQL, and has been failed.
        while taken.lease is not None and not taken.items:
            taken = self._take_once(limit, None, target, token)._replace(verdict=verdict)
        return taken

    def take_added(self, link: Link, item_id: int, token: bytes) -> Taken:
        """Takes an item in the transaction that added it."""
        return self._take_once(1, None, Target(only=b"%d" % item_id), token, link)

    def _take_once(
        self,
        limit: int,
        settling: tuple[Lease, Outcome] | None,
        target: Target,
        given_token: bytes | None,
        transaction: Link | None = None,
    ) -> Taken:
        queue = self._queue
        self.token = token = given_token or new_token()
        began = time.monotonic()
        after = b"%d" % self._last_id if began < self._skip_head_until else None
        rest: tuple[bytes | None, ...] = target
        if settling:
            rest = (settling[0].token, id_array(settling[0].held).encode(), *settling[1])

        def call(link: Link, again: bool) -> list[tuple[Any, ...]]:
            repeat = b"t" if again or given_token else b"f"
            return link.call(
                "take/settle_and_take" if settling else "take/take",
                (
                    self._queue_id,
                    token,
                    self._worker,
                    self._job,
                    b"%d" % limit,
                    self._length_text,
                    repeat,
                    after,
                    *rest,
                ),
            )

        rows = call(transaction, False) if transaction else queue.db.store.repeatable(call, self._keep_trying)
        if settling:
            settling[0].forget(list(settling[0].held))
        verdict, note, version, first_id = rows[0][:4]
        if note == "missing":
            raise QueueNotFound.named(queue.name)
        if first_id is None:
            return Taken(None, [], note, verdict)

        lease = Lease(queue, token, self._worker, [row[3] for row in rows], self._keep_trying)
        if version != queue.version:
            queue.refresh()
        if self._renew:
            lease.keep_alive((self._length or queue.settings.lease).total_seconds())
        if target is ANY_ITEM:
            self._last_id = rows[-1][3]
            if after is None:
                self._note_scan(note == "slow", began)
        items = [TakenItem(lease, row[3:]) for row in rows if row[13] is None or self._fits(lease, row)]
        return Taken(lease, items, None, verdict)

    def _note_scan(self, slow: bool, began: float) -> None:
        """While dead rows lie at the head of the line, it is scanned only a tenth of the time."""
        self._slow_scans = self._slow_scans + 1 if slow else 0
        if self._slow_scans >= _SLOW_SCANS_TO_SKIP_HEAD:
            now = time.monotonic()
            self._skip_head_until = now + min(9 * (now - began), _LONGEST_SKIP)
            self._queue.db.sweeper.vacuum_soon()

    def _fits(self, lease: Lease, row: tuple[Any, ...]) -> bool:
        try:
            self._queue.stored_schema(row[13]).check(orjson.loads(row[4]))
        except InvalidItem as error:
            lease.settle([row[3]], outcomes.failure(FailureKind.BUSINESS, error))
            return False
        return True
