"""The same four jobs for each library, through its public API and set up as its own docs advise.

`mark` is called when a job is ready to begin and when it is done. A handler reads its payload, and does nothing else.
"""

import asyncio
import functools
import json
import logging
import time
from datetime import timedelta

import asyncpg
import orjson
import pgmq
import pgqueuer
import procrastinate
import psycopg
import uvloop
from pgmq.install import install_pgmq_from_sql
from pgmq.notify_listener import AsyncNotificationListener
from pgqueuer.types import QueueExecutionMode

from airflow_queue_trigger import NewItem, connect

SCHEMA = {
    "type": "object",
    "properties": {
        "n": {"type": "integer"},
        "supplier": {"type": "string"},
        "amount": {"type": "number", "minimum": 0},
    },
    "required": ["n", "amount"],
}


def payload(n: int) -> dict:
    """About 100 bytes."""
    return {
        "n": n,
        "supplier": f"Supplier {n % 997}",
        "amount": n % 9973 / 4,
        "currency": "EUR",
        "note": "Due in thirty days",
    }


def blocking(job):
    return staticmethod(functools.wraps(job)(lambda *arguments: uvloop.run(job(*arguments))))


class Ours:
    name = "this"

    @staticmethod
    def install(dsn):
        with connect(dsn) as db:
            db.migrate()
            db.create_queue("bench")

    @staticmethod
    def add(dsn, calls, mark):
        with connect(dsn) as db:
            queue = db.queue("bench")
            mark()
            for call in calls:
                queue.add_many(call) if isinstance(call, list) else queue.add(call)
            mark()

    @staticmethod
    def drain(dsn, size, mark):
        seen = []
        with connect(dsn) as db:
            queue = db.queue("bench")
            mark()
            if size == 1:
                queue.work(lambda item: seen.append(item.data["n"]))
            else:
                queue.work_batches(lambda items: seen.extend(item.data["n"] for item in items), size)
            mark()
        return len(seen)

    @staticmethod
    def wait(dsn, count, ready):
        delays = []
        with connect(dsn) as db:
            ready()
            db.queue("bench").work(
                lambda item: delays.append(time.monotonic() - item.data["sent"]), 60, max_items=count
            )
        return delays


class OursChecked(Ours):
    """With a schema and unique references."""

    name = "this, checked"

    @staticmethod
    def install(dsn):
        with connect(dsn) as db:
            db.migrate()
            db.create_queue("bench", data_schema=SCHEMA, unique_references=True)

    @staticmethod
    def add(dsn, calls, mark):
        Ours.add(dsn, [[NewItem(data, f"INV-{data['n']:08}") for data in call] for call in calls], mark)


class BareCopy:
    """No queue at all: the least that Postgres does to store JSON under a key, with nothing checked by the client."""

    name = "bare COPY"

    @staticmethod
    def install(dsn):
        with psycopg.connect(dsn) as conn:
            conn.execute("CREATE TABLE bare (id bigserial PRIMARY KEY, data json)")

    @staticmethod
    def add(dsn, calls, mark):
        with psycopg.connect(dsn, autocommit=True) as conn:
            mark()
            for call in calls:
                with conn.cursor().copy("COPY bare (data) FROM STDIN") as copy:
                    for start in range(0, len(call), 100):
                        copy.write(b"\n".join(map(orjson.dumps, call[start : start + 100])) + b"\n")
            mark()


async def _pgmq(dsn):
    client = pgmq.AsyncPGMQueue(conn_string=dsn, init_extension=False)
    await client.init()
    return client


class Pgmq:
    """The asyncpg client. Finished messages are archived, which is its nearest thing to a history."""

    name = "pgmq"

    @blocking
    async def install(dsn):
        install_pgmq_from_sql(dsn=dsn)
        client = await _pgmq(dsn)
        await client.create_queue("bench")
        await client.close()

    @blocking
    async def add(dsn, calls, mark):
        client = await _pgmq(dsn)
        mark()
        for call in calls:
            await (client.send_batch if isinstance(call, list) else client.send)("bench", call)
        mark()
        await client.close()

    @blocking
    async def drain(dsn, size, mark):
        client, seen = await _pgmq(dsn), []
        mark()
        while messages := await client.read_batch("bench", 60, size):
            seen.extend(message.message["n"] for message in messages)
            if size == 1:
                await client.archive("bench", messages[0].msg_id)
            else:
                await client.archive_batch("bench", [message.msg_id for message in messages])
        mark()
        await client.close()
        return len(seen)

    @blocking
    async def wait(dsn, count, ready):
        client, delays, arrived = await _pgmq(dsn), [], asyncio.Event()
        # It would log a warning for every notification.
        logging.disable(logging.WARNING)
        await client.enable_notify("bench", throttle_interval_ms=0)

        async def wake(notification):
            arrived.set()

        listening = asyncio.create_task(AsyncNotificationListener(client).listen("bench", wake))
        ready()
        while len(delays) < count:
            await arrived.wait()
            arrived.clear()
            while message := await client.read("bench", 60):
                delays.append(time.monotonic() - message.message["sent"])
                await client.archive("bench", message.msg_id)
        listening.cancel()
        return delays


async def _pgqueuer(dsn):
    return pgqueuer.Queries(pgqueuer.AsyncpgDriver(await asyncpg.connect(dsn)))


class PgQueuer:
    name = "pgqueuer"

    @blocking
    async def install(dsn):
        await (await _pgqueuer(dsn)).install()

    @blocking
    async def add(dsn, calls, mark):
        queries = await _pgqueuer(dsn)
        mark()
        for call in calls:
            if isinstance(call, list):
                await queries.enqueue(
                    ["job"] * len(call), [json.dumps(data).encode() for data in call], [0] * len(call)
                )
            else:
                await queries.enqueue("job", json.dumps(call).encode())
        mark()

    @blocking
    async def drain(dsn, size, mark):
        manager, seen = pgqueuer.QueueManager(await _pgqueuer(dsn)), []

        @manager.entrypoint("job")
        async def handle(job):
            seen.append(json.loads(job.payload)["n"])

        mark()
        await manager.run(timedelta(milliseconds=20), batch_size=size, mode=QueueExecutionMode.drain)
        mark()
        return len(seen)

    @blocking
    async def wait(dsn, count, ready):
        manager, delays = pgqueuer.QueueManager(await _pgqueuer(dsn)), []

        @manager.entrypoint("job")
        async def handle(job):
            delays.append(time.monotonic() - json.loads(job.payload)["sent"])
            if len(delays) == count:
                manager.shutdown.set()

        ready()
        await manager.run()
        return delays


def _procrastinate(dsn, handle=None):
    logging.getLogger("procrastinate").setLevel(logging.ERROR)
    app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=dsn))

    @app.task(name="job")
    async def job(**data):
        handle(data)

    return app, job


class Procrastinate:
    """It has no batches, so its concurrency stands in for them."""

    name = "procrastinate"

    @blocking
    async def install(dsn):
        async with _procrastinate(dsn)[0].open_async() as app:
            await app.schema_manager.apply_schema_async()

    @blocking
    async def add(dsn, calls, mark):
        app, job = _procrastinate(dsn)
        async with app.open_async():
            mark()
            for call in calls:
                await (job.batch_defer_async(*call) if isinstance(call, list) else job.defer_async(**call))
            mark()

    @blocking
    async def drain(dsn, size, mark):
        seen = []
        async with _procrastinate(dsn, lambda data: seen.append(data["n"]))[0].open_async() as app:
            mark()
            await app.run_worker_async(wait=False, concurrency=size, install_signal_handlers=False)
            mark()
        return len(seen)

    @blocking
    async def wait(dsn, count, ready):
        delays = []
        async with _procrastinate(dsn, lambda data: delays.append(time.monotonic() - data["sent"]))[
            0
        ].open_async() as app:
            working = asyncio.create_task(app.run_worker_async(install_signal_handlers=False))
            ready()
            while len(delays) < count:
                await asyncio.sleep(0.2)
            working.cancel()
            await asyncio.gather(working, return_exceptions=True)
        return delays


PEERS = (Pgmq, PgQueuer, Procrastinate)
