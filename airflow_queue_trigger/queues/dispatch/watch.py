"""Noticing which triggers are due. This much needs no Airflow, so the triggerer can do it too."""

import time
from typing import TYPE_CHECKING, NamedTuple

from ...store.listener import Listener
from .evaluation import Evaluated, evaluate

if TYPE_CHECKING:
    from ..database import Database

POLL = 1.0
# After new items have started nothing, the next ones are merged for this long, and their producers need not notify.
_QUIET = 0.1


class Look(NamedTuple):
    due: dict[int, str]
    any_live: bool


class Watch:
    def __init__(self, db: "Database") -> None:
        self._db = db
        self._listener = Listener(db.store)
        self._listening: set[int] = set()
        self._quiet_until: dict[int, float] = {}
        self._wake_at = 0.0

    def close(self) -> None:
        self._listener.close()

    def look(self) -> Look:
        now = time.monotonic()
        self._quiet_until = {queue_id: until for queue_id, until in self._quiet_until.items() if until > now}
        armed = self._listening - self._quiet_until.keys()
        self._listener.arm(armed)
        seen = self._db.store.all("triggers/look")[0]
        self._listening = set(seen["listening"])
        # A queue that was not armed before the look may have had an item since.
        complete = self._listening - self._quiet_until.keys() <= armed
        pause = min(POLL, seen["seconds_to_wake"] or POLL) if complete else 0
        self._wake_at = min([time.monotonic() + pause, *self._quiet_until.values()])
        due = {
            int(queue_id): cause for queue_id, cause in seen["due"].items() if int(queue_id) not in self._quiet_until
        }
        return Look(due, seen["any_live"])

    def evaluate(self, queue_id: int, cause: str) -> Evaluated:
        evaluated = evaluate(self._db.store, queue_id, cause)
        self._wake_at = 0.0
        if cause == "items_added" and evaluated.ask_about is None:
            self._quiet_until[queue_id] = time.monotonic() + _QUIET
        return evaluated

    def wait(self, at_most: float = POLL) -> None:
        self._db.sweeper.sweep()
        self._listener.wait(min(at_most, self._wake_at - time.monotonic()))

    def needs_airflow(self) -> bool:
        """Settles every evaluation that starts nothing, and otherwise sleeps a moment."""
        look = self.look()
        if look.any_live or any(self.evaluate(queue_id, cause).ask_about for queue_id, cause in look.due.items()):
            return True
        self.wait()
        return False
