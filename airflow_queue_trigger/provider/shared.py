"""One queue database for all the triggers in a triggerer, so that 500 of them need no more connections than one."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from ..model.errors import DatabaseUnavailable
from . import config
from .hook import no_connection, open_database

if TYPE_CHECKING:
    from ..queues.database import Database

T = TypeVar("T")

_threads = ThreadPoolExecutor(max_workers=2, thread_name_prefix="queues")
_databases: "dict[str, Database]" = {}
_opening = asyncio.Lock()


async def find_connection(conn_id: str | None) -> Connection:
    conn_id = conn_id or config.setting("conn_id")
    try:
        # Airflow 3.2.0 would take the reply to a cancelled request for that of the next one.
        connection: Connection = await asyncio.shield(Connection.async_get(conn_id))
    except AirflowNotFoundException:
        raise no_connection(conn_id) from None
    return connection


async def call(conn_id: str | None, action: "Callable[[Database], T]") -> T:
    """Runs a short action off the event loop. It does not wait for a database that is down."""
    loop = asyncio.get_running_loop()
    key = conn_id or config.setting("conn_id")
    async with _opening:
        if key not in _databases:
            connection = await find_connection(key)
            _databases[key] = await loop.run_in_executor(
                _threads, lambda: open_database(connection, actor="airflow", patience=timedelta(0))
            )
        db = _databases[key]
    try:
        return await loop.run_in_executor(_threads, action, db)
    except DatabaseUnavailable:
        # The connection may have been given a new host or password.
        if _databases.get(key) is db:
            del _databases[key]
        raise
