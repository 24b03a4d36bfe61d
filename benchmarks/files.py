"""CSV import with a schema on, and export: rows a second and peak memory, at two sizes."""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow_queue_trigger import connect
from airflow_queue_trigger.files import export_file, import_file
from airflow_queue_trigger.localdb import LocalPostgres

from .results import Result

SMALL, LARGE = 100_000, 1_000_000
SCHEMA = {
    "type": "object",
    "properties": {
        "customer": {"type": "string"},
        "quantity": {"type": "integer", "minimum": 1},
        "amount": {"type": "number"},
        "paid": {"type": "boolean"},
    },
    "required": ["customer", "amount"],
}


def write_sample(path: Path, rows: int) -> None:
    days = [f"{datetime(2027, 1, 1, tzinfo=UTC) + timedelta(day):%Y-%m-%d} 17:00" for day in range(365)]
    with path.open("w", encoding="utf-8") as file:
        file.write("Reference,Priority,Deadline,customer,quantity,amount,paid\n")
        file.writelines(
            f'INV-{n:07},{("Low", "Normal", "High")[n % 3]},{days[n % 365]},"Müller, {n % 9973}",'
            f"{n % 40 + 1},{n % 99991 / 100:.2f},{('true', 'false')[n % 2]}\n"
            for n in range(rows)
        )


def measure(dsn: str, name: str, step: str, path: Path) -> tuple[int, float, float]:
    """Rows, seconds and peak megabytes of one step, which has this process to itself."""
    with connect(dsn) as db:
        queue = db.queue(name)
        start = time.perf_counter()
        rows = import_file(queue, path).added if step == "Import" else export_file(queue, path)
        seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return rows, seconds, peak / (1024**2 if sys.platform == "darwin" else 1024)


def run(postgres: LocalPostgres) -> Iterator[Result]:
    # A forked or spawned child would report this process's peak memory as its own.
    fresh = multiprocessing.get_context("forkserver")
    measured = {}
    with postgres.temporary_database() as dsn, connect(dsn) as db, tempfile.TemporaryDirectory() as folder:
        db.migrate()
        for size in (SMALL, LARGE):
            queue = db.create_queue(f"files {size}", data_schema=SCHEMA, timezone="Europe/Berlin")
            path = Path(folder, "items.csv")
            write_sample(path, size)
            for step in ("Import", "Export"):
                with ProcessPoolExecutor(1, fresh) as pool:
                    rows, seconds, peak = pool.submit(measure, dsn, queue.name, step, path).result()
                if rows != size:
                    raise RuntimeError(f"{step} handled {rows:,} of {size:,} rows")
                measured[step, size] = seconds, peak
    for step in ("Import", "Export"):
        seconds, peak = measured[step, LARGE]
        yield Result(f"{step} {LARGE:,} rows", LARGE / seconds, "rows/s", at_least=50_000)
        yield Result(f"{step}: time", seconds, "s", f"{SMALL:,} rows", measured[step, SMALL][0], at_most=12.5)
        yield Result(f"{step}: peak memory", peak, "MB", at_most=250)
