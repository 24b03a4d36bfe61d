"""How many jobs a backlog calls for."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from .checks import check_choice, check_count
from .errors import InvalidSetting


class Strategy(StrEnum):
    TRACKED = "tracked"
    PENDING = "pending"
    ACTIVE = "active"


@dataclass(frozen=True)
class Rule:
    min_items: int = 1
    max_jobs: int = 1
    items_per_job: int | None = None
    strategy: Strategy | str = Strategy.TRACKED

    def __post_init__(self) -> None:
        check_count(self.min_items, "min_items", 1, 1_000_000)
        check_count(self.max_jobs, "max_jobs", 1, 10_000)
        if self.items_per_job is not None:
            check_count(self.items_per_job, "items_per_job", 1, 1_000_000)
        elif self.max_jobs > 1:
            raise InvalidSetting(
                "With max_jobs above 1, give items_per_job: how many further items call for each further job.",
                "items_per_job",
            )
        object.__setattr__(self, "strategy", check_choice(self.strategy, Strategy, "strategy"))

    def level(self, items: int) -> int:
        if items < self.min_items:
            return 0
        return 1 + (items - self.min_items) // self.items_per_job if self.items_per_job else 1

    @property
    def saturation(self) -> int:
        """More ready items than this change nothing, so counting can stop here."""
        return self.min_items + (self.max_jobs - 1) * (self.items_per_job or 0)


@dataclass(frozen=True)
class Load:
    """Busy and finishing jobs are among the running ones. The last two refer to when the latest job was started."""

    ready: int = 0
    pending: int = 0
    running: int = 0
    busy: int = 0
    finishing: int = 0
    added_since_start: int = 0
    ready_at_start: int = 0


class Arithmetic(NamedTuple):
    """The backlog calls for `level` jobs; `covering` will work on it, and `counted` count against the maximum."""

    backlog: int
    level: int
    covering: int
    counted: int
    shortfall: int
    falling_behind: bool

    @property
    def start(self) -> int:
        return self.shortfall or int(self.falling_behind)


def work_out(rule: Rule, load: Load) -> Arithmetic:
    tracked = rule.strategy == Strategy.TRACKED
    counted = load.pending if rule.strategy == Strategy.PENDING else load.pending + load.running
    backlog = load.ready + load.busy if tracked else load.ready
    covering = counted - load.finishing if tracked else counted
    level = rule.level(backlog)
    shortfall = max(0, min(level - covering, rule.max_jobs - counted))
    falling_behind = (
        shortfall == 0
        and counted < rule.max_jobs
        and load.pending == 0
        and load.running > 0
        and (not tracked or load.busy + load.finishing >= load.running)
        and load.ready >= rule.min_items
        and load.added_since_start >= (rule.items_per_job or 1)
        and load.ready > load.ready_at_start
    )
    return Arithmetic(backlog, level, covering, counted, shortfall, falling_behind)


def jobs_to_start(rule: Rule, load: Load) -> int:
    return work_out(rule, load).start
