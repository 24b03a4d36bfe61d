"""DAGs with triggers, on the shared real Airflow."""

import textwrap

from airflow_queue_trigger import QueueNotFound
from tests.support.airflow import unique
from tests.support.waiting import wait_until

IMPORTS = """
import os, time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from airflow.sdk import DAG, task
from airflow_queue_trigger import QueueDefinition, QueueHook, SettleBatchOperator, TakeBatchOperator, queue_dag

def hold_until_released(name):
    while not (FOLDER / name).exists():
        time.sleep(0.05)

def record(text):
    with (FOLDER / "record").open("a") as file:
        file.write(f"{text}\\n")
"""


class TriggeredDag:
    """`body` is the DAG's tasks. It may use NAME (the DAG's id and its queue's), `record` and `hold_until_released`."""

    def __init__(self, airflow, deploy, folder, body, settings="", *, prefix="job", queue_settings=""):
        self.airflow, self.name = airflow, unique(prefix)
        self.folder = folder / self.name
        self.folder.mkdir()
        self.source = (
            f"{IMPORTS}\nNAME, FOLDER = {self.name!r}, Path({str(self.folder)!r})\n"
            f"@queue_dag(QueueDefinition(NAME, {queue_settings}), dag_id=NAME, {settings})\ndef job():\n"
            f"{textwrap.indent(textwrap.dedent(body), '    ')}\njob()\n"
        )
        airflow.deploy_example("queue_system.py")
        self.file = deploy(self.source)
        wait_until(self._declared, 60, message="the trigger was never declared")
        self.queue = airflow.db.queue(self.name)

    def _declared(self):
        try:
            return self.airflow.db.triggers.find(self.name)
        except QueueNotFound:
            return None

    def add(self, count):
        self.queue.add_many({"n": n} for n in range(count))

    def release(self, name="go"):
        (self.folder / name).touch()

    @property
    def recorded(self):
        path = self.folder / "record"
        return path.read_text().splitlines() if path.exists() else []

    @property
    def runs(self):
        return self.airflow.run_states(self.name)

    @property
    def reason(self):
        return self.airflow.db.triggers.explain(self.name).reason

    @property
    def alerts(self):
        return [alert.kind for alert in self.airflow.db.alerts.list(queue=self.name)]

    def until(self, condition, timeout=90):
        def report():
            decisions = "\n".join(map(str, self.airflow.db.triggers.decisions(self.name, 5)))
            logs = self.airflow.logs(self.name)[-2500:] + self.airflow.logs("queues_dispatcher")[-1500:]
            return f"{self.queue.counts()}\n{self.runs}\n{decisions}\n{logs}"

        return wait_until(condition, timeout, 0.1, report)

    def until_count(self, status, count, timeout=90):
        self.until(lambda: self.queue.counts()[status] == count, timeout)

    def until_idle(self):
        """No job is live, and the trigger wants none."""
        triggers = self.airflow.db.triggers
        self.until(lambda: not triggers.jobs(self.name, live=True) and not triggers.explain(self.name).start)
