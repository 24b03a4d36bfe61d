"""The checks of `doctor`, in the order in which each depends on the last."""

from collections.abc import Iterator
from datetime import timedelta

from ..model.errors import QueueError, SchemaOutdated
from ..queues.health import Finding, Level, examine_server, examine_triggers
from . import local_airflow
from .call import Call
from .output import without_passwords


def examine(call: Call, wait: timedelta) -> Iterator[Finding]:
    try:
        yield from examine_server(call.db)
        dag_ids = {trigger.dag_id for trigger in call.db.triggers.list()}
    except QueueError as error:
        yield _failed("schema" if isinstance(error, SchemaOutdated) else "connection", error)
        return
    yield Finding(Level.OK, "schema", "It is up to date.")
    faults = {}
    if call.airflow_at_hand:
        try:
            system = local_airflow.system_dag_ids()
            states = local_airflow.dag_states({*system, *dag_ids})
            stopped = local_airflow.stopped_components()
        except QueueError as error:
            yield _failed("Airflow", error)
        else:
            yield from _components(stopped)
            yield from _system_dags(system, states)
            remedy = "Restore it, or remove the trigger with `airflow-queues trigger delete`."
            faults = {dag_id: fault for dag_id in dag_ids if (fault := _fault(dag_id, states.get(dag_id), remedy))}
    else:
        message = "The system DAGs and the triggers' DAGs cannot be seen from the queue database alone."
        yield Finding(Level.NOT_CHECKED, "Airflow", message, "Run `airflow queues doctor` where Airflow is configured.")
    yield from examine_triggers(call.db, wait, faults)


def _failed(subject: str, error: QueueError) -> Finding:
    """An error's message has its remedy in it."""
    return Finding(Level.PROBLEM, subject, without_passwords(str(error)))


def _components(stopped: list[str]) -> Iterator[Finding]:
    for name in stopped:
        yield Finding(Level.PROBLEM, "Airflow", f"No {name} is running.", f"Start one with `airflow {name}`.")
    if not stopped:
        yield Finding(Level.OK, "Airflow", "A scheduler and a triggerer are running.")


def _system_dags(system: tuple[str, ...], states: dict[str, local_airflow.DagState]) -> Iterator[Finding]:
    remedy = (
        "Put a file in the DAGs folder that has `from airflow_queue_trigger import system_dags` and `system_dags()`."
    )
    if not states.keys() & system:
        yield Finding(Level.PROBLEM, "system DAGs", "Airflow has none of them, so no job will start.", remedy)
        return
    faults = [fault for dag_id in system if (fault := _fault(dag_id, states.get(dag_id), remedy, "system DAGs"))]
    yield from faults or [Finding(Level.OK, "system DAGs", "All are there and unpaused.")]


def _fault(dag_id: str, state: local_airflow.DagState | None, if_missing: str, subject: str = "") -> Finding | None:
    if state is None:
        message, remedy = f"Airflow has no DAG {dag_id!r}.", if_missing
    elif state.broken:
        message, remedy = f"The file of the DAG {dag_id!r} does not import.", "See `airflow dags list-import-errors`."
    elif state.paused:
        message, remedy = f"The DAG {dag_id!r} is paused.", f"Run `airflow dags unpause {dag_id}`."
    else:
        return None
    return Finding(Level.PROBLEM, subject, message, remedy)
