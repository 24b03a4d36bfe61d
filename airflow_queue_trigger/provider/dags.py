"""DAGs that a queue's backlog starts."""

import zlib
from collections.abc import Callable
from typing import Any, ParamSpec

from airflow.sdk import DAG, Asset, AssetWatcher, dag

from ..model.checks import check_name
from ..model.errors import InvalidSetting
from ..model.scaling import Strategy
from ..model.settings import QueueDefinition
from ..model.triggers import TRIGGER_SETTINGS, TriggerSettings, dag_tag
from .declaration import DeclareTrigger

P = ParamSpec("P")

# Where a job runs: our argument, and the operator argument that it becomes for every task.
_TARGETS = {"run_as_user": "run_as_user", "executor": "executor", "executor_queue": "queue", "pool": "pool"}


def queue_dag(queue: str | QueueDefinition, **arguments: Any) -> Callable[[Callable[P, object]], Callable[P, DAG]]:
    """Like `@dag`, for a DAG that the queue's backlog starts.

    It takes the fields of TriggerSettings; `run_as_user`, `executor`, `executor_queue` and `pool`, which say where jobs
    run; `conn_id`; and any `@dag` argument but `schedule`.
    """
    if callable(queue):
        raise InvalidSetting('queue_dag needs a queue, as in @queue_dag("invoices").', "queue")

    def decorate(function: Callable[P, object]) -> Callable[P, DAG]:
        own = dict(arguments)
        dag_id = own.pop("dag_id", None) or function.__name__
        factory: Callable[P, DAG] = dag(dag_id=dag_id, **_dag_arguments(dag_id, queue, own))(function)
        return factory

    return decorate


def QueueDAG(dag_id: str, queue: str | QueueDefinition, **arguments: Any) -> DAG:
    """`queue_dag` for authors who write `with DAG(...):`."""
    return DAG(dag_id, **_dag_arguments(dag_id, queue, arguments))


def _dag_arguments(dag_id: str, queue: str | QueueDefinition, arguments: dict[str, Any]) -> dict[str, Any]:
    if "schedule" in arguments:
        raise InvalidSetting("The queue's backlog starts this DAG, so it takes no schedule. Remove it.", "schedule")
    queue = queue if isinstance(queue, QueueDefinition) else check_name(queue)
    given = {name: arguments.pop(name) for name in TRIGGER_SETTINGS if name in arguments}
    settings = TriggerSettings().changed(**given)
    target = {field: arguments.pop(name) for name, field in _TARGETS.items() if name in arguments}
    checked = {name: getattr(settings, name) for name in given}
    declare = DeclareTrigger.of(queue, dag_id, checked, arguments.pop("conn_id", None))
    # Without the DAG's id in the name, two files would overwrite each other's watcher. Without the digest, a change
    # would take two parses: Airflow drops a new watcher that arrives as the asset's old one goes.
    name = f"queue-trigger/{dag_id}/{zlib.crc32(declare.declaration.encode()):08x}"
    return arguments | {
        "schedule": [Asset(name, group="queue", watchers=[AssetWatcher("declare", declare)])],
        "max_active_runs": _max_active_runs(settings, arguments.get("max_active_runs")),
        "default_args": (arguments.get("default_args") or {}) | {k: v for k, v in target.items() if v is not None},
        "tags": {*(arguments.get("tags") or ()), dag_tag(str(queue))},
    }


def _max_active_runs(settings: TriggerSettings, asked: int | None) -> int:
    if asked is None:
        # Under "pending", running jobs are outside the trigger's cap, so they need room.
        return max(16, 10 * settings.max_jobs) if settings.strategy == Strategy.PENDING else settings.max_jobs
    if asked < settings.max_jobs:
        raise InvalidSetting(
            f"max_active_runs is {asked}, so {settings.max_jobs} jobs could never run together. Remove it, or lower max_jobs.",
            "max_active_runs",
        )
    return asked
