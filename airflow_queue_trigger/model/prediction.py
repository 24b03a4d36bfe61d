"""Whether waiting items will meet their deadlines, and how many workers that takes.

Every item is taken to need the average handling time. A free worker takes the first ready item in queue order,
starts one only in working time, and finishes what it has started. Times are whole microseconds from now.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from heapq import heappop, heappush
from itertools import accumulate
from typing import NamedTuple

NEVER = 2**62
ALWAYS = ((0, NEVER),)


class SlaState(StrEnum):
    IN_SLA = "in_sla"
    AT_RISK = "at_risk"
    LATE = "late"
    OVER_CAPACITY = "over_capacity"
    NO_HISTORY = "no_history"

    @property
    def label(self) -> str:
        return "In SLA" if self is SlaState.IN_SLA else self.replace("_", " ").capitalize()


class Waiting(NamedTuple):
    """`size` waiting items that are alike. Tuples sort in queue order.

    Items that the prediction does not cover have the deadline NEVER: they only keep workers busy.
    """

    rank: int
    deadline: int
    risk_deadline: int = NEVER
    ready_at: int = 0
    size: int = 1


class Taken(NamedTuple):
    """An item in progress."""

    started_at: int
    deadline: int = NEVER
    risk_deadline: int = NEVER


@dataclass(frozen=True, slots=True)
class Forecast:
    """`in_sla`, `at_risk` and `late` are None with no history.

    A number of workers is None where no number would do. `misses` says how many of each group will be late; they
    are its last items.
    """

    state: SlaState
    due: int
    in_sla: int | None = None
    at_risk: int | None = None
    late: int | None = None
    workers_needed: int | None = None
    workers_needed_for_risk: int | None = None
    misses: dict[Waiting, int] = field(default_factory=dict, repr=False)


def predict(
    waiting: Sequence[Waiting],
    taken: Sequence[Taken] = (),
    *,
    handling_time: int | None,
    workers: int,
    periods: Sequence[tuple[int, int]] = ALWAYS,
) -> Forecast:
    """What `workers` workers will achieve. `periods` is the working time from now to the last deadline, in order."""
    deadlines = [(group.deadline, group.size) for group in waiting] + [(item.deadline, 1) for item in taken]
    due = sum(size for deadline, size in deadlines if deadline < NEVER)
    if not due:
        return Forecast(SlaState.IN_SLA, 0, 0, 0, 0, 0, 0)
    overdue = min(deadlines)[0] < 0
    if handling_time is None:
        return Forecast(SlaState.OVER_CAPACITY if overdue else SlaState.NO_HISTORY, due)

    schedule = _Schedule(waiting, taken, max(handling_time, 1), periods)
    at_risk, late, misses = schedule.outcome(workers)
    needed = schedule.fewest_workers(for_risk=False)
    if needed is None:
        state, needed_for_risk = SlaState.OVER_CAPACITY, None
    else:
        state = SlaState.LATE if late else SlaState.AT_RISK if at_risk else SlaState.IN_SLA
        needed_for_risk = schedule.fewest_workers(for_risk=True)
    return Forecast(state, due, due - at_risk - late, at_risk, late, needed, needed_for_risk, misses)


# A group's index, and the numbers of the first of its items to start in a row and of the one after the last.
_Run = tuple[int, int, int]


class _Schedule:
    def __init__(
        self, waiting: Sequence[Waiting], taken: Sequence[Taken], handling: int, periods: Sequence[tuple[int, int]]
    ) -> None:
        self.groups = sorted(waiting)
        self.taken = sorted(taken)
        self.handling = handling
        self.periods = periods
        self.taken_ends = [max(0, item.started_at + handling) for item in self.taken]
        self.sizes = [group.size for group in self.groups]
        self.ready = [index for index, group in enumerate(self.groups) if group.ready_at <= 0]
        self.postponed = sorted((g.ready_at, index) for index, g in enumerate(self.groups) if g.ready_at > 0)

    def outcome(self, workers: int) -> tuple[int, int, dict[Waiting, int]]:
        """How many items end at risk and late, and the groups of the late ones."""
        in_time = [0] * len(self.groups)
        at_risk = late = 0
        for item, end in zip(self.taken, self.taken_ends, strict=True):
            if item.deadline < NEVER:
                late += end > item.deadline
                at_risk += item.risk_deadline < end <= item.deadline
        end_of, runs = self._play(workers)
        for index, first, stop in runs:
            _, deadline, risk_deadline, _, _ = self.groups[index]
            last_end = end_of(stop - 1)
            met = stop - first if last_end <= deadline else bisect_right(range(first, stop), deadline, key=end_of)
            in_time[index] += met
            if met and last_end > risk_deadline and deadline < NEVER:
                at_risk += met - bisect_right(range(first, first + met), risk_deadline, key=end_of)
        misses: dict[Waiting, int] = {}
        for group, met in zip(self.groups, in_time, strict=True):
            if met < group.size and group.deadline < NEVER:
                misses[group] = misses.get(group, 0) + group.size - met
        return at_risk, late + sum(misses.values()), misses

    def fewest_workers(self, *, for_risk: bool) -> int | None:
        def limit(item: Waiting | Taken) -> int:
            return min(item.deadline, item.risk_deadline) if for_risk and item.deadline < NEVER else item.deadline

        limits = [limit(group) for group in self.groups]
        if any(end > limit(item) for item, end in zip(self.taken, self.taken_ends, strict=True)):
            return None
        if not all(self._can_end_by(limits[index], ready_at) for ready_at, index in self.postponed):
            return None
        too_few = self._surely_too_few(limits)
        if too_few is None:
            return None
        covered = sum(size for size, moment in zip(self.sizes, limits, strict=True) if moment < NEVER)

        def suffices(workers: int) -> bool:
            left = covered
            end_of, runs = self._play(workers)
            for index, first, stop in runs:
                if limits[index] < NEVER:
                    if end_of(stop - 1) > limits[index]:
                        return False
                    left -= stop - first
            return not left

        # The answer is usually just above the bound, and at most a worker for each item.
        step = 1
        while not suffices(too_few + step):
            too_few += step
            step *= 2
        return too_few + 1 + bisect_left(range(too_few + 1, too_few + step), True, key=suffices)

    def _can_end_by(self, limit: int, ready_at: int) -> bool:
        """Whether an item would be in time with a worker to itself."""
        starts = (max(opens, ready_at) for opens, closes in self.periods if closes > ready_at)
        return limit == NEVER or next(starts, NEVER) + self.handling <= limit

    def _surely_too_few(self, limits: list[int]) -> int | None:
        """A number of workers that cannot reach some ready item in time. None if no number can."""
        handling = self.handling
        openings = [opens for opens, _ in self.periods]
        turns_by_period = [0, *accumulate(-((opens - closes) // handling) for opens, closes in self.periods)]
        too_few = ready = postponed = postponed_limit = 0
        for group, limit in zip(self.groups, limits, strict=True):
            if group.ready_at <= 0:
                ready += group.size
            if limit == NEVER:
                continue
            last_start = limit - handling
            period = bisect_right(openings, last_start)
            if group.ready_at > 0:
                postponed += group.size
                postponed_limit = max(postponed_limit, limit)
            elif not period:
                return None
            else:
                # Postponed items ahead of it must start first only if they are needed no later.
                position = ready + postponed if postponed_limit <= limit else ready
                turns = turns_by_period[period - 1] + (last_start - openings[period - 1]) // handling + 1
                too_few = max(too_few, (position - 1) // min(turns, turns_by_period[period]))
        return too_few

    def _play(self, workers: int) -> tuple[Callable[[int], int], Iterator[_Run]]:
        """Items are numbered as they start. The function gives the end of those in the run last yielded.

        All items take equally long, so workers come free in rotation, and the start of the nth item is arithmetic
        for as long as no worker has had to wait. That makes the cost one step for a group, not one for an item.
        """
        handling = self.handling
        free_at = [0] * (workers - len(self.taken_ends)) + self.taken_ends[:workers]

        def end_of(number: int) -> int:
            return free_at[number % workers] + (number // workers + 1) * handling

        def runs() -> Iterator[_Run]:
            left, ready, postponed = self.sizes.copy(), self.ready.copy(), self.postponed[::-1]
            number = 0
            for now, closes in self.periods:
                while ready or postponed:
                    free = end_of(number) - handling
                    now = max(now, free) if ready else max(now, free, postponed[-1][0])
                    if now >= closes:
                        break
                    while postponed and postponed[-1][0] <= now:
                        heappush(ready, postponed.pop()[1])
                    index = ready[0]
                    size = left[index]
                    if free < now:
                        free_at[number % workers] += now - free
                        size = 1
                    else:
                        change = min(closes, postponed[-1][0]) if postponed else closes
                        if end_of(number + size - 1) >= change + handling:
                            size = bisect_left(range(number, number + size), change + handling, key=end_of)
                    yield index, number, number + size
                    number += size
                    left[index] -= size
                    if not left[index]:
                        heappop(ready)

        return end_of, runs() if workers else iter(())
