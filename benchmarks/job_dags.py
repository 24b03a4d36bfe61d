"""The DAGs of `benchmarks.jobs`. Each notes the time in a file as the first thing that its task does."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, Asset, AssetWatcher, task

from airflow_queue_trigger import QueueDAG
from benchmarks.watchers import PollingTrigger

DSN = os.environ["BENCH_DSN"]


def note(name):
    with Path(os.environ["BENCH_NOTES"], name).open("a") as file:
        file.write(f"{time.time()}\n")


@task
def first(name):
    note(name)


with DAG("rest"):
    first("rest")

with DAG("polled", schedule=Asset("inbox", watchers=[AssetWatcher("poll", PollingTrigger(DSN, "inbox", 5))])):
    first("polled")


class Relay(TriggerDagRunOperator):
    """The least that a deferred task can do to start a run: it wakes within 20 ms, and decides nothing."""

    def execute(self, context):
        self.defer(trigger=PollingTrigger(DSN, "relay_inbox", 0.02), method_name="woken")

    def woken(self, context, event):
        super().execute(context)


with DAG("relay", schedule="@continuous", start_date=datetime(2026, 1, 1, tzinfo=UTC), max_active_runs=1) as relay:
    Relay(task_id="relay", trigger_dag_id="relayed")
relay.is_paused_upon_creation = True

with DAG("relayed"):
    first("relayed")

with QueueDAG("queued", "queued"):

    @task.queue_worker("queued", pre_execute=lambda context: note("queued task"))
    def handle(item):
        if item.data.get("note"):
            note("queued")

    handle()

with DAG("mapped"):

    @task
    def each(n):
        pass

    each.expand(n=list(range(100)))

with QueueDAG("flood", "flood", max_jobs=1000, items_per_job=1, reevaluate_on_completion=False):
    EmptyOperator(task_id="nothing")
