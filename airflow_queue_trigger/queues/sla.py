"""How a queue stands against its deadlines."""

from dataclasses import asdict, dataclass, fields
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

import orjson

from ..model import prediction
from ..model.checks import check_count, check_duration
from ..model.durations import format_duration
from ..model.errors import QueueNotFound
from ..model.prediction import SlaState, Taken, Waiting
from ..model.scaling import Load, Rule, jobs_to_start
from ..model.wording import counted
from ..store.session import Row, Session
from .admin import with_columns

if TYPE_CHECKING:
    from .queue import Queue

DEFAULT_HORIZON = timedelta(hours=24)
_MOST_WORKERS = 100_000


class SlaCounts(NamedTuple):
    """Unfinished items past their deadline, and those so far past only their risk deadline."""

    at_risk: int
    overdue: int


@dataclass(frozen=True, slots=True)
class Prediction:
    """How the `due` items due within `horizon` will end with `workers` workers.

    `in_sla`, `at_risk` and `late` are None with no history. A number of workers is None where no number would do.
    """

    queue: str
    state: SlaState
    due: int
    in_sla: int | None
    at_risk: int | None
    late: int | None
    workers: int
    workers_needed: int | None
    workers_needed_for_risk: int | None
    at_risk_now: int
    overdue_now: int
    handling_time: timedelta | None
    horizon: timedelta
    predicted_at: datetime

    @property
    def summary(self) -> str:
        span = "24h" if self.horizon == DEFAULT_HORIZON else format_duration(self.horizon)
        if not self.due:
            return f"Nothing is due within {span}."
        if self.overdue_now:
            return f"Over capacity: {counted(self.overdue_now, 'item is', 'items are')} already overdue."
        due = f"{counted(self.due, 'item')} due within {span}"
        if self.state is SlaState.NO_HISTORY:
            return f"No history: there is no handling time yet from which to predict the {due}."
        return (
            f"{self.state.label}: of {due}, {self.in_sla:,} will be in SLA, {self.at_risk:,} at risk and "
            f"{self.late:,} late with {counted(self.workers, 'worker')}. {self.advice}"
        )

    @property
    def advice(self) -> str:
        if self.workers_needed is None:
            return "No number of workers would meet every deadline."
        for_risk = self.workers_needed_for_risk
        risk = f", and {for_risk:,} every risk deadline" if for_risk and for_risk != self.workers_needed else ""
        return f"{counted(self.workers_needed, 'worker')} would meet every deadline{risk}."


class QueueSla:
    def __init__(self, queue: "Queue") -> None:
        self._queue = queue
        self._store = queue.db.store

    def counts(self) -> SlaCounts:
        return SlaCounts(**self._store.all("sla/counts", queue=self._queue.id)[0])

    def predict(self, horizon: timedelta = DEFAULT_HORIZON, workers: int | None = None) -> Prediction:
        """Predicts now. With `workers` it answers a what-if, which is not kept as the latest prediction."""
        horizon = check_duration(horizon, "horizon")
        if workers is not None:
            check_count(workers, "workers", 0, _MOST_WORKERS)
        with self._store.transaction() as session:
            predicted, _ = predict_in(session, self._queue.id, self._queue.name, horizon, workers)
            if workers is None:
                save_prediction(session, self._queue.id, predicted)
        return predicted

    def latest(self) -> Prediction | None:
        row = self._store.one("sla/latest", queue=self._queue.id)
        return prediction_from(row) if row else None


def predict_in(
    session: Session, queue_id: int, name: str, horizon: timedelta, workers: int | None
) -> tuple[Prediction, dict[Waiting, int]]:
    session.execute("sla/prepare")
    outlook = session.one("sla/outlook", queue=queue_id, horizon=horizon)
    if outlook is None:
        raise QueueNotFound.named(name)
    now, handling_time = outlook["now"], outlook["handling_time"]
    groups = session.all("sla/groups", queue=queue_id, now=now, until=now + horizon)[0]
    waiting = list(map(Waiting._make, orjson.loads(groups["waiting"])))
    taken = [Taken(*times) for *times, size in orjson.loads(groups["taken"]) for _ in range(size)]
    if workers is None:
        workers = _expected_workers(outlook, sum(group.size for group in waiting) + len(taken))
    forecast = prediction.predict(
        waiting,
        taken,
        handling_time=None if handling_time is None else handling_time // timedelta(microseconds=1),
        workers=workers,
        periods=prediction.ALWAYS if outlook["periods"] is None else outlook["periods"],
    )
    return Prediction(
        name,
        forecast.state,
        forecast.due,
        forecast.in_sla,
        forecast.at_risk,
        forecast.late,
        workers,
        forecast.workers_needed,
        forecast.workers_needed_for_risk,
        groups["at_risk_now"],
        groups["overdue_now"],
        handling_time,
        horizon,
        now,
    ), forecast.misses


def _expected_workers(outlook: Row, backlog: int) -> int:
    """Those at work, or the jobs that the trigger would start for the backlog, whichever is more."""
    working: int = outlook["working"]
    if outlook["paused"]:
        return 0
    if outlook["starts_jobs"] is None:
        # With no trigger, nothing tells when a worker will come; assume that one does.
        return max(working, 1)
    if not outlook["starts_jobs"]:
        return working
    rule = Rule(outlook["min_items"], outlook["max_jobs"], outlook["items_per_job"])
    return max(working, jobs_to_start(rule, Load(ready=backlog)), int(outlook["max_wait"] is not None))


def save_prediction(session: Session, queue_id: int, predicted: Prediction) -> None:
    columns = asdict(predicted)
    del columns["queue"]
    session.execute(with_columns("sla/save", columns), queue=queue_id, **columns)


def prediction_from(row: Row) -> Prediction:
    values = {field.name: row[field.name] for field in fields(Prediction)}
    values["state"] = SlaState(row["state"])
    return Prediction(**values)
