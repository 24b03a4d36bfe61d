"""Figures from roll-ups and bounded reads, whose cost does not grow with the number of items."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from ..model.checks import check_duration, check_moment
from ..model.errors import InvalidInput
from ..model.items import Status
from ..model.stats import MINUTES_KEPT, Point, QueueStats
from ..store.link import Link
from ..store.session import Row
from ..store.sql import id_array
from .queue import Queue, counts_from
from .reading import pinned
from .review import name_keys

if TYPE_CHECKING:
    from .database import Database

_HANDLED = ["successful", "failed", "abandoned", "retried"]
_ENDINGS = [*_HANDLED, "deleted"]
_COUNT_CAP = 500

_MINUTE, _HOUR = timedelta(minutes=1), timedelta(hours=1)
_STEPS = [n * _MINUTE for n in (1, 5, 15)] + [n * _HOUR for n in (1, 6, 24, 7 * 24, 30 * 24, 365 * 24)]
_USUAL_POINTS = 150
_MOST_POINTS = 5000


class Stats:
    def __init__(self, db: "Database") -> None:
        self._db = db

    def overview(self, queues: Iterable[str] | None = None) -> list[QueueStats]:
        """For all queues or the named ones, by name."""
        keys = name_keys(queues)

        def read(link: Link) -> list[QueueStats]:
            lines = link.all("stats/lines", keys=keys, cap=_COUNT_CAP)
            ids = id_array(line["id"] for line in lines)
            totals = {row["queue_id"]: row["kinds"] for row in link.all("stats/totals", queues=ids)}
            trends = {row["queue_id"]: row for row in link.all("stats/trends", queues=ids, kinds=_HANDLED)}
            return [_stats_from(line, totals.get(line["id"], {}), trends.get(line["id"])) for line in lines]

        self._db.sweeper.sweep()
        return pinned(self._db.store, read)

    def series(
        self, queue: Queue, start: datetime, end: datetime | None = None, step: timedelta | None = None
    ) -> list[Point]:
        """A point for each step from `start` to `end`, or to now. Steps line up with midnight in the queue's zone."""
        self._db.sweeper.sweep()
        now = self._db.store.value("session/now")
        start = check_moment(start, "start", InvalidInput).astimezone(UTC)
        end = now if end is None else check_moment(end, "end", InvalidInput)
        step = _step_for(start, end, now, step)
        grain = _MINUTE if step % _HOUR else _HOUR
        first = _aligned(start, step, grain, ZoneInfo(queue.settings.timezone))
        steps = math.ceil((end.astimezone(UTC) - first) / step)

        sums: defaultdict[int | None, Counter[str]] = defaultdict(Counter)
        for row in self._db.store.all(
            "stats/series",
            queue=queue.id,
            grain="minute" if grain == _MINUTE else "hour",
            start=first,
            end=first + steps * step,
            seconds=step.total_seconds(),
        ):
            sums[row["step"]].update({row["kind"]: row["items"], "handled": row["handled"], "seconds": row["seconds"]})

        # The backlog is worked back from the present one.
        backlog = _growth(sums[None]) - _growth(sums[steps])
        points = []
        for index in reversed(range(steps)):
            of_step = sums[index]
            points.append(
                Point(
                    first + index * step,
                    **{kind: of_step[kind] for kind in ("added", *_ENDINGS)},
                    backlog=backlog,
                    handling_time=timedelta(seconds=of_step["seconds"] / n) if (n := of_step["handled"]) else None,
                )
            )
            backlog -= _growth(of_step)
        return points[::-1]


def _growth(kinds: Counter[str]) -> int:
    return kinds["added"] - sum(kinds[kind] for kind in _ENDINGS)


def _step_for(start: datetime, end: datetime, now: datetime, asked: timedelta | None) -> timedelta:
    span = end - start
    if span <= timedelta(0):
        raise InvalidInput("The range must end after it starts. Swap or change its times.", "end")
    finest = _MINUTE if start > now - MINUTES_KEPT + 2 * _HOUR else _HOUR
    fitting = (step for step in _STEPS if step >= finest and span / step <= _USUAL_POINTS)
    step = next(fitting, _STEPS[-1]) if asked is None else check_duration(asked, "step")
    if step % finest or (step > _HOUR and step % _HOUR) or span / step > _MOST_POINTS:
        raise InvalidInput(
            f"The step must give at most {_MOST_POINTS:,} points and be whole hours or, for a range within the last 46 "
            "hours, whole minutes under an hour. Leave it out to have one chosen.",
            "step",
        )
    return step


def _aligned(start: datetime, step: timedelta, grain: timedelta, zone: ZoneInfo) -> datetime:
    midnight = start.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0).astimezone(UTC)
    # Roll-ups follow UTC, so in a zone that is half an hour off, so do steps of hours.
    origin = midnight - (midnight - datetime.fromtimestamp(0, UTC)) % grain
    return start - (start - origin) % step


def _stats_from(line: Row, totals: Row, hours: Row | None) -> QueueStats:
    counts = counts_from(totals)
    new = counts[Status.NEW]
    ready: int | None = None
    if line["postponed"] <= _COUNT_CAP:
        ready = max(0, new - line["postponed"])
    elif line["ready"] <= _COUNT_CAP:
        ready = min(new, line["ready"])
    trend = [0] * 24
    for hours_ago, items in zip(hours["hours_ago"], hours["items"], strict=True) if hours else ():
        trend[-1 - hours_ago] += items
    seconds, waiting = totals.get("handling_seconds"), line["oldest_waiting"]
    return QueueStats(
        queue=line["name"],
        queue_id=line["id"],
        paused=line["paused"],
        dag_id=line["dag_id"],
        description=line["description"],
        counts=counts,
        ready=ready,
        postponed=None if ready is None else new - ready,
        oldest_waiting=waiting and max(waiting, timedelta(0)),
        handling_time=None if seconds is None else timedelta(seconds=seconds),
        pending_jobs=totals.get("pending_jobs", 0),
        running_jobs=totals.get("running_jobs", 0),
        trend=trend,
    )
