"""Side by side with the other Python queues on Postgres: interleaved rounds, each in a fresh database, and medians."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import psycopg

from airflow_queue_trigger.localdb import LocalPostgres

from .contenders import PEERS, BareCopy, Ours, OursChecked, Procrastinate, payload
from .processes import rate
from .results import Result

ROUNDS = 5


def _calls(count: int, size: int) -> list:
    items = [payload(n) for n in range(count)]
    return items if size == 1 else [items[start : start + size] for start in range(0, count, size)]


def _add(contender, dsn: str, count: int, size: int, mark: Callable) -> int:
    contender.add(dsn, _calls(count, size), mark)
    return count


def adding(contender, dsn: str, count: int, size: int, producers: int = 1) -> float:
    count //= 10 if contender is Procrastinate else 1
    return rate(producers, count * producers, _add, contender, dsn, count, size)


def draining(contender, dsn: str, count: int, size: int, workers: int) -> float:
    # At a few hundred a second it would take most of the run.
    count = 600 if contender is Procrastinate else count
    adding(contender, dsn, count * (10 if contender is Procrastinate else 1), min(count, 5000))
    with psycopg.connect(dsn, autocommit=True) as conn:
        conn.execute("VACUUM ANALYZE")
    return rate(workers, count, contender.drain, dsn, size)


def waking(contender, dsn: str, count: int = 60) -> float:
    """Milliseconds from the start of an add to the first line of a waiting handler."""

    def spaced() -> Iterator[dict]:
        for _ in range(count):
            time.sleep(0.02)
            yield {"sent": time.monotonic()}

    with multiprocessing.Manager() as manager, ProcessPoolExecutor(1) as pool:
        ready = manager.Event()
        waiting = pool.submit(contender.wait, dsn, count, ready.set)
        ready.wait(60)
        time.sleep(0.5)
        contender.add(dsn, spaced(), lambda: None)
        return statistics.median(waiting.result(60)) * 1000


CASES = [
    ("Drain one at a time, 1 worker", partial(draining, count=6000, size=1, workers=1), {"at_least": 2}),
    ("Drain one at a time, 4 workers", partial(draining, count=10_000, size=1, workers=4), {"at_least": 2}),
    ("Drain in batches of 100, 1 worker", partial(draining, count=50_000, size=100, workers=1), {"at_least": 2}),
    ("Drain in batches of 100, 4 workers", partial(draining, count=80_000, size=100, workers=4), {"at_least": 2}),
    ("Bulk add, 1,000 a call", partial(adding, count=100_000, size=1000), {"at_least": 2}),
    ("Bulk add, 10,000 a call", partial(adding, count=100_000, size=10_000), {"at_least": 2}),
    ("Single add", partial(adding, count=5000, size=1), {"at_least": 1.3}),
    ("Wake-up of a waiting worker", waking, {"at_most": 1}),
]


def compare(postgres: LocalPostgres, name: str, measure: Callable, target: dict, peers=PEERS) -> Iterator[Result]:
    contenders = [Ours, *peers, *([OursChecked, BareCopy] if name.startswith("Bulk") else [])]
    figures = {contender: [] for contender in contenders}
    for turn in range(ROUNDS):
        for contender in contenders[turn:] + contenders[:turn]:
            with postgres.temporary_database() as dsn:
                contender.install(dsn)
                figures[contender].append(measure(contender, dsn))
    medians = {contender: statistics.median(values) for contender, values in figures.items()}
    latency = measure is waking
    best = (min if latency else max)(peers, key=medians.get)
    yield Result(name, medians[Ours], "ms" if latency else "items/s", best.name, medians[best], **target)
    if OursChecked in medians:
        yield Result(
            f"{name}, schema and unique references", medians[OursChecked], "items/s", best.name, medians[best], 1
        )
        yield Result(f"{name}: the floor, one bare COPY", medians[BareCopy], "rows/s", best.name, medians[best])


def run(postgres: LocalPostgres) -> Iterator[Result]:
    for case in CASES:
        yield from compare(postgres, *case)
