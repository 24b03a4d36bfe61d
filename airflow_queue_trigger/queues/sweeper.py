"""Upkeep that any client does in passing, so that plain Python needs no daemon."""

import logging
import threading
import time

from ..model.errors import NotPermitted, QueueError
from ..store.store import Store

log = logging.getLogger(__name__)

_SWEEP_EVERY = 1.0
# Live workers were probably cut off by the same outage, and need time to come back and renew.
_GRACE_AFTER_OUTAGE = 10.0
_LONGEST_VERDICT = 5.0


class Sweeper:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._next_sweep = 0.0
        self._next_vacuum = 0.0
        self._suspects: list[int] = []

    def sweep(self) -> None:
        """Abandons lapsed leases and folds the tallies, at most once a second."""
        now = time.monotonic()
        if now < self._next_sweep:
            return
        self._next_sweep = now + _SWEEP_EVERY
        try:
            self._store.execute("sweep/fold")
            recovering = time.monotonic() < self._store.disconnected_at + _GRACE_AFTER_OUTAGE
            self._suspects = [] if recovering else self._store.value("sweep/leases")
        except NotPermitted:
            # A role that may only read leaves the upkeep to others.
            self._next_sweep = float("inf")

    def settle_suspects(self, queue_id: int) -> bool:
        """Waits the few seconds until the queue's lapsed leases are renewed or abandoned. Returns whether it had any."""
        self.sweep()
        if queue_id not in self._suspects:
            return False
        give_up_at = time.monotonic() + _LONGEST_VERDICT
        while queue_id in self._suspects and time.monotonic() < give_up_at:
            time.sleep(0.1)
            self.sweep()
        return True

    def vacuum_soon(self) -> None:
        """Autovacuum comes once a minute, and by then a busy queue has many dead rows at its head."""
        if time.monotonic() >= self._next_vacuum:
            self._next_vacuum = float("inf")
            threading.Thread(target=self._vacuum, name="queues-vacuum", daemon=True).start()

    def _vacuum(self) -> None:
        began = time.monotonic()
        try:
            self._store.execute("sweep/vacuum")
        except QueueError as error:
            log.debug("Could not vacuum: %s", error)
        self._next_vacuum = time.monotonic() + max(2.0, 30 * (time.monotonic() - began))
