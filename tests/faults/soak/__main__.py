"""Puts items through triggered jobs on a real Airflow while injecting faults, then accounts for every one."""

import argparse
import math
import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import psycopg

from airflow_queue_trigger import QueueError
from airflow_queue_trigger.localdb import LocalPostgres
from tests.faults.cluster import running_cluster
from tests.faults.soak import audit, workload
from tests.faults.soak.faults import Faults
from tests.support.waiting import wait_until

_SECONDS_PER_FAULT = 1.5
_DRAIN_SECONDS = 300
_LULL_SECONDS = 20
# One fault can take away what another was about to strike.
_MISSED = (QueueError, httpx.HTTPError, psycopg.OperationalError, psutil.NoSuchProcess)
_BEGAN = time.monotonic()


def say(text):
    print(f"{time.monotonic() - _BEGAN:5.0f} s  {text}", flush=True)


def inject(faults, wanted, struck):
    """Faults overlap, unless they need the same part."""
    plan = [fault for fault in faults.plan() for _ in range(math.ceil(fault[1] * wanted / 200))]
    faults.random.shuffle(plan)
    waiting, attempts = deque(plan), []

    def attempt(fault):
        name, _, part, strike = fault
        try:
            with faults.reserving(part) as free:
                hit = free and strike()
        except _MISSED:
            hit = False
        if hit:
            struck.append(name)
            say(f"{len(struck)}: {name}")
        else:
            waiting.append(fault)
        return hit

    give_up_at = time.monotonic() + 120 + 4 * wanted * _SECONDS_PER_FAULT
    with ThreadPoolExecutor(32) as threads:
        while len(struck) < wanted and time.monotonic() < give_up_at:
            if waiting:
                attempts.append(threads.submit(attempt, waiting.popleft()))
            time.sleep(0.2)
            if not attempts[-1].done() or attempts[-1].result():
                time.sleep(_SECONDS_PER_FAULT - 0.2)
    for ended in attempts:
        ended.result()


def drain(cluster, queues):
    """Nothing helps the triggers along here: they must find their own way back."""

    def unfinished():
        counts = [queue.counts() for queue in queues]
        jobs = [job for queue in queues for job in cluster.db.triggers.jobs(queue.name, live=True)]
        cleared = [state for queue in queues for state in cluster.run_states(queue.name).values()]
        return (
            sum(count["new"] + count["in_progress"] for count in counts) or jobs or {"queued", "running"} & {*cleared}
        )

    def report():
        return [(queue.counts(), cluster.db.triggers.explain(queue.name).sentence) for queue in queues]

    wait_until(lambda: not unfinished(), _DRAIN_SECONDS, 1, report)


def soak(cluster, folder, options):
    ledger = folder / "ledger"
    workload.deploy(cluster, ledger)
    producer = workload.Producer(cluster.db)
    faults = Faults(cluster, producer, random.Random(options.seed))
    struck, first_seen, done = [], {}, threading.Event()

    def allowed():
        # Items keep pace with the faults, so that each fault meets work in flight. A lull means that one finds none.
        if time.monotonic() > first_seen.setdefault(len(struck), time.monotonic()) + _LULL_SECONDS:
            return math.inf
        return options.items * min(len(struck) + 3, options.faults) // options.faults

    with ThreadPoolExecutor() as threads:
        feeding = threads.submit(producer.feed, allowed, done)
        try:
            inject(faults, options.faults, struck)
        finally:
            done.set()
    feeding.result()
    for queue, sharing in zip(producer.queues, (2, 1), strict=True):
        producer.add_bulk(queue, max(options.items - producer.numbered, 0) // sharing)

    say(f"The faults are over, with {len(audit.read_ledger(ledger)):,} items handled. Draining.")
    drain(cluster, producer.queues)
    audit.retry_unhandled(producer.queues, ledger)
    drain(cluster, producer.queues)
    say("Drained.")

    figures, broken = audit.audit(cluster, producer, ledger, faults.frozen_pids)
    broken["faults that never struck"] = list(range(len(struck), options.faults))
    for name, count in [*Counter(struck).most_common(), ("faults in all", len(struck)), *figures.items()]:
        print(f"{count:9,}  {name}")
    for name, cases in broken.items():
        print(f"{len(cases):9,}  {name}", *cases[:10])
    return not any(broken.values())


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.soak", description=__doc__)
    parser.add_argument("--items", type=int, default=200_000)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1, help="decides the order of the faults")
    options = parser.parse_args()
    if min(options.items, options.faults) < 1:
        parser.error("--items and --faults must be at least 1")

    folder = Path(tempfile.mkdtemp(prefix="queues-soak-"))
    say(f"Starting Postgres and Airflow in {folder}, which is kept if the soak fails.")
    with (
        LocalPostgres(folder / "metadata-server", settings={"fsync": "off"}) as metadata_server,
        running_cluster(folder, metadata_server, {"core.parallelism": 10}) as cluster,
    ):
        passed = soak(cluster, folder, options)
    say("Passed." if passed else "FAILED.")
    if passed:
        shutil.rmtree(folder)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
