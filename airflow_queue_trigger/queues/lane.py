"""The worker's loop: take, call the handler, and send its result along with the next take."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..model import outcomes
from ..model.errors import QueueError
from ..model.outcomes import Outcome
from ..store.listener import Listener
from .lease import Lease, TakenItem
from .shift import Shift
from .taking import Taken, Taker

_LONGEST_SLEEP = 1.0


class Lane:
    def __init__(
        self,
        shift: Shift,
        handler: Callable[[Any], Any],
        batch_size: int | None,
        idle_seconds: float,
        job_id: int | None,
    ) -> None:
        self._shift = shift
        self._queue = shift.queue
        self._handler = handler
        self._batch_size = batch_size
        self._idle_seconds = idle_seconds
        self._taker = Taker(shift.queue, job_id=job_id, keep_trying=shift.going_on)
        self._listener = Listener(shift.queue.db.store)
        # At most one of these is set: the items with the handler, or its result on the way to the database.
        self._handling: Lease | None = None
        self._result: tuple[Lease, Outcome] | None = None

    def run(self) -> None:
        try:
            self._loop()
        except BaseException as interruption:
            with suppress(QueueError):
                self._wind_up(interruption)
            raise
        finally:
            self._listener.close()

    def _loop(self) -> None:
        shift = self._shift
        while shift.going_on() and (wanted := shift.reserve(self._batch_size or 1)):
            lease, items, note, _ = self._take(wanted)
            if lease is None and note in ("empty", "paused"):
                lease, items, note, _ = self._wait(wanted)
            else:
                self._listener.disarm_all()
            shift.reserve(len(items) - wanted)
            if lease is None:
                if note not in ("empty", "paused"):
                    shift.halt(str(note))
                return
            if not shift.going_on():
                lease.settle(list(lease.held), outcomes.RELEASED)
                return
            self._handle(lease, items)
        self._send_result()

    def _take(self, wanted: int) -> Taken:
        result = self._result
        settled = len(result[0].held) if result else 0
        with self._shift.connections:
            taken = self._taker.take(wanted, result)
        if result:
            self._result = None
            self._shift.count(result[1], taken.verdict, settled)
        return taken

    def _wait(self, wanted: int) -> Taken:
        """Called when a take found nothing."""
        queue = self._queue
        give_up_at = time.monotonic() + self._idle_seconds
        taken = Taken(None, [], "empty", None)
        if queue.db.sweeper.settle_suspects(queue.id):
            taken = self._take(wanted)
        while taken.note in ("empty", "paused") and self._shift.going_on() and time.monotonic() < give_up_at:
            self._listener.arm([queue.id])
            taken = self._take(wanted)
            if taken.note in ("empty", "paused"):
                self._sleep(give_up_at, taken.note == "paused")
                taken = self._take(wanted)
        return taken

    def _sleep(self, give_up_at: float, paused: bool) -> None:
        queue = self._queue
        now = time.monotonic()
        wake_at = min(give_up_at, now + _LONGEST_SLEEP)
        with suppress(QueueError):
            queue.db.sweeper.sweep()
            if not paused and (due := queue.db.store.one("queues/next_due", queue=queue.id)):
                wake_at = min(wake_at, now + max(due["seconds"], 0.005))
        # Other queues' announcements are no reason to look.
        while (heard := self._listener.wait(wake_at - time.monotonic())) and queue.id not in heard:
            continue

    def _handle(self, lease: Lease, items: list[TakenItem]) -> None:
        intake = self._queue.intake
        given, before = len(items), len(lease.settled)
        self._handling = lease
        try:
            returned = self._handler(items if self._batch_size else items[0])
        except Exception as error:
            outcome = outcomes.of_exception(error) if len(lease.held) == given else outcomes.leftovers(error)
            self._shift.note_exception(error, outcome)
        else:
            if len(lease.held) == given:
                outcome = outcomes.of_return(intake, returned, None if self._batch_size else items[0].analytics)
            else:
                outcome = outcomes.leftovers(None)
        if len(lease.held) < given:
            for own, verdict in lease.settled[before:]:
                self._shift.foresee(own, 1)
                self._shift.count(own, verdict, 1)
        if lease.held:
            self._shift.foresee(outcome, len(lease.held))
            self._result = (lease, outcome)
        self._handling = None

    def _send_result(self) -> None:
        if self._result:
            lease, outcome = self._result
            ids = list(lease.held)
            if ids:
                self._shift.count(outcome, lease.settle(ids, outcome), len(ids))
            self._result = None

    def abandon_if_handling(self, interruption: BaseException) -> None:
        """Nobody can say how far an interrupted handler got."""
        if (lease := self._handling) and (ids := list(lease.held)):
            outcome = outcomes.abandonment(f"The handler was interrupted by {type(interruption).__name__}.")
            self._shift.count(outcome, lease.settle(ids, outcome), len(ids))

    def _wind_up(self, interruption: BaseException) -> None:
        self._shift.halt("interrupted")
        if self._handling and not self._result:
            self.abandon_if_handling(interruption)
            return
        self._send_result()
        if self._taker.token:
            # The interrupted call may have taken items that no handler has seen.
            self._queue.db.store.execute("take/release_token", token=self._taker.token.decode())
