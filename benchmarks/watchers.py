"""What people write without this provider: triggers that watch a table."""

import asyncio

import psycopg
from airflow.triggers.base import BaseEventTrigger, TriggerEvent


class PollingTrigger(BaseEventTrigger):
    def __init__(self, dsn, table, every):
        super().__init__()
        self.arguments = {"dsn": dsn, "table": table, "every": every}

    def serialize(self):
        return f"{__name__}.PollingTrigger", self.arguments

    async def run(self):
        dsn, table, every = map(self.arguments.get, ("dsn", "table", "every"))
        async with await psycopg.AsyncConnection.connect(dsn, autocommit=True) as conn:
            while not (await conn.execute(f"DELETE FROM {table}")).rowcount:
                await asyncio.sleep(every)
        yield TriggerEvent(True)
