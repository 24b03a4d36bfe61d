"""The Airflow that is configured on this machine. It is imported only when it is asked something."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple

from ..model.errors import QueueError

if TYPE_CHECKING:
    from ..queues.database import Database


class DagState(NamedTuple):
    paused: bool
    broken: bool


@contextmanager
def _asking_airflow() -> Iterator[None]:
    # Only a server process may see the connections that are stored in Airflow's database.
    os.environ.setdefault("_AIRFLOW_PROCESS_CONTEXT", "server")
    try:
        # Airflow logs to whatever is stdout when it is imported.
        with redirect_stdout(sys.stderr):
            yield
    except QueueError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise QueueError(
            f"Airflow cannot be asked ({type(error).__name__}: {cause}). Check AIRFLOW_HOME and `airflow db check`."
        ) from None


def open_connection(conn_id: str | None, patience: timedelta) -> "Database":
    with _asking_airflow():
        from ..provider import config
        from ..provider.hook import find_connection, open_database

        try:
            connection = find_connection(conn_id or config.setting("conn_id"))
        except QueueError as error:
            raise type(error)(f"{error} Or name the database with --dsn.") from None
        return open_database(connection, patience=patience)


def setting(name: str) -> str:
    with _asking_airflow():
        from ..provider import config

        return config.setting(name)


def system_dag_ids() -> tuple[str, ...]:
    with _asking_airflow():
        from ..provider.system_dags import DISPATCHER_DAG, HOUSEKEEPING_DAG, RECHECK_DAG, SLA_DAG

        return DISPATCHER_DAG, RECHECK_DAG, SLA_DAG, HOUSEKEEPING_DAG


def dag_states(dag_ids: Collection[str]) -> dict[str, DagState]:
    """A DAG whose file is gone is left out."""
    with _asking_airflow():
        from airflow.models.dag import DagModel
        from airflow.utils.session import create_session
        from sqlalchemy import select

        with create_session() as session:
            return {
                dag.dag_id: DagState(dag.is_paused, bool(dag.has_import_errors))
                for dag in session.scalars(select(DagModel).where(DagModel.dag_id.in_(dag_ids)))
                if dag.has_import_errors or not dag.is_stale
            }


def stopped_components() -> list[str]:
    with _asking_airflow():
        from airflow.api.common.airflow_health import get_airflow_health

        health = get_airflow_health()
        return [name for name in ("scheduler", "triggerer") if health[name]["status"] != "healthy"]
