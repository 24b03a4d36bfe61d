"""The API server's one queue database, which is opened when a request first needs it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

import anyio
from starlette.exceptions import HTTPException

from ..provider.config import setting
from ..provider.hook import find_connection, open_database
from ..queues.database import Database

# Airflow's own routes run on the same 40 threads, and must keep most of them when the queue database hangs.
_MOST_REQUESTS_AT_ONCE = 12
_LONGEST_WAIT_FOR_A_TURN = 10


class SharedDatabase:
    def __init__(self) -> None:
        self._db: Database | None = None
        self._uri = ""
        self._in_doubt = False
        self._turns = anyio.Semaphore(_MOST_REQUESTS_AT_ONCE)

    def get(self) -> Database:
        # Without a lock, requests never wait for each other's failure to connect. A spare one is simply dropped.
        if self._db is None or self._in_doubt:
            connection = find_connection(setting("conn_id"))
            # Otherwise the same one is kept: it knows of the outage, and gives workers time to renew their leases.
            if self._db is None or connection.get_uri() != self._uri:
                self._db = open_database(connection, actor="api-server", patience=timedelta(0))
                self._uri = connection.get_uri()
            self._in_doubt = False
        return self._db

    def doubt(self) -> None:
        """The next request reads the Airflow connection again, which may have been corrected."""
        self._in_doubt = True

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        try:
            with anyio.fail_after(_LONGEST_WAIT_FOR_A_TURN):
                await self._turns.acquire()
        except TimeoutError:
            raise HTTPException(
                503, "The queue database is too busy to answer. Nothing was changed; try again."
            ) from None
        try:
            yield
        finally:
            self._turns.release()
