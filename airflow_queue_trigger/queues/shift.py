"""What the lanes of one worker share: their tally, their allowance and the word to stop."""

import logging
import threading
import time
import traceback
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..model.outcomes import Outcome

if TYPE_CHECKING:
    from .queue import Queue

log = logging.getLogger("airflow_queue_trigger.worker")

_LOG_EVERY = 10.0
# However many handlers run at once, their results need only a few connections.
_CONNECTIONS = 4
_FIELD_OF = {
    b"successful": "successful",
    b"business": "business_failures",
    b"application": "application_failures",
    b"abandoned": "abandoned",
    b"postponed": "postponed",
}


@dataclass
class WorkSummary:
    """`refused` results came after their lease was lost. `stopped_because` is None if nothing was left to take."""

    successful: int = 0
    business_failures: int = 0
    application_failures: int = 0
    postponed: int = 0
    abandoned: int = 0
    refused: int = 0
    stopped_because: str | None = None

    def __str__(self) -> str:
        counts = {name: count for name, count in vars(self).items() if isinstance(count, int) and count}
        return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items()) or "no items"


class Shift:
    def __init__(
        self, queue: "Queue", stop: threading.Event | None, max_items: int | None, outage_after: int | None
    ) -> None:
        self.queue = queue
        self.summary = WorkSummary()
        self.connections = threading.Semaphore(_CONNECTIONS)
        self._stop = stop
        self._allowance = max_items
        self._outage_after = outage_after
        self._failures_in_a_row = 0
        self._exceptions: set[type] = set()
        self._lock = threading.Lock()
        self._began = time.monotonic()
        self._log_at = self._began + _LOG_EVERY

    def halt(self, reason: str) -> None:
        self.summary.stopped_because = self.summary.stopped_because or reason

    def going_on(self) -> bool:
        if self._stop is not None and self._stop.is_set():
            self.halt("told_to_stop")
        return self.summary.stopped_because is None

    def reserve(self, wanted: int) -> int:
        """How many items a lane may take now. A negative number gives back what it did not get."""
        if self._allowance is None:
            return wanted
        with self._lock:
            granted = min(wanted, self._allowance)
            self._allowance -= granted
            return granted

    def foresee(self, outcome: Outcome, items: int) -> None:
        """Called before the result is sent, so that the failure that makes an outage takes no further item."""
        if self._outage_after is not None:
            with self._lock:
                if outcome.suggests_outage:
                    self._failures_in_a_row += items
                elif outcome.kind in (b"successful", b"business"):
                    self._failures_in_a_row = 0
                if self._failures_in_a_row >= self._outage_after:
                    self.halt("outage")

    def count(self, outcome: Outcome, verdict: str | None, items: int) -> None:
        field = "refused" if verdict == "lost" else _FIELD_OF.get(outcome.kind)
        with self._lock:
            if field:
                setattr(self.summary, field, getattr(self.summary, field) + items)
            if time.monotonic() > self._log_at:
                self._log_at = time.monotonic() + _LOG_EVERY
                log.info("%s so far: %s", self.queue.name, self.summary)

    def note_exception(self, error: Exception, outcome: Outcome) -> None:
        """Logs each kind once, and without its message, which may quote the payload. The item keeps it all."""
        if outcome.suggests_outage and type(error) not in self._exceptions:
            self._exceptions.add(type(error))
            frame = traceback.extract_tb(error.__traceback__)[-1]
            log.warning(
                "%s: the handler raised %s at %s:%s. Its items have the details.",
                *(self.queue.name, type(error).__name__, frame.filename, frame.lineno),
            )

    def log_summary(self) -> None:
        ending = f" ({reason.replace('_', ' ')})" if (reason := self.summary.stopped_because) else ""
        log.info("%s: %s in %.1f s%s", self.queue.name, self.summary, time.monotonic() - self._began, ending)
