"""Whether a trigger starts jobs now, why, and when that will change."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from zoneinfo import ZoneInfo

from .jobs import Job
from .scaling import Arithmetic, Load, work_out
from .triggers import Trigger
from .wording import counted

FIRST_BACKOFF = timedelta(seconds=5)
# Airflow does not announce that a DAG has been unpaused or has appeared.
_DAG_RECHECK = timedelta(seconds=15)


class Reason(StrEnum):
    # Why jobs start.
    BACKLOG = "backlog"
    FALLING_BEHIND = "falling_behind"
    MAX_WAIT = "max_wait"
    PROBE = "probe"
    # Why none does.
    NOTHING_READY = "nothing_ready"
    BELOW_MINIMUM = "below_minimum"
    COVERED = "covered"
    AT_MAXIMUM = "at_maximum"
    SWITCHED_OFF = "switched_off"
    QUEUE_PAUSED = "queue_paused"
    NON_WORKING_TIME = "non_working_time"
    DAG_PAUSED = "dag_paused"
    DAG_MISSING = "dag_missing"
    BACKING_OFF = "backing_off"
    OUTAGE = "outage"


# While one of these holds, another item changes nothing.
HELD_BACK = frozenset(list(Reason)[list(Reason).index(Reason.SWITCHED_OFF) :])


@dataclass(frozen=True, kw_only=True)
class Situation:
    """`working_from` is the first working moment from `now` on. `ready_capped` says that counting stopped early."""

    trigger: Trigger
    now: datetime
    load: Load
    ready_capped: bool = False
    queue_paused: bool = False
    working_from: datetime | None
    dag_problem: Reason | None = None
    backoff_until: datetime | None = None
    outage: bool = False
    waiting_since: datetime | None = None
    next_due: datetime | None = None


@dataclass(frozen=True)
class Verdict:
    """`changes_at` is when the reason ends by itself, if it will."""

    situation: Situation
    arithmetic: Arithmetic
    reason: Reason
    start: int = 0
    changes_at: datetime | None = None

    @property
    def at_maximum(self) -> bool:
        return self.arithmetic.counted + self.start >= self.situation.trigger.settings.max_jobs

    @property
    def wake_at(self) -> datetime | None:
        trigger = self.situation.trigger
        if not trigger.enabled:
            return None
        moments = (self.changes_at, self.situation.next_due, trigger.settings.disable_time(trigger.zone))
        return min((moment for moment in moments if moment is not None), default=None)

    @property
    def sentence(self) -> str:
        return _sentence(self)


@dataclass(frozen=True)
class Decision:
    """A past evaluation. `jobs` has the first few that it started."""

    id: int
    at: datetime
    cause: str
    reason: Reason
    started: int
    load: Load
    jobs: tuple[Job, ...]


def backoff(earlier_backoffs: int, longest: timedelta) -> timedelta:
    return min(FIRST_BACKOFF * (1 << min(earlier_backoffs, 20)), longest)


def decide(situation: Situation) -> Verdict:
    trigger, now = situation.trigger, situation.now
    sums = work_out(trigger.settings.rule, situation.load)

    def hold(reason: Reason, until: datetime | None = None) -> Verdict:
        return Verdict(situation, sums, reason, 0, until)

    if not trigger.enabled:
        return hold(Reason.SWITCHED_OFF)
    if situation.queue_paused:
        return hold(Reason.QUEUE_PAUSED)
    if situation.working_from != now:
        return hold(Reason.NON_WORKING_TIME, situation.working_from)
    wanted = _by_the_rule(situation, sums)
    if not wanted.start:
        return wanted
    if situation.backoff_until is not None and situation.backoff_until > now:
        waiting_out = Reason.OUTAGE if situation.outage else Reason.BACKING_OFF
        return hold(situation.dag_problem or waiting_out, situation.backoff_until)
    if situation.dag_problem:
        return hold(situation.dag_problem, now + _DAG_RECHECK)
    if situation.outage:
        alone = situation.load.pending + situation.load.running == 0
        return Verdict(situation, sums, Reason.PROBE, 1) if alone else hold(Reason.OUTAGE)
    return wanted


def _by_the_rule(situation: Situation, sums: Arithmetic) -> Verdict:
    settings, ready = situation.trigger.settings, situation.load.ready
    if sums.start:
        return Verdict(situation, sums, Reason.BACKLOG if sums.shortfall else Reason.FALLING_BEHIND, sums.start)
    if ready == 0:
        return Verdict(situation, sums, Reason.NOTHING_READY, 0, situation.next_due)
    if ready >= settings.min_items:
        return Verdict(situation, sums, Reason.AT_MAXIMUM if sums.counted >= settings.max_jobs else Reason.COVERED)
    if settings.max_wait is None or situation.waiting_since is None:
        return Verdict(situation, sums, Reason.BELOW_MINIMUM)
    overdue_at = situation.waiting_since + settings.max_wait
    if overdue_at > situation.now:
        return Verdict(situation, sums, Reason.BELOW_MINIMUM, 0, overdue_at)
    if sums.covering or sums.counted >= settings.max_jobs:
        # The job's ending may not be a cause to look again, and these items must not wait for the recheck.
        return Verdict(situation, sums, Reason.COVERED, 0, situation.now + FIRST_BACKOFF)
    return Verdict(situation, sums, Reason.MAX_WAIT, 1)


def _sentence(verdict: Verdict) -> str:
    situation, sums = verdict.situation, verdict.arithmetic
    trigger, settings = situation.trigger, situation.trigger.settings
    ready = counted(situation.load.ready, "or more ready item" if situation.ready_capped else "ready item")
    starting = f"{counted(verdict.start, 'job')} should start"
    at = (
        verdict.changes_at
        and f"{verdict.changes_at.astimezone(ZoneInfo(trigger.zone)):%Y-%m-%d %H:%M:%S} {trigger.zone}"
    )
    why = {
        Reason.BACKLOG: f"{starting}: with {ready} the backlog calls for {sums.level:,}, and {sums.covering:,} cover it",
        Reason.FALLING_BEHIND: f"{starting}: with {ready} the running jobs are falling behind",
        Reason.MAX_WAIT: f"{starting}: an item has waited longer than max_wait",
        Reason.PROBE: f"{starting}, to try one item and see whether the outage is over",
        Reason.NOTHING_READY: "no item is ready; "
        + (f"the next postponed one falls due at {at}" if at else "that changes when items are added"),
        Reason.BELOW_MINIMUM: f"the queue has {ready}, below the minimum of {settings.min_items:,}; one starts when "
        f"{settings.min_items - situation.load.ready:,} more are added" + (f", or at {at} (max_wait)" if at else ""),
        Reason.COVERED: f"the queue has {ready}, which {counted(sums.covering, 'job')} will cover; "
        "another starts if the backlog grows",
        Reason.AT_MAXIMUM: f"the trigger is at its maximum of {counted(settings.max_jobs, 'job')}; "
        "another can start when one ends",
        Reason.SWITCHED_OFF: f"the trigger is switched off ({trigger.disabled_because}); that lasts until it is switched on",
        Reason.QUEUE_PAUSED: "the queue is paused; that lasts until it is resumed",
        Reason.NON_WORKING_TIME: f"it is outside the working time of the calendar {settings.calendar!r}; "
        + (f"work begins at {at}" if at else "the calendar has no more working time"),
        Reason.DAG_PAUSED: f"the DAG {trigger.dag_id!r} is paused; that lasts until it is unpaused",
        Reason.DAG_MISSING: f"the DAG {trigger.dag_id!r} is missing or has an import error; the next try is at {at}",
        Reason.BACKING_OFF: f"the trigger is backing off after a job that failed or took nothing, until {at}",
        Reason.OUTAGE: "application failures look like an outage; one item will be tried "
        + (f"at {at}" if at else "after the running jobs end"),
    }[verdict.reason]
    return f"{why}." if verdict.start else f"No job is starting, because {why}."
