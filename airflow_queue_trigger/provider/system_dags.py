"""The DAGs that keep queues running."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.sdk import DAG, BaseOperator

from . import config
from .dispatcher import DispatcherOperator
from .hook import QueueHook
from .notifiers import Notifier, check_notifiers, send_alerts

if TYPE_CHECKING:
    from airflow.sdk import Context

    from ..queues.database import Database

DISPATCHER_DAG = "queues_dispatcher"
RECHECK_DAG = "queues_recheck"
HOUSEKEEPING_DAG = "queues_housekeeping"
SLA_DAG = "queues_sla"

# System tasks get the next free slot, ahead of every job.
_TOP_PRIORITY = {"priority_weight": 2**31 - 1, "weight_rule": "absolute"}
# The other dispatcher keeps the run alive, so one that dies must come back as a retry, whatever the site's defaults.
_ENDLESS: dict[str, Any] = {
    "execution_timeout": None,
    "retries": 1_000_000,
    "retry_delay": timedelta(seconds=1),
    "retry_exponential_backoff": 0,
}


class ChoreOperator(BaseOperator):
    def __init__(
        self, *, chore: "Callable[[Database, Context], Any]", conn_id: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.chore = chore
        self.conn_id = conn_id

    def execute(self, context: "Context") -> Any:
        with QueueHook(self.conn_id) as hook:
            return self.chore(hook.db, context)


def system_dags(
    *,
    notifiers: Notifier | Sequence[Notifier] = (),
    conn_id: str | None = None,
    default_args: dict[str, Any] | None = None,
) -> list[DAG]:
    """Call it once, in one file of the DAGs folder.

    Alerts are sent through each of `notifiers`. `default_args` go to every task, to choose a pool for instance.
    """
    notifiers = check_notifiers(notifiers)

    def system_dag(dag_id: str, schedule: str | timedelta, description: str) -> DAG:
        return DAG(
            dag_id,
            description=description,
            schedule=schedule,
            start_date=datetime(2026, 1, 1, tzinfo=UTC),
            catchup=False,
            max_active_runs=1,
            # Airflow would otherwise pause it after a string of failures, where a site asks for that.
            max_consecutive_failed_dag_runs=0,
            is_paused_upon_creation=False,
            tags={"queues"},
            default_args={"conn_id": conn_id, **_TOP_PRIORITY, **(default_args or {})},
        )

    with system_dag(
        DISPATCHER_DAG, "@continuous", "Starts DAG runs as the backlog of each queue calls for"
    ) as dispatcher:
        for task_id in ("dispatch_a", "dispatch_b"):
            DispatcherOperator(task_id=task_id, **_ENDLESS)
    with system_dag(
        RECHECK_DAG, config.recheck_interval(), "Evaluates every trigger, even with no dispatcher"
    ) as recheck:
        ChoreOperator(task_id="recheck", chore=_recheck)
    with system_dag(
        HOUSEKEEPING_DAG, timedelta(minutes=5), "Sends metrics, sweeps leases, applies retention"
    ) as housekeeping:
        ChoreOperator(task_id="tidy", chore=_tidy)
        if notifiers:
            # An abandoned payment should not wait for the next SLA run.
            ChoreOperator(task_id="send_alerts", chore=partial(send_alerts, notifiers))
    with system_dag(SLA_DAG, config.setting("sla_schedule"), "Predicts and alerts on deadlines") as sla:
        ChoreOperator(task_id="check", chore=partial(_check_slas, notifiers))
    return [dispatcher, recheck, sla, housekeeping]


def _recheck(db: "Database", context: "Context") -> None:
    from ..queues.dispatch import Dispatcher
    from .internals import TaskScheduler

    Dispatcher(db, TaskScheduler(), config.recheck_interval()).recheck()


def _check_slas(notifiers: Sequence[Notifier], db: "Database", context: "Context") -> None:
    from .internals import TaskScheduler

    try:
        db.sla.check(config.sla_horizon(), lambda dag_id: TaskScheduler().dag(dag_id) is not None)
    finally:
        send_alerts(notifiers, db, context)


def _tidy(db: "Database", context: "Context") -> dict[str, int]:
    from ..queues import housekeeping
    from .metrics import emit_metrics

    emit_metrics(db)
    return housekeeping.run(db)
