"""The rows of a query on any database that Airflow has a DbApi hook for, a chunk at a time."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from datetime import datetime, time
from typing import Any

from airflow.sdk.exceptions import AirflowException

from ..model.errors import InvalidSetting, QueueError
from .hook import find_connection

_CHUNK_ROWS = 5000


def query_rows(conn_id: str, sql: str, parameters: Any) -> Generator[dict[str, Any], None, None]:
    """Nothing is committed on that database."""
    from airflow.providers.common.sql.hooks.sql import DbApiHook
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    source = find_connection(conn_id)
    try:
        hook = source.get_hook()
    except AirflowException as error:
        raise InvalidSetting(f"{error}. Install the provider for the connection {conn_id!r}.", "sql_conn_id") from None
    if not isinstance(hook, DbApiHook):
        raise InvalidSetting(f"The connection {conn_id!r} is not to a SQL database. Name one that is.", "sql_conn_id")
    try:
        with closing(hook.get_conn()) as connection:
            # Postgres sends the whole result at once to a cursor that has no name.
            named = {"name": "queue_items"} if isinstance(hook, PostgresHook) else {}
            with closing(connection.cursor(**named)) as cursor:
                cursor.execute(*((sql, parameters) if parameters else (sql,)))
                yield from _records(cursor)
    except QueueError:
        raise
    except Exception as error:
        # A psycopg error would otherwise be taken for one of the queue database.
        raise QueueError(f"The query on {conn_id!r} failed, so nothing was added: {error}") from error


def _records(cursor: Any) -> Iterator[dict[str, Any]]:
    while rows := cursor.fetchmany(_CHUNK_ROWS):
        names = [column[0] for column in cursor.description]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InvalidSetting(f"The query has two columns named {repeated[0]!r}. Rename one with AS.", "sql")
        for row in rows:
            values = row.values() if isinstance(row, Mapping) else row
            yield dict(zip(names, map(_plain, values), strict=True))


def _plain(value: Any) -> Any:
    """A column without a time zone is kept as written."""
    naive = isinstance(value, time) or (isinstance(value, datetime) and value.tzinfo is None)
    return value.isoformat() if naive else value
