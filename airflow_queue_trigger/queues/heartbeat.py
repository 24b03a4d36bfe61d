"""Keeps the leases of a live process alive."""

import logging
import threading
import time
import weakref
from typing import TYPE_CHECKING

from ..model.errors import QueueError
from ..store.store import Store
from .sweeper import Sweeper

if TYPE_CHECKING:
    from .lease import Lease

log = logging.getLogger(__name__)

_TICK = 0.2


class Heartbeat:
    """One thread for all leases. A lease whose items the program has let go of is left to lapse."""

    def __init__(self, store: Store, sweeper: Sweeper) -> None:
        self._store = store
        self._sweeper = sweeper
        self._leases: dict[bytes, weakref.ref[Lease]] = {}
        self._stopped = threading.Event()
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None

    def keep(self, lease: "Lease") -> None:
        self._leases[lease.token] = weakref.ref(lease)
        # A forked child inherits the thread object, but no running thread.
        if self._thread is None or not self._thread.is_alive():
            self._start(lease)

    def drop(self, token: bytes) -> None:
        self._leases.pop(token, None)

    def stop(self) -> None:
        self._stopped.set()

    def _start(self, first: "Lease") -> None:
        with self._starting:
            if self._thread is None or not self._thread.is_alive():
                if self._thread is not None:
                    self._leases = {first.token: weakref.ref(first)}
                self._thread = threading.Thread(target=self._run, name="queues-heartbeat", daemon=True)
                self._thread.start()

    def _run(self) -> None:
        while not self._stopped.wait(_TICK):
            try:
                if self._leases:
                    self._renew_due()
                    self._sweeper.sweep()
            except QueueError as error:
                if not self._stopped.is_set():
                    log.warning("Could not renew leases, and will keep trying: %s", error)

    def _renew_due(self) -> None:
        now = time.monotonic()
        due = []
        for token, reference in self._leases.copy().items():
            if (lease := reference()) is None:
                self.drop(token)
            elif lease.renew_at <= now:
                due.append(lease)
        if due:
            self._store.execute("take/renew", tokens=[lease.token.decode() for lease in due])
            for lease in due:
                lease.renew_at = now + lease.renew_every
