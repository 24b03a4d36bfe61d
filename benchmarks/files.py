"""CSV import with a schema on, and export: rows a second and peak memory, at two sizes.

Run it with `python -m benchmarks.files [DSN]`. With no DSN it starts a private Postgres.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from airflow_queue_trigger import connect
from airflow_queue_trigger.files import export_file, import_file
from airflow_queue_trigger.localdb import LocalPostgres

SIZES = (100_000, 1_000_000)
LEAST_ROWS_A_SECOND = 50_000
MOST_MEGABYTES = 250
MOST_SLOWDOWN = 1.25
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


class Result(NamedTuple):
    """`slowdown` is the time for one row, as a multiple of that at the smallest size. 1 is linear."""

    step: str
    rows: int
    rows_a_second: float
    client_cpu_seconds: float
    peak_megabytes: float
    slowdown: float

    @property
    def meets_targets(self) -> bool:
        return (
            self.rows_a_second >= LEAST_ROWS_A_SECOND
            and self.peak_megabytes < MOST_MEGABYTES
            and self.slowdown <= MOST_SLOWDOWN
        )


def write_sample(path: Path, rows: int) -> None:
    days = [f"{datetime(2027, 1, 1, tzinfo=UTC) + timedelta(day):%Y-%m-%d} 17:00" for day in range(365)]
    with path.open("w", encoding="utf-8") as file:
        file.write("Reference,Priority,Deadline,customer,quantity,amount,paid\n")
        file.writelines(
            f'INV-{n:07},{("Low", "Normal", "High")[n % 3]},{days[n % 365]},"Müller, {n % 9973}",'
            f"{n % 40 + 1},{n % 99991 / 100:.2f},{('true', 'false')[n % 2]}\n"
            for n in range(rows)
        )


def measure(dsn: str, name: str, step: str, path: Path) -> tuple[int, float, float, float]:
    """Rows, seconds, CPU seconds and peak megabytes of one step, which has this process to itself."""
    with connect(dsn) as db:
        queue = db.queue(name)
        start, cpu_start = time.perf_counter(), time.process_time()
        rows = import_file(queue, path).added if step == "import" else export_file(queue, path)
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return rows, seconds, cpu_seconds, peak / (1024**2 if sys.platform == "darwin" else 1024)


def run(dsn: str, sizes: Sequence[int] = SIZES) -> list[Result]:
    results = []
    first_rates: dict[str, float] = {}
    # A forked or spawned child would report this process's peak memory as its own.
    fresh = multiprocessing.get_context("forkserver")
    with connect(dsn) as db, tempfile.TemporaryDirectory() as folder:
        db.migrate()
        for size in sizes:
            queue = db.create_queue(f"files-{uuid.uuid4().hex}", data_schema=SCHEMA, timezone="Europe/Berlin")
            path = Path(folder, "items.csv")
            write_sample(path, size)
            for step in ("import", "export"):
                with ProcessPoolExecutor(1, fresh) as pool:
                    rows, seconds, cpu_seconds, peak = pool.submit(measure, dsn, queue.name, step, path).result()
                if rows != size:
                    raise RuntimeError(f"The {step} handled {rows:,} of {size:,} rows")
                rate = rows / seconds
                results.append(Result(step, rows, rate, cpu_seconds, peak, first_rates.setdefault(step, rate) / rate))
            queue.drop(force=True)
    return results


def main() -> None:
    if len(sys.argv) > 1:
        results = run(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as folder, LocalPostgres(Path(folder)) as postgres:
            results = run(postgres.dsn())
    for result in results:
        print(
            f"{result.step} {result.rows:>9,} rows {result.rows_a_second:>8,.0f} rows/s "
            f"{result.client_cpu_seconds:5.1f} s of client CPU {result.peak_megabytes:4.0f} MB "
            f"slowdown {result.slowdown:.2f}  {'ok' if result.meets_targets else 'MISSED'}"
        )
    sys.exit(not all(result.meets_targets for result in results))


if __name__ == "__main__":
    main()
