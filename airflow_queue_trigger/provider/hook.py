"""The queue database, by way of an Airflow connection."""

import json
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from airflow.sdk import BaseHook, Connection, get_current_context
from airflow.sdk.exceptions import AirflowNotFoundException

from ..model.errors import DatabaseUnavailable, InvalidSetting
from ..model.jobs import RunTask
from . import config

if TYPE_CHECKING:
    from ..model.settings import QueueDefinition
    from ..queues.database import Database
    from ..queues.queue import Queue


class QueueHook(BaseHook):
    """In a task, what is taken through it belongs to that DAG run, which thereby counts as a job."""

    def __init__(self, conn_id: str | None = None) -> None:
        super().__init__()
        self.conn_id = conn_id or config.setting("conn_id")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @cached_property
    def db(self) -> "Database":
        db = open_database(find_connection(self.conn_id))
        task = _running_task()
        return db.acting_as(f"dag:{task.dag_id}", task) if task else db

    def queue(self, name: "str | QueueDefinition") -> "Queue":
        return self.db.queue(name)

    def close(self) -> None:
        if db := vars(self).pop("db", None):
            db.close()


def _running_task() -> RunTask | None:
    try:
        ti = get_current_context()["ti"]
    except RuntimeError:
        return None
    mapped = ti.map_index is not None and ti.map_index >= 0
    return RunTask(ti.dag_id, ti.run_id, f"{ti.task_id}[{ti.map_index}]" if mapped else ti.task_id)


def no_connection(conn_id: str) -> DatabaseUnavailable:
    return DatabaseUnavailable(
        f"Airflow has no connection {conn_id!r}. Add it with "
        f"`airflow connections add {conn_id} --conn-uri postgres://user:password@host:5432/database`."
    )


def find_connection(conn_id: str) -> Connection:
    try:
        return BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        raise no_connection(conn_id) from None


def open_database(
    connection: Connection, *, actor: str | None = None, patience: timedelta = timedelta(seconds=30)
) -> "Database":
    """Extras that libpq knows, such as sslmode, are passed on.

    Behind a pooler, the extras `listen_host` and `listen_port` give a direct way to Postgres for wake-ups.
    """
    from psycopg import pq
    from psycopg.conninfo import make_conninfo

    from ..queues.database import connect

    if connection.conn_type not in ("postgres", "postgresql"):
        raise InvalidSetting(
            f"The connection {connection.conn_id!r} is of type {connection.conn_type}. Queues need a Postgres one.",
            "conn_id",
        )
    # extra_dejson talks to the supervisor. From a thread of Airflow 3.2.0's triggerer, that takes the triggerer down.
    extra = json.loads(connection.extra or "{}")
    known = {option.keyword.decode() for option in pq.Conninfo.get_defaults()}
    given: dict[str, Any] = {
        "host": connection.host,
        "port": connection.port,
        "dbname": connection.schema,
        "user": connection.login,
        "password": connection.password,
    }
    dsn = make_conninfo(
        **{key: value for key, value in (given | extra).items() if key in known and value not in (None, "")}
    )
    direct = {key: extra[f"listen_{key}"] for key in ("host", "port") if f"listen_{key}" in extra}
    return connect(dsn, actor=actor, patience=patience, listen_dsn=make_conninfo(dsn, **direct) if direct else None)
