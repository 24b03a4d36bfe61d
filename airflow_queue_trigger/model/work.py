"""How a worker is to work."""

from datetime import timedelta
from typing import NamedTuple

from .checks import check_count, check_duration

MAX_BATCH = 10_000


class Plan(NamedTuple):
    """`batch_size` is None for a handler of single items."""

    batch_size: int | None
    idle_timeout: timedelta | float | None
    concurrency: int
    max_items: int | None
    outage_after: int | None

    def checked(self) -> "Plan":
        check_count(self.concurrency, "concurrency", 1, 500)
        for name, most in (("batch_size", MAX_BATCH), ("max_items", 2**62), ("outage_after", 2**31 - 1)):
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name, 1, most)
        self.idle_seconds()
        return self

    def idle_seconds(self) -> float:
        idle = self.idle_timeout or 0
        if isinstance(idle, int | float) and idle >= 0:
            return idle
        return check_duration(idle, "idle_timeout").total_seconds()
