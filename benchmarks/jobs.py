"""Starting jobs, against stock Airflow: LocalExecutor, and the scheduler's default settings.

Our times run from the call that adds an item.
"""

import random
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil
import psycopg

from airflow_queue_trigger import connect
from airflow_queue_trigger.demo.launcher import LocalAirflow
from airflow_queue_trigger.localdb import LocalPostgres
from tests.support.waiting import wait_until

from .contenders import payload
from .results import Result

ROOT = Path(__file__).parents[1]
SAMPLES = 11
MANY_QUEUES = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow_queue_trigger import QueueDAG
for number in range(499):
    with QueueDAG(f"idle_{number}", f"idle {number}"):
        EmptyOperator(task_id="nothing")
"""


class Bench:
    def __init__(self, airflow: LocalAirflow, metadata: psycopg.Connection, queues: psycopg.Connection) -> None:
        self.airflow, self.metadata, self.queues = airflow, metadata, queues
        self.db = connect(airflow.dsn)
        self.task_delays: list[float] = []
        self.random = random.Random(0)
        wait_until(lambda: len(self.db.triggers.list()) == 2, 120)
        self.queue = self.db.queue("queued")
        self.starters = {
            "rest": lambda: airflow.api.trigger("rest"),
            "polled": lambda: queues.execute("INSERT INTO inbox DEFAULT VALUES"),
            "relayed": lambda: queues.execute("INSERT INTO relay_inbox DEFAULT VALUES"),
            "queued": lambda: self.queue.add({"note": True}),
        }

    def settle(self, dispatcher_state: str, offset: float = 0) -> None:
        """Waits until nothing else runs, and then until `offset` past a whole number of seconds since a run last ended."""
        query = """
            SELECT NOT EXISTS (SELECT FROM dag_run WHERE state IN ('queued', 'running')
                               AND dag_id NOT IN ('queues_dispatcher', 'relay'))
               AND NOT EXISTS (SELECT FROM task_instance WHERE dag_id = 'relay' AND state NOT IN ('deferred', 'success'))
               AND ARRAY(SELECT state::text FROM task_instance WHERE dag_id = 'queues_dispatcher' ORDER BY 1)
                   = ARRAY['deferred', %s]"""
        wait_until(lambda: self.metadata.execute(query, [dispatcher_state]).fetchone()[0], 300, 0.2)
        wait_until(lambda: not self.db.triggers.jobs("queued", live=True))
        last_end = self.metadata.execute("SELECT coalesce(max(end_date), now()) FROM dag_run").fetchone()[0]
        time.sleep(1 + (last_end.timestamp() - time.time()) % 1 + offset)

    def delay(self, name: str) -> float:
        notes = self.airflow.home / name
        notes.unlink(missing_ok=True)
        began = time.time()
        self.starters[name]()
        noted = float(wait_until(lambda: notes.exists() and notes.read_text(), 300))
        if name == "queued":
            self.task_delays.append(float((self.airflow.home / "queued task").read_text().split()[-1]) - began)
        return noted - began

    def medians(self, names: list[str], dispatcher_state: str = "running", samples: int = SAMPLES) -> list[float]:
        delays = {name: [] for name in names}
        # Most of a delay is the wait for a loop. Moments spread evenly over it give steadier medians than random ones.
        phases = self.random.sample([(index + 0.5) / samples for index in range(samples)], samples)
        # The first round warms Airflow's workers up.
        for phase in [0, *phases]:
            for name in names:
                self.settle(dispatcher_state, phase * (5 if name == "polled" else 1))
                delays[name].append(self.delay(name))
        return [statistics.median(delays[name][1:]) for name in names]

    def seconds_to_end(self, dag_id: str, start: Callable[[], object], offset: float) -> float:
        self.settle("running", offset)
        query = (
            "SELECT max(end_date) FROM dag_run WHERE dag_id = %s AND state = 'success' AND end_date > to_timestamp(%s)"
        )
        began = time.time()
        start()
        return (
            wait_until(lambda: self.metadata.execute(query, [dag_id, began]).fetchone()[0], 600, 0.2).timestamp()
            - began
        )

    def our_cpu_seconds(self) -> float:
        """Of the dispatcher's task, the triggerer, and Postgres on their behalf."""
        query = "SELECT pid FROM task_instance WHERE dag_id = 'queues_dispatcher' AND state = 'running'"
        pids = [pid for (pid,) in self.metadata.execute(query)] + self.our_backends()
        processes = [*map(psutil.Process, pids), *self.airflow.processes["triggerer"].family()]
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    def our_backends(self) -> list[int]:
        query = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'airflow-queues'"
        return [pid for (pid,) in self.queues.execute(query)]


def lingering(bench: Bench) -> Iterator[Result]:
    queued, rest = bench.medians(["queued", "rest"], samples=2 * SAMPLES - 1)
    bench.usual_delay = queued
    first_code = statistics.median(bench.task_delays[1:])
    yield Result("Item to first task code, dispatcher lingering", first_code, "s", "REST trigger", rest, at_most=1.2)
    yield Result("Item to handler, which adds connecting and taking", queued, "s")

    items = [payload(n) | {"note": False} for n in range(10_000)]
    rates = [
        (
            len(items) / bench.seconds_to_end("queued", lambda: bench.queue.add_many(items), offset),
            100 / bench.seconds_to_end("mapped", lambda: bench.airflow.api.trigger("mapped"), offset),
        )
        for offset in (0.1, 0.3, 0.5, 0.7, 0.9)
    ]
    if bench.queue.counts()["new"]:
        raise RuntimeError("The job left items behind")
    ours, mapped = map(statistics.median, zip(*rates, strict=True))
    yield Result("10,000 items, from adding to the run's end", ours, "a second", "one mapped task each", mapped, 300)


def flood(bench: Bench) -> Iterator[Result]:
    bench.settle("running")
    bench.db.queue("flood").add_many({} for _ in range(1000))
    delays = []
    while len(delays) < 3:
        time.sleep(0.5)
        delays.append(bench.delay("queued"))
        wait_until(lambda: not bench.db.triggers.jobs("queued", live=True), 300)
    yield Result(
        "Worst extra delay to another queue, while 1,000 jobs start", max(delays) - bench.usual_delay, "s", at_most=2
    )
    bench.db.triggers.switch("flood", on=False)
    wait_until(lambda: not bench.db.triggers.jobs("flood", live=True), 900, 1)


def many_queues(bench: Bench) -> Iterator[Result]:
    def idle_percent() -> float:
        bench.settle("running")
        before = bench.our_cpu_seconds()
        time.sleep(15)
        return (bench.our_cpu_seconds() - before) / 15 * 100

    few = idle_percent()
    file = bench.airflow.dags_folder / "many.py"
    file.write_text(MANY_QUEUES)
    wait_until(lambda: len(bench.db.triggers.list()) > 500, 600, 1)
    yield Result(
        "500 triggers: idle CPU of dispatcher, triggerer and their queries", idle_percent(), "% of a core", at_most=5
    )
    yield Result("The same with 2 triggers", few, "% of a core")
    # Less the benchmark's own.
    yield Result("500 triggers: standing connections", len(bench.our_backends()) - 1, "connections", at_most=10)
    (many,) = bench.medians(["queued"])
    yield Result("500 triggers: item to handler", many, "s", "with 2 triggers", bench.usual_delay, at_most=1.2)


def deferred(bench: Bench) -> Iterator[Result]:
    bench.airflow.api.call("PATCH", "dags/relay", {"is_paused": False})
    _, polled, relayed = bench.medians(["queued", "polled", "relayed"], "deferred", samples=SAMPLES + 4)
    queued, against = statistics.median(bench.task_delays[1:]), "asset watcher polling every 5 s"
    yield Result("Item to first task code, dispatcher deferred", queued, "s", against, polled, at_most=0.5)
    yield Result("The floor: a bare deferred task that creates the run", relayed, "s", against, polled)


def on_airflow(postgres: LocalPostgres, linger: str, *cases: Callable[[Bench], Iterator[Result]]) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        # Files are parsed once, so that parsing does not land on some samples and not on others.
        config = {"queues.dispatcher_linger": linger, "dag_processor.min_file_process_interval": 3600}
        airflow = LocalAirflow(Path(folder), postgres, config=config)
        airflow.env |= {"BENCH_NOTES": folder, "BENCH_DSN": airflow.dsn, "PYTHONPATH": str(ROOT)}
        for source in ("dags/queue_system.py", "benchmarks/job_dags.py"):
            shutil.copy(ROOT / source, airflow.dags_folder)
        with connect(airflow.dsn) as db:
            db.migrate()
        with (
            psycopg.connect(airflow.dsn, autocommit=True) as queues,
            psycopg.connect(airflow.metadata_dsn, autocommit=True) as metadata,
        ):
            queues.execute("CREATE TABLE inbox (); CREATE TABLE relay_inbox ()")
            with airflow:
                bench = Bench(airflow, metadata, queues)
                for case in cases:
                    yield from case(bench)
                bench.db.close()


def run(postgres: LocalPostgres) -> Iterator[Result]:
    yield from on_airflow(postgres, "inf", lingering, flood, many_queues)
    yield from on_airflow(postgres, "0", deferred)
