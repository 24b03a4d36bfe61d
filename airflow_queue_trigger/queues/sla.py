"""How queues stand against their deadlines, and the alerts that follow."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from datetime import datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import orjson

from ..model import prediction
from ..model.checks import check_count, check_duration
from ..model.durations import format_duration
from ..model.errors import QueueNotFound
from ..model.prediction import SlaState, Taken, Waiting
from ..model.scaling import Load, Rule, jobs_to_start
from ..store.session import Row, Session
from .admin import with_columns

if TYPE_CHECKING:
    from .database import Database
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
            return f"Over capacity: {_count(self.overdue_now, 'item is', 'items are')} already overdue."
        due = f"{_count(self.due, 'item', 'items')} due within {span}"
        if self.state is SlaState.NO_HISTORY:
            return f"No history: there is no handling time yet from which to predict the {due}."
        return (
            f"{self.state.label}: of {due}, {self.in_sla:,} will be in SLA, {self.at_risk:,} at risk and "
            f"{self.late:,} late with {_count(self.workers, 'worker', 'workers')}. {self.advice}"
        )

    @property
    def advice(self) -> str:
        if self.workers_needed is None:
            return "No number of workers would meet every deadline."
        for_risk = self.workers_needed_for_risk
        risk = f", and {for_risk:,} every risk deadline" if for_risk and for_risk != self.workers_needed else ""
        return f"{_count(self.workers_needed, 'worker', 'workers')} would meet every deadline{risk}."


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
            predicted, _ = _predict(session, self._queue.id, self._queue.name, horizon, workers)
            if workers is None:
                _save(session, self._queue.id, predicted)
        return predicted

    def latest(self) -> Prediction | None:
        row = self._store.one("sla/latest", queue=self._queue.id)
        return _stored(row) if row else None


class Slas:
    def __init__(self, db: "Database") -> None:
        self._store = db.store

    def latest(self) -> dict[str, Prediction]:
        """The stored predictions, by the name of their queue."""
        return {row["queue"]: _stored(row) for row in self._store.all("sla/latest", queue=None)}

    def check(self, horizon: timedelta = DEFAULT_HORIZON, dag_exists: Callable[[str], bool] | None = None) -> int:
        """Predicts and alerts for each queue that has an SLA or deadlines, and returns how many alerts it raised.

        Any number of checks may run at once: an item is counted in one alert of each kind.
        """
        horizon = check_duration(horizon, "horizon")
        queues = self._store.all("sla/watched")
        raised = sum(self._check_queue(row["id"], row["name"], horizon) for row in queues if row["has_deadlines"])
        self._store.execute("sla/forget_predictions", queues=[row["id"] for row in queues if not row["has_deadlines"]])
        with self._store.transaction() as session:
            session.execute("sla/prepare")
            session.execute("sla/forget_finished")
        return raised + (self._check_dags(queues, cache(dag_exists)) if dag_exists else 0)

    def _check_queue(self, queue_id: int, name: str, horizon: timedelta) -> int:
        with self._store.transaction() as session:
            session.execute("sla/lock", queue=queue_id)
            try:
                predicted, misses = _predict(session, queue_id, name, horizon, None)
            except QueueNotFound:
                return 0
            _save(session, queue_id, predicted)
            return _alert(session, queue_id, predicted, misses)

    def _check_dags(self, queues: list[Row], dag_exists: Callable[[str], bool]) -> int:
        missing = [row for row in queues if row["dag_id"] and not dag_exists(row["dag_id"])]
        self._store.execute("sla/forget_missing_dags", queues=[row["id"] for row in missing])
        return sum(self._alert_missing_dag(row["id"], row["dag_id"]) for row in missing)

    def _alert_missing_dag(self, queue_id: int, dag_id: str) -> bool:
        alert = {
            "queue": queue_id,
            "kind": "dag_missing",
            "severity": "error",
            "message": f"Airflow has no DAG {dag_id!r}. Restore it, or give the queue another DAG.",
        }
        with self._store.transaction() as session:
            has_trigger = session.execute("triggers/lock", queue=queue_id)
            if not session.execute("sla/note_missing_dag", queue=queue_id, dag_id=dag_id):
                return False
            # A trigger notices too, when it has a job to start. Sharing its episode makes that one alert.
            raising = "triggers/begin_episode" if has_trigger else "sla/raise_alert"
            return bool(session.execute(raising, episode="dag_missing", **alert))


def _predict(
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


def _save(session: Session, queue_id: int, predicted: Prediction) -> None:
    columns = asdict(predicted)
    del columns["queue"]
    session.execute(with_columns("sla/save", columns), queue=queue_id, **columns)


def _stored(row: Row) -> Prediction:
    values = {field.name: row[field.name] for field in fields(Prediction)}
    values["state"] = SlaState(row["state"])
    return Prediction(**values)


def _alert(session: Session, queue_id: int, predicted: Prediction, misses: dict[Waiting, int]) -> int:
    kinds = [
        ("overdue", predicted.overdue_now, "error", "overdue"),
        ("at_risk", predicted.at_risk_now, "warning", "at risk, being past the risk deadline"),
        ("predicted_miss", (predicted.late or 0) > predicted.overdue_now, "warning", "predicted to be late"),
    ]
    raised = 0
    for kind, any_item, severity, predicate in kinds:
        if not any_item:
            continue
        late_groups = [(*group[:4], late) for group, late in misses.items()] if kind == "predicted_miss" else []
        marked = session.all(
            f"sla/mark_{kind}",
            queue=queue_id,
            now=predicted.predicted_at,
            until=predicted.predicted_at + predicted.horizon,
            handling_time=predicted.handling_time,
            misses=orjson.dumps(late_groups).decode(),
        )[0]
        if items := marked["items"]:
            others = items - len(marked["examples"])
            message = f"{_count(items, 'item is', 'items are')} {predicate}: {', '.join(marked['examples'])}"
            message += f" and {others:,} more." if others else "."
            if kind == "predicted_miss":
                message += f" The queue has {_count(predicted.workers, 'worker', 'workers')}. {predicted.advice}"
            session.execute("sla/raise_alert", queue=queue_id, kind=kind, severity=severity, message=message)
            raised += 1
    return raised


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
