"""The faults. Each returns whether it struck; one that found no target is tried again later, and not counted."""

import threading
import time
from contextlib import contextmanager, suppress

import psutil
import psycopg

from airflow_queue_trigger import QueueError
from tests.faults import proxy
from tests.faults.soak.workload import LEASE_SECONDS, QUEUES, patiently

# Past the lease, and past the few seconds that a sweep allows after it.
_LONG = LEASE_SECONDS + 6


class Faults:
    def __init__(self, cluster, producer, random):
        self.cluster, self.producer, self.random = cluster, producer, random
        self.frozen_pids = set()
        self._in_use = set()
        self._lock = threading.Lock()

    def plan(self):
        """Each fault's name, its share of 200, the part that it needs to itself, and how it is done."""
        return [
            ("reply to an add lost", 16, "add", self.lose_add),
            ("reply to a bulk add lost", 16, "bulk", self.lose_bulk),
            ("reply to a take lost", 10, "take", lambda: self.lose(proxy.TAKE)),
            ("reply to a result lost", 24, "result", lambda: self.lose(proxy.RESULT_AND_TAKE)),
            ("every connection cut", 12, "network", self.cut),
            ("network down for longer than the lease", 3, "network", self.long_outage),
            ("Postgres crashed", 8, "network", self.crash_postgres),
            ("notifications dropped", 6, "notifications", self.drop_notifications),
            ("producer's transaction held open", 10, "transaction", self.hold_transaction),
            ("worker killed", 14, "signal", lambda: self.on_worker(psutil.Process.kill)),
            ("worker sent SIGTERM", 10, "signal", lambda: self.on_worker(psutil.Process.terminate)),
            ("worker frozen past its lease", 7, "freeze", lambda: self.on_worker(self.freeze)),
            ("item that kills its worker", 6, "deadly", self.add_deadly),
            ("run marked failed", 7, "run", lambda: self.on_run("running", self.mark_failed)),
            ("running task cleared", 7, "run", lambda: self.on_run("running", self.cluster.api.clear_run)),
            ("old run cleared", 5, "run", lambda: self.on_run("success", self.cluster.api.clear_run)),
            ("job's DAG paused", 4, "pause", self.pause),
            ("queued run deleted", 4, "queued", self.delete_queued_run),
            ("dispatcher killed", 9, "dispatcher", lambda: self.on_dispatcher(psutil.Process.kill)),
            ("dispatcher frozen", 2, "dispatcher", lambda: self.on_dispatcher(self.freeze)),
            ("recheck racing the dispatcher", 9, "recheck", self.recheck),
            ("triggerer killed", 3, "airflow", lambda: self.kill("triggerer")),
            ("scheduler killed with its tasks", 3, "airflow", lambda: self.kill("scheduler")),
            ("API server killed", 3, "airflow", lambda: self.kill("api-server")),
            ("second scheduler, then killed", 1, "second", lambda: self.second("scheduler")),
            ("second triggerer, then killed", 1, "second", lambda: self.second("triggerer")),
        ]

    @contextmanager
    def reserving(self, part):
        with self._lock:
            free = part not in self._in_use
            self._in_use.add(part)
        try:
            yield free
        finally:
            if free:
                self._in_use.discard(part)

    def _any_queue(self):
        return self.random.choice(self.producer.queues)

    def lose(self, call, cause=lambda: None):
        lost = self.cluster.proxy.lose_reply(call)
        cause()
        return lost.wait(10)

    def lose_add(self):
        return self.lose(proxy.ADD, lambda: self.producer.add_one(self._any_queue()))

    def lose_bulk(self):
        queue = self._any_queue()

        def items(numbers):
            yield from ({"n": n} for n in numbers)
            # This late, the next commit is hardly ever another client's.
            lost.append(self.cluster.proxy.lose_reply(proxy.COMMIT))

        lost, numbers = [], self.producer.number(20)
        patiently(lambda: queue.add_many(items(numbers), key=f"items from {numbers.start}"))
        return lost[-1].wait(5)

    def cut(self):
        self.cluster.proxy.cut()
        return True

    def long_outage(self):
        with self.cluster.proxy.outage():
            time.sleep(_LONG)
        return True

    def crash_postgres(self):
        self.cluster.queue_server.crash()
        self.cluster.queue_server.start()
        return True

    def drop_notifications(self):
        network = self.cluster.proxy
        before, network.dropping_notifications = network.dropped_notifications, True
        time.sleep(8)
        network.dropping_notifications = False
        return network.dropped_notifications > before

    def hold_transaction(self):
        """Its item commits after thousands that have higher ids."""
        queue, (n,) = self._any_queue(), self.producer.number(1)
        try:
            with psycopg.connect(self.cluster.queue_server.dsn()) as conn:
                queue.add({"n": n}, key=f"item {n}", conn=conn)
                time.sleep(10)
        except (psycopg.OperationalError, QueueError):
            patiently(lambda: queue.add({"n": n}, key=f"item {n}"))
            return False
        return True

    def add_deadly(self):
        self.producer.add_one(self._any_queue(), deadly=True)
        return True

    def freeze(self, process):
        self.frozen_pids.add(process.pid)
        process.suspend()
        time.sleep(_LONG)
        with suppress(psutil.NoSuchProcess):
            process.resume()

    def on_worker(self, harm):
        """Picks one that holds items."""
        workers = [process for dag_id in QUEUES for process in self.cluster.running_tasks(dag_id).values()]
        with psycopg.connect(self.cluster.queue_server.dsn()) as conn:
            holders = {int(name.rpartition(":")[2]) for (name,) in conn.execute("SELECT worker FROM queues.lease")}
        busy = [worker for worker in workers if worker.pid in holders - self.frozen_pids]
        if busy:
            harm(self.random.choice(busy))
        return bool(busy)

    def on_dispatcher(self, harm):
        if process := self.cluster.dispatcher():
            harm(process)
        return bool(process)

    def on_run(self, task_state, harm):
        query = "SELECT dag_id, run_id FROM task_instance WHERE dag_id = ANY (%s) AND state = %s"
        if runs := self.cluster.metadata(query, list(QUEUES), task_state):
            harm(*self.random.choice(runs))
        return bool(runs)

    def mark_failed(self, dag_id, run_id):
        self.cluster.api.set_run_state(dag_id, run_id, "failed")

    def pause(self):
        dag_id = self.random.choice(QUEUES)
        self.cluster.metadata("UPDATE dag SET is_paused = true WHERE dag_id = %s", dag_id)
        time.sleep(5)
        self.cluster.metadata("UPDATE dag SET is_paused = false WHERE dag_id = %s", dag_id)
        return True

    def delete_queued_run(self):
        """A run is queued for too short a time to catch it through the REST API, which deletes the same row."""
        query = """
            DELETE FROM dag_run WHERE id = (
                SELECT id FROM dag_run WHERE dag_id = ANY (%s) AND state = 'queued' AND clear_number = 0
                  AND queued_at < now() - interval '0.1 seconds' LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id
        """
        give_up_at = time.monotonic() + 10
        while time.monotonic() < give_up_at:
            if self.cluster.metadata(query, list(QUEUES)):
                return True
            time.sleep(0.15)
        return False

    def recheck(self):
        self.cluster.api.trigger("queues_recheck")
        return True

    def kill(self, component):
        self.cluster.kill(component)
        self.cluster.launch(component)
        time.sleep(20)
        return True

    def second(self, component):
        self.cluster.launch_second(component)
        time.sleep(35)
        self.cluster.kill(f"second-{component}")
        return True
