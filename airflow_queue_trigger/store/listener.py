"""Sleeping until items may have arrived. `queues.wake()` is the producers' half of the arrangement."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import psycopg

from .link import Link
from .store import Store

_QUICKEST_POLL = 0.01
_SLOWEST_POLL = 0.25


class Listener:
    """Call `arm`, then look at the tables, then `wait`: nothing that commits after the look goes unnoticed.

    Whenever notifications cannot be relied on (a producer's transaction is open, the connection is down, or there is a
    pooler in between), `wait` returns early instead, so that the caller polls.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._link: Link | None = None
        self._can_listen = True
        self._held: set[int] = set()
        self._covered = False
        self._poll = _QUICKEST_POLL

    def arm(self, queue_ids: Collection[int]) -> None:
        """Asks the producers of these queues, and of no others, to notify."""
        self._covered = False
        self.disarm(self._held.difference(queue_ids))
        with self._surviving_disconnection():
            if self._link is None and self._can_listen:
                self._link = self._store.listening_link()
                self._can_listen = self._link is not None
                if self._link:
                    self._link.execute("wake/listen")
            if self._link:
                wanted = [queue_id for queue_id in queue_ids if queue_id not in self._held]
                gates = self._link.all("wake/arm", ids=wanted) if wanted else []
                self._held.update(gate["id"] for gate in gates if gate["holder"] == "us")
                self._covered = all(gate["holder"] != "producer" for gate in gates)

    def disarm(self, queue_ids: Collection[int]) -> None:
        """Spares producers the cost of notifying."""
        held = self._held.intersection(queue_ids)
        if held and self._link:
            self._held -= held
            with self._surviving_disconnection():
                self._link.execute("wake/disarm", ids=list(held))

    def disarm_all(self) -> None:
        if self._held:
            self.disarm(self._held)

    def wait(self, seconds: float) -> set[int]:
        """Returns the queues that were announced, which is only a hint."""
        if self._covered:
            self._poll = _QUICKEST_POLL
        else:
            seconds = min(seconds, self._poll)
            self._poll = min(self._poll * 2, _SLOWEST_POLL)
        if self._link is None:
            time.sleep(max(seconds, 0))
            return set()
        announced: set[int] = set()
        with self._surviving_disconnection():
            conn = self._link.conn
            for notice in conn.notifies(timeout=max(seconds, 0), stop_after=1):
                if notice.pid != conn.info.backend_pid and notice.payload.isdecimal():
                    announced.add(int(notice.payload))
        if announced:
            self._poll = _QUICKEST_POLL
        return announced

    def close(self) -> None:
        self.disarm_all()
        self._forget()

    def _forget(self) -> None:
        if self._link:
            self._link.conn.close()
        self._link, self._held, self._covered = None, set(), False

    @contextmanager
    def _surviving_disconnection(self) -> Iterator[None]:
        try:
            yield
        except psycopg.OperationalError:
            self._forget()
