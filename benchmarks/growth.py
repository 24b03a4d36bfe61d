"""Whether speed holds as a queue grows, behind an old snapshot, under a trigger, and over time."""

import multiprocessing
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import psycopg

from airflow_queue_trigger import connect
from airflow_queue_trigger.localdb import LocalPostgres
from airflow_queue_trigger.queues.dispatch import DagFacts, Dispatcher

from .contenders import Ours, payload
from .filling import add_finished, add_waiting
from .peers import ROUNDS, adding
from .results import Result

_CONTEXT = multiprocessing.get_context("fork")
SUSTAINED_SECONDS = 600


def _seconds_each(queue, count: int) -> float:
    began = time.perf_counter()
    handled = queue.work(lambda item: None, max_items=count).successful
    if handled != count:
        raise RuntimeError(f"Only {handled:,} of {count:,} items were handled")
    return (time.perf_counter() - began) / count


@contextmanager
def _queue(postgres: LocalPostgres):
    with postgres.temporary_database() as dsn, connect(dsn) as db:
        Ours.install(dsn)
        yield db.queue("bench"), dsn


def large_queue(postgres: LocalPostgres) -> Iterator[Result]:
    with _queue(postgres) as (large, dsn), _queue(postgres) as (small, _):
        add_finished(dsn, large, 5_000_000)
        add_waiting(large, 1_000_000, postponed=True)
        add_waiting(large, 1_000_000)
        with psycopg.connect(dsn, autocommit=True) as conn:
            conn.execute("VACUUM")
            conn.execute("CHECKPOINT")
        costs = []
        for _ in range(5):
            add_waiting(small, 3000)
            costs.append((_seconds_each(large, 3000) * 1e6, _seconds_each(small, 3000) * 1e6))
    on_large, on_small = map(statistics.median, zip(*costs, strict=True))
    name = "Taking an item, with 1 million ready, 1 million postponed and 5 million finished"
    yield Result(name, on_large, "µs", "a small queue", on_small, at_most=1.3)


def old_snapshot(postgres: LocalPostgres) -> Iterator[Result]:
    with _queue(postgres) as (queue, dsn), psycopg.connect(dsn) as old:
        add_waiting(queue, 320_000)
        clean = 1 / _seconds_each(queue, 10_000)
        old.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        old.execute("SELECT count(*) FROM queues.queue")
        _seconds_each(queue, 300_000)
        behind = 1 / _seconds_each(queue, 10_000)
    yield Result("Drain after 300,000 items behind an old snapshot", behind, "a second", "clean", clean, at_least=0.5)


class _IdleAirflow:
    """Accepts runs and never starts them, so that the cores go to the producers and the dispatcher."""

    def dag(self, dag_id):
        return DagFacts(paused=False, tags=())

    def create_run(self, dag_id, run_id, conf):
        pass

    def is_stale(self, dag_id, existing_run_id):
        return False

    def endings(self, dag_id, run_ids):
        return {}

    def started(self, dag_id, run_ids):
        return []


def _dispatch(dsn: str, stop) -> None:
    with connect(dsn) as db:
        # It never reaches its maximum, so it listens to the end.
        db.triggers.create("bench", "job", max_jobs=100, items_per_job=1000)
        Dispatcher(db, _IdleAirflow()).serve(float("inf"), lambda: not stop.is_set())


@contextmanager
def _running(target, *arguments):
    stop = _CONTEXT.Event()
    process = _CONTEXT.Process(target=target, args=(*arguments, stop))
    process.start()
    try:
        yield process
    finally:
        stop.set()
        process.join()
    if process.exitcode:
        raise RuntimeError(f"{target.__name__} failed")


def many_producers(postgres: LocalPostgres) -> Iterator[Result]:
    triggered, plain = [], []
    for _ in range(ROUNDS):
        with _queue(postgres) as (_, dsn):
            plain.append(adding(Ours, dsn, 2000, 1, producers=16))
        with _queue(postgres) as (_, dsn), _running(_dispatch, dsn):
            triggered.append(adding(Ours, dsn, 2000, 1, producers=16))
    rates = statistics.median(triggered), "a second", "no trigger", statistics.median(plain)
    yield Result("Single add, 16 producers and a live trigger", *rates, at_least=0.8)


def _produce(dsn: str, stop) -> None:
    """As fast as the workers keep up."""
    with connect(dsn) as db:
        queue = db.queue("bench")
        while not stop.is_set():
            if queue.count_ready(2000) < 2000:
                for n in range(100):
                    queue.add(payload(n))
            else:
                time.sleep(0.01)


def _consume(dsn: str, stop) -> None:
    with connect(dsn) as db:
        told = threading.Event()
        threading.Thread(target=lambda: stop.wait() and told.set(), daemon=True).start()
        db.queue("bench").work(lambda item: {"n": item.data["n"]}, idle_timeout=60, stop=told)


def sustained(postgres: LocalPostgres) -> Iterator[Result]:
    """Compares the last third of the run with the first."""
    with (
        _queue(postgres) as (queue, dsn),
        _running(_produce, dsn),
        _running(_consume, dsn),
        _running(_consume, dsn) as worker,
    ):
        done, megabytes = [0], []
        for _ in range(3):
            time.sleep(SUSTAINED_SECONDS / 3)
            done.append(queue.counts()["successful"])
            megabytes.append(psutil.Process(worker.pid).memory_info().rss / 1e6)
    first, last = ((done[third + 1] - done[third]) / (SUSTAINED_SECONDS / 3) for third in (0, 2))
    name = f"{SUSTAINED_SECONDS // 60} minutes with a producer and 2 workers"
    yield Result(f"{name}: rate in the last third", last, "a second", "first third", first, at_least=0.9)
    yield Result(
        f"{name}: a worker's memory at the end", megabytes[2], "MB", "after a third", megabytes[0], at_most=1.05
    )


def run(postgres: LocalPostgres) -> Iterator[Result]:
    for case in (many_producers, large_queue, old_snapshot):
        yield from case(postgres)
