"""Each feature through each interface, at a usual size and at ten times it. Ten times the time is linear."""

import csv
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

import httpx
import openpyxl
import orjson
import psycopg

from airflow_queue_trigger import Database, ItemFilter, Queue
from airflow_queue_trigger.localdb import LocalPostgres

from .contenders import payload
from .files import write_sample
from .filling import add_waiting
from .pages import served
from .processes import seconds
from .results import Result

FAILED = ItemFilter(status="failed")
# Linear, with room for noise.
_MOST_GROWTH = 13


def command(dsn: str, *arguments: object) -> None:
    program = Path(sysconfig.get_path("scripts"), "airflow-queues")
    subprocess.run(
        [program, *map(str, arguments)], env=os.environ | {"AIRFLOW_QUEUES_DSN": dsn}, check=True, capture_output=True
    )


def failed(queue: Queue, count: int) -> None:
    add_waiting(queue, count)
    queue.work_batches(lambda items: 1 / 0, size=1000)


def overdue(queue: Queue, count: int) -> None:
    queue.update(sla=timedelta(microseconds=1))
    add_waiting(queue, count)


def empty(queue: Queue, count: int) -> None:
    pass


def features(dsn: str, http: httpx.Client, folder: Path) -> dict[str, tuple[int, Callable, Callable]]:
    """Name, to the usual size, what the queue holds beforehand, and what is timed."""
    from airflow_queue_trigger import (
        AddItemsFromFileOperator,
        AddItemsFromSqlOperator,
        AddItemsOperator,
        ExportItemsOperator,
        QueueWorkerOperator,
    )

    def items(count):
        return [payload(n) for n in range(count)]

    def sample(queue, count):
        write_sample(folder / "in.csv", count)

    def workbook(queue, count):
        sample(queue, count)
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in csv.reader((folder / "in.csv").read_text().splitlines()):
            sheet.append(row)
        book.save(folder / "in.xlsx")

    def json_lines(queue, count):
        (folder / "in.jsonl").write_bytes(b"\n".join(map(orjson.dumps, items(count))))

    def add_in_sql(queue, count):
        with psycopg.connect(dsn) as conn:
            add = "SELECT count(queues.add(%s, jsonb_build_object('n', n))) FROM generate_series(1, %s) n"
            conn.execute(add, [queue.name, count])

    def add_from_query(queue, count):
        query = f"SELECT n, 'Supplier ' || n AS supplier FROM generate_series(1, {count}) n"
        operator(AddItemsFromSqlOperator, queue, sql=query, sql_conn_id="queues_default", key="k")

    def add_as_orchestrator(queue, count):
        body = {"queueName": queue.name, "queueItems": [{"SpecificContent": data} for data in items(count)]}
        http.post("uipath/odata/Queues/UiPathODataSvc.BulkAddQueueItems", json=body)

    def operator(kind, queue, **arguments):
        kind(task_id="bench", queue_name=queue.name, **arguments).execute({})

    def api(queue, path):
        return f"api/v1/queues/{queue.name}/{path}"

    def upload(path, **data):
        http.post(path, files={"file": ("in.csv", (folder / "in.csv").read_bytes())}, data=data)

    def work_over_http(queue, count):
        for _ in range(count):
            taken = http.post(api(queue, "take"), json={}).json()
            http.post(
                f"api/v1/items/{taken['item']['id']}/result", json={"token": taken["token"], "outcome": "successful"}
            )

    def expire(queue, count):
        queue.update(retention=timedelta(microseconds=1))
        queue.retention.apply()

    def settle_singly(queue, count):
        queue.work_batches(lambda batch: [item.succeed() for item in batch], size=count)

    out = folder / "out.csv"
    return {
        "Python: take by reference": (
            200,
            add_waiting,
            lambda q, n: [q.claim(reference=f"INV-{i:07}").succeed() for i in range(n)],
        ),
        "Python: take by prefix": (200, add_waiting, lambda q, n: [q.claim(prefix="INV-").succeed() for _ in range(n)]),
        "Python: settle a batch singly": (300, add_waiting, settle_singly),
        "Python: read items": (20_000, add_waiting, lambda q, n: sum(1 for _ in q.items())),
        "Python: search the data": (20_000, add_waiting, lambda q, n: list(q.items(data={"n": "7"}))),
        "Python: edit all": (10_000, add_waiting, lambda q, n: q.actions.edit_many(ItemFilter(), priority="high")),
        "Python: clone all": (10_000, add_waiting, lambda q, n: q.actions.clone_many(ItemFilter())),
        "Python: delete all": (10_000, add_waiting, lambda q, n: q.actions.delete_many(ItemFilter())),
        "Python: retry failures": (10_000, failed, lambda q, n: q.actions.retry_many(FAILED)),
        "Python: assign failures": (10_000, failed, lambda q, n: q.review.assign(FAILED, "admin")),
        "Python: archive": (10_000, failed, expire),
        "Python: SLA check, all overdue": (10_000, overdue, lambda q, n: q.db.sla.check()),
        "Python: drop the queue": (10_000, failed, lambda q, n: q.drop()),
        "SQL: add": (5000, empty, add_in_sql),
        "Operator: work": (
            300,
            add_waiting,
            lambda q, n: operator(QueueWorkerOperator, q, python_callable=lambda item: None),
        ),
        "Operator: add from a query": (10_000, empty, add_from_query),
        "Operator: add a list": (10_000, empty, lambda q, n: operator(AddItemsOperator, q, items=items(n), key="k")),
        "Operator: add a file": (
            10_000,
            sample,
            lambda q, n: operator(AddItemsFromFileOperator, q, path=str(folder / "in.csv"), key="k"),
        ),
        "Operator: export": (10_000, add_waiting, lambda q, n: operator(ExportItemsOperator, q, path=str(out))),
        "Command: import": (10_000, sample, lambda q, n: command(dsn, "import", q.name, folder / "in.csv")),
        "Command: import xlsx": (10_000, workbook, lambda q, n: command(dsn, "import", q.name, folder / "in.xlsx")),
        "Command: import JSON Lines": (
            10_000,
            json_lines,
            lambda q, n: command(dsn, "import", q.name, folder / "in.jsonl"),
        ),
        "Command: export": (10_000, add_waiting, lambda q, n: command(dsn, "export", q.name, out)),
        "Command: items as JSON": (10_000, add_waiting, lambda q, n: command(dsn, "items", q.name, "--output", "json")),
        "Command: retry failures": (10_000, failed, lambda q, n: command(dsn, "retry", q.name, "--status", "failed")),
        "HTTP: add singly": (
            50,
            empty,
            lambda q, n: [http.post(api(q, "items"), json={"data": data}) for data in items(n)],
        ),
        "HTTP: take and settle": (50, add_waiting, work_over_http),
        "HTTP: bulk add": (
            5000,
            empty,
            lambda q, n: http.post(api(q, "items/bulk"), json={"items": [{"data": data} for data in items(n)]}),
        ),
        "HTTP: Orchestrator's bulk add": (5000, empty, add_as_orchestrator),
        "HTTP: retry failures": (10_000, failed, lambda q, n: http.post(api(q, "items/retry"), json={"all": True})),
        "HTTP: upload": (10_000, sample, lambda q, n: upload(api(q, "upload"))),
        "HTTP: export": (10_000, add_waiting, lambda q, n: http.get(api(q, "export"))),
        "Page: upload": (10_000, sample, lambda q, n: upload(f"queue/upload?queue={q.name}", **{"import": "true"})),
        "Page: retry failures": (10_000, failed, lambda q, n: http.post(f"queue/act?queue={q.name}&action=retry")),
        "Page: export": (10_000, add_waiting, lambda q, n: http.get("queue/export", params={"queue": q.name})),
        "Page: one queue": (10_000, add_waiting, lambda q, n: http.get("queue", params={"queue": q.name})),
    }


def payload_sizes(db: Database, http: httpx.Client) -> Iterator[Result]:
    """Rows of mixed values, which neither compress away nor skip the checks."""

    def round_trips(size: int) -> dict[str, float]:
        data = {"rows": [{"n": n, "id": os.urandom(36).hex()} for n in range(max(size // 100, 1))]}
        queue, path = db.create_queue(f"size {size}"), f"api/v1/queues/size {size}"

        def python():
            queue.add(data)
            queue.work(lambda item: item.data)

        def over_http():
            http.post(f"{path}/items", json={"data": data})
            taken = http.post(f"{path}/take", json={}).json()
            http.post(
                f"api/v1/items/{taken['item']['id']}/result", json={"token": taken["token"], "outcome": "successful"}
            )

        ways = {"Python: add, take and return": python, "HTTP: add, take and settle": over_http}
        return {name: min(seconds(way) for _ in range(7)) * 1000 for name, way in ways.items()}

    tiny, large, largest = map(round_trips, (100, 100_000, 1_000_000))
    for name in tiny:
        yield Result(f"{name} 100 bytes", tiny[name], "ms")
        yield Result(f"{name} 1 MB", largest[name], "ms", "100 KB", large[name], at_most=_MOST_GROWTH)


def run(postgres: LocalPostgres) -> Iterator[Result]:
    with served(postgres) as (db, dsn, http), tempfile.TemporaryDirectory() as folder:
        os.environ |= {
            "AIRFLOW_HOME": folder,
            "AIRFLOW_CONN_QUEUES_DEFAULT": dsn,
            "AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR",
        }
        for name, (usual, prepare, action) in features(dsn, http, Path(folder)).items():
            times = []
            for size in (usual // 10, usual, usual * 10):
                queue = db.create_queue(f"wide{time.time_ns()}")
                prepare(queue, size)
                times.append(seconds(lambda: action(queue, size)))  # noqa: B023
                # Otherwise each SLA check would go through the earlier queues as well.
                if queue.settings.sla:
                    queue.drop(force=True)
            # The first is a warm-up.
            yield Result(f"{name}, {usual * 10:,} items", times[2], "s", f"{usual:,}", times[1], at_most=_MOST_GROWTH)
        yield from payload_sizes(db, http)
        calls = {"api/v1/queues/size 100/counts": [], f"{http.base_url}../api/v2/pools/default_pool": []}
        for _ in range(100):
            for path, times in calls.items():
                times.append(seconds(partial(http.get, path)) * 1000)
        ours, airflows = map(statistics.median, calls.values())
        yield Result("HTTP: a queue's counts", ours, "ms", "Airflow's call for a pool", airflows)
        yield Result(
            "`airflow-queues list`, whole process",
            min(seconds(lambda: command(dsn, "list")) for _ in range(5)),
            "s",
            at_most=0.5,
        )
    importing = [sys.executable, "-c", "from airflow_queue_trigger import connect"]
    yield Result(
        "Importing the client, whole process",
        min(seconds(lambda: subprocess.check_call(importing)) for _ in range(5)),
        "s",
        at_most=0.4,
    )
