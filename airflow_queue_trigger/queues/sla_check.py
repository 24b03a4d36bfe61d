"""The SLA DAG's work: a prediction for every queue that has deadlines, and the alerts that follow."""

from collections.abc import Callable
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING

import orjson

from ..model.checks import check_duration
from ..model.errors import QueueNotFound
from ..model.prediction import Waiting
from ..model.wording import counted
from ..store.session import Row, Session
from .sla import DEFAULT_HORIZON, Prediction, predict_in, prediction_from, save_prediction

if TYPE_CHECKING:
    from .database import Database


class Slas:
    def __init__(self, db: "Database") -> None:
        self._store = db.store

    def latest(self) -> dict[str, Prediction]:
        """The stored predictions, by the name of their queue."""
        return {row["queue"]: prediction_from(row) for row in self._store.all("sla/latest", queue=None)}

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
                predicted, misses = predict_in(session, queue_id, name, horizon, None)
            except QueueNotFound:
                return 0
            save_prediction(session, queue_id, predicted)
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
            message = f"{counted(items, 'item is', 'items are')} {predicate}: {', '.join(marked['examples'])}"
            message += f" and {others:,} more." if others else "."
            if kind == "predicted_miss":
                message += f" The queue has {counted(predicted.workers, 'worker')}. {predicted.advice}"
            session.execute("sla/raise_alert", queue=queue_id, kind=kind, severity=severity, message=message)
            raised += 1
    return raised
