"""The DAGs under test, and the producer that feeds them."""

import itertools
import threading
import time

from airflow_queue_trigger import NewItem
from airflow_queue_trigger.model.errors import DatabaseUnavailable
from tests.support.waiting import wait_until

# Each is the name of a queue and of its DAG.
QUEUES = ("payments", "orders")
MAX_JOBS = 3
LEASE_SECONDS = 8

_DAGS = """
import os, signal, time
from datetime import timedelta
from airflow.sdk import task
from airflow_queue_trigger import QueueDefinition, queue_dag

def record(item, run_id):
    ledger = os.open({ledger!r}, os.O_WRONLY | os.O_APPEND)
    os.write(ledger, f"{{item.data['n']}} {{run_id}} {{os.getpid()}} {{time.time()}}\\n".encode())
    os.close(ledger)
    if item.data.get("deadly"):
        os.kill(os.getpid(), signal.SIGKILL)

def triggered_by(name):
    # Airflow is given room, so that only the trigger holds the cap.
    queue = QueueDefinition(name, lease=timedelta(seconds={lease}))
    return queue_dag(queue, dag_id=name, max_jobs={max_jobs}, items_per_job=200, max_active_runs=50)

@triggered_by("payments")
def payments():
    @task.queue_worker("payments", concurrency=2, max_items=4000, idle_timeout=2)
    def work(item, run_id=None):
        record(item, run_id)
        time.sleep(0.004)
    work()

@triggered_by("orders")
def orders():
    @task.queue_worker("orders", batch_size=20, max_items=4000, idle_timeout=2)
    def work(items, run_id=None):
        for item in items:
            record(item, run_id)
        time.sleep(0.05)
    work()

payments()
orders()
"""


def deploy(cluster, ledger):
    ledger.touch()
    source = _DAGS.format(ledger=str(ledger), lease=LEASE_SECONDS, max_jobs=MAX_JOBS)
    cluster.reparse(cluster.deploy(source))
    wait_until(lambda: len(cluster.db.triggers.list()) == len(QUEUES), 120, 0.5)


def patiently(call):
    while True:
        try:
            return call()
        except DatabaseUnavailable:
            time.sleep(0.3)


class Producer:
    """Numbers the items from 0. References are not unique, so nothing but the client itself prevents a doubled add."""

    def __init__(self, db):
        self.queues = [db.queue(name) for name in QUEUES]
        self.numbered = 0
        self._lock = threading.Lock()

    def number(self, count):
        with self._lock:
            self.numbered += count
            return range(self.numbered - count, self.numbered)

    def add_one(self, queue, **more):
        (n,) = self.number(1)
        patiently(lambda: queue.add({"n": n, **more}, key=f"item {n}"))

    def add_bulk(self, queue, count):
        numbers = self.number(count)
        items = [NewItem({"n": n}, priority=("high", "normal", "low")[n % 3]) for n in numbers]
        patiently(lambda: queue.add_many(items, key=f"items from {numbers.start}"))

    def feed(self, allowed, done):
        """Keeps the count of items up with `allowed()`."""
        for queue in itertools.cycle(self.queues):
            while allowed() - self.numbered < 100:
                if done.wait(0.05):
                    return
            for _ in range(5):
                self.add_one(queue)
            self.add_bulk(queue, 95)
            time.sleep(0.1)
