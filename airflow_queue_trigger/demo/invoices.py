"""The demo's story: sample invoices go in, and dags/pay_invoices.py pays them."""

import time
from collections import Counter
from datetime import UTC, datetime

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from airflow_queue_trigger.demo.launcher import LocalAirflow
from airflow_queue_trigger.model.errors import QueueError, QueueNotFound
from airflow_queue_trigger.model.items import Item, NewItem, Status
from airflow_queue_trigger.queues.database import Database
from airflow_queue_trigger.queues.queue import Queue

_QUEUE = "invoices"
_DAG_ID = "pay_invoices"
_NEEDED_FILES = ("pay_invoices.py", "queue_system.py")
_PATIENCE_SECONDS = 180
_SAMPLES = 40
_SUPPLIERS = (
    "Alder Paper",
    "Brightwell Energy",
    "Cobalt Freight",
    "山田製作所",
    "Müller Werkzeuge",
    "Fernhill Catering",
)
_TROUBLE: dict[int, dict[str, object]] = {
    5: {"bank": "Southern Savings"},
    9: {"amount": -120.0},
    14: {"bank": "Harbour Trust"},
    22: {"amount": 48_500.0},
    27: {"bank": "Southern Savings"},
}
_UNFINISHED = (Status.NEW, Status.IN_PROGRESS, Status.RETRIED)


def wait_for_queue(database: Database, airflow: LocalAirflow) -> Queue:
    """The DAG declares its queue, which appears once Airflow has loaded the file."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return database.queue(_QUEUE)
        except QueueNotFound:
            _check_health(airflow, deadline)
            time.sleep(0.5)


def pay_samples(console: Console, queue: Queue, airflow: LocalAirflow) -> None:
    """Add the samples, and report on them until each has its result and the jobs have ended."""
    known_runs = {run["dag_run_id"] for run in airflow.api.runs(_DAG_ID)}
    # References are unique, so each run of the demo needs its own.
    prefix = f"INV-{datetime.now(UTC):%y%m%d-%H%M%S}-"
    queue.add_many(_sample(prefix, number) for number in range(1, _SAMPLES + 1))
    console.print(f"Added {_SAMPLES} invoices to the queue {_QUEUE!r}. Its trigger now starts {_DAG_ID}.")

    columns = ("Invoices", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console) as progress:
        bar = progress.add_task("", total=_SAMPLES)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        jobs = 0
        while True:
            attempts = list(queue.items(prefix=prefix))
            runs = airflow.api.runs(_DAG_ID)
            for run in runs:
                if run["dag_run_id"] not in known_runs:
                    known_runs.add(run["dag_run_id"])
                    jobs += 1
                    console.print(f"Job {jobs} started, as DAG run {run['dag_run_id']}")
            finished = sum(item.status not in _UNFINISHED for item in attempts)
            progress.update(bar, completed=finished)
            ours = {item.run_id for item in attempts}
            if finished >= _SAMPLES and all(run["end_date"] for run in runs if run["dag_run_id"] in ours):
                break
            _check_health(airflow, deadline)
            time.sleep(0.5)
    _summarize(console, attempts, jobs)


def _sample(prefix: str, number: int) -> NewItem:
    data = {
        "supplier": _SUPPLIERS[number % len(_SUPPLIERS)],
        "amount": round(40 + number * 7919 % 4000 * 0.97, 2),
        "currency": "EUR",
        "bank": "First Union",
    }
    return NewItem(data | _TROUBLE.get(number, {}), reference=f"{prefix}{number:02}")


def _summarize(console: Console, attempts: list[Item], jobs: int) -> None:
    counts = Counter(item.status for item in attempts)
    console.print(
        f"Done in {jobs} DAG runs: {counts[Status.SUCCESSFUL]} successful, {counts[Status.FAILED]} failed, "
        f"{counts[Status.RETRIED]} attempts retried. Some samples are meant to fail:"
    )
    for item in attempts:
        if item.failure and item.status != Status.RETRIED:
            retries = f" after {item.retry_number} retries" if item.retry_number else ""
            kind = f"{item.failure.kind} failure" if item.failure.kind else item.status
            console.print(f"  {item.reference}  {kind}{retries}: {item.failure.reason}")


def _check_health(airflow: LocalAirflow, deadline: float) -> None:
    airflow.check_running()
    if time.monotonic() < deadline:
        return
    errors = airflow.api.import_errors()
    causes = [f"{airflow.dags_folder / name} has an error:\n{errors[name]}" for name in _NEEDED_FILES if name in errors]
    raise QueueError(
        f"The sample invoices were not paid within {_PATIENCE_SECONDS} s. Airflow's logs are in {airflow.airflow_home}. "
        "To start afresh, choose an empty folder with --home.\n" + "\n".join(causes)
    )
