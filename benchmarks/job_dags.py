"""The DAGs of `benchmarks.jobs`. Each notes the time in a file as the first thing that its task does."""

import os
import time
from pathlib import Path

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, AssetWatcher, task

from airflow_queue_trigger import QueueDAG
from benchmarks.polling_watcher import PollingTrigger


def note(name):
    with Path(os.environ["BENCH_NOTES"], name).open("a") as file:
        file.write(f"{time.time()}\n")


@task
def first(name):
    note(name)


with DAG("rest"):
    first("rest")

with DAG("polled", schedule=Asset("inbox", watchers=[AssetWatcher("poll", PollingTrigger(os.environ["BENCH_DSN"]))])):
    first("polled")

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
