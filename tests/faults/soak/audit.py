"""Holds the queue database to the handlers' ledger and to Airflow's record of runs."""

from collections import Counter
from typing import NamedTuple

from tests.faults.soak.workload import MAX_JOBS, QUEUES
from tests.support.items import assert_counts_exact


class Call(NamedTuple):
    n: int
    run_id: str
    pid: int
    at: float


def read_ledger(path):
    rows = (line.split() for line in path.read_text().splitlines())
    return [Call(int(n), run_id, int(pid), float(at)) for n, run_id, pid, at in rows]


def retry_unhandled(queues, ledger):
    """What a reviewer does: retries the abandoned items that the ledger shows no handler to have seen."""
    handled = {call.n for call in read_ledger(ledger)}
    for queue in queues:
        queue.actions.retry_many([item.id for item in queue.items(status="abandoned") if item.data["n"] not in handled])


def audit(cluster, producer, ledger, frozen_pids):
    """Returns figures, and for each promise the cases that break it."""
    calls = read_ledger(ledger)
    handled = Counter(call.n for call in calls)
    items = [item for queue in producer.queues for item in queue.items()]
    stored = Counter(item.data["n"] for item in items if item.retry_number == 0)
    statuses = Counter(item.status for item in items)
    for queue in producer.queues:
        assert_counts_exact(queue)

    last_call = {(call.run_id, call.pid): call.at for call in calls}

    def worker_lived_on(item):
        pid = int(item.worker.rpartition(":")[2])
        return pid not in frozen_pids and last_call.get((item.run_id, pid), 0) > item.ended_at.timestamp()

    runs = [run for name in QUEUES for run in cluster.created_runs(name)]
    created = Counter(run_id for run_id, _ in runs)
    jobs = [job for name in QUEUES for job in cluster.db.triggers.jobs(name, limit=1_000_000)]
    decided = {job.run_id for job in jobs if job.state != "cancelled"}

    figures = {
        "items": producer.numbered,
        "handler calls": len(calls),
        "successful": statuses["successful"],
        "abandoned after the handler began": statuses["abandoned"],
        "abandoned before it began, and retried": statuses["retried"],
        "jobs": len(decided),
        "runs created": len(runs),
        f"most live runs of one DAG (cap {MAX_JOBS})": max(live for _, live in runs),
    }
    broken = {
        "items lost": [n for n in range(producer.numbered) if not (stored[n] and handled[n])],
        "items stored twice": [n for n, count in stored.items() if count > 1],
        "items handled twice": [n for n, count in handled.items() if count > 1],
        "items unfinished or failed": [i.id for i in items if i.status not in ("successful", "abandoned", "retried")],
        "items taken from a live worker": [
            i.id for i in items if i.status != "successful" and i.ended_at and worker_lived_on(i)
        ],
        "runs doubled or without a job": [run for run, count in created.items() if count > 1 or run not in decided],
        "jobs without a run": sorted(decided - created.keys()),
        "runs over the cap": [run_id for run_id, live in runs if live > MAX_JOBS],
    }
    return figures, broken
