"""Which of two dispatchers is on duty.

Airflow takes five minutes to notice that a task's machine is lost, so a second dispatcher stands by. This only saves a
worker slot: dispatching stays correct while both believe that they are on duty.
"""

import time

from ...store.store import Store

RENEW_EVERY = 2.0


class Duty:
    """`serving` is for one that has a worker slot, and so comes before one that would first have to wait for a slot."""

    def __init__(self, store: Store, name: str, *, serving: bool) -> None:
        self._store = store
        self._claim = {"name": name, "serving": serving}
        self._held_until = 0.0

    def held(self) -> bool:
        """Renews it, or takes it over from a dispatcher that has gone silent."""
        now = time.monotonic()
        if now >= self._held_until and self._store.execute("jobs/claim_duty", **self._claim):
            self._held_until = now + RENEW_EVERY
        return now < self._held_until
