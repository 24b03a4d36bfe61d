"""What people write without this provider: an asset watcher that polls a table."""

import asyncio

import psycopg
from airflow.triggers.base import BaseEventTrigger, TriggerEvent


class PollingTrigger(BaseEventTrigger):
    def __init__(self, dsn):
        super().__init__()
        self.dsn = dsn

    def serialize(self):
        return f"{__name__}.PollingTrigger", {"dsn": self.dsn}

    async def run(self):
        async with await psycopg.AsyncConnection.connect(self.dsn, autocommit=True) as conn:
            while not (await conn.execute("DELETE FROM inbox")).rowcount:
                await asyncio.sleep(5)
        yield TriggerEvent(True)
