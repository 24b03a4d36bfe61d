"""Pages and list calls, through Airflow's API server, with 5 million items in 200 queues."""

import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path

import httpx
import psycopg

from airflow_queue_trigger import Calendar, Database, ItemFilter, connect
from airflow_queue_trigger.demo.launcher import LocalAirflow
from airflow_queue_trigger.localdb import LocalPostgres

from .filling import add_finished, add_waiting
from .processes import seconds
from .results import Result


@contextmanager
def served(postgres: LocalPostgres) -> Iterator[tuple[Database, str, httpx.Client]]:
    with tempfile.TemporaryDirectory() as folder:
        airflow = LocalAirflow(Path(folder), postgres, components=["api-server"])
        with connect(airflow.dsn) as db, airflow:
            db.migrate()
            headers = {"Authorization": f"Bearer {airflow.api.token}"}
            with httpx.Client(base_url=f"{airflow.url}/queues/", headers=headers, timeout=300, trust_env=False) as http:
                http.event_hooks["response"] = [
                    lambda reply: reply.is_error and reply.read() and reply.raise_for_status()
                ]
                yield db, airflow.dsn, http


def _fill(db: Database, dsn: str) -> None:
    """One queue has a million items, a fifth of them waiting. The other 199 share four million."""
    db.calendars.save(Calendar("office", "Asia/Tokyo", country="JP", weekly_days_off=["sat", "sun"]))
    for number in range(200):
        queue = db.create_queue(f"q{number}", sla=timedelta(hours=8))
        finished, waiting = (800_000, 200_000) if number == 0 else (19_100, 1001)
        add_finished(dsn, queue, finished)
        add_waiting(queue, waiting)
        queue.review.assign(ItemFilter(status="failed", reason="Reason 1"), "admin")
        db.triggers.create(queue.name, f"dag{number}", max_jobs=3, items_per_job=10)
    db.sla.check()
    # Otherwise autovacuum does it during the timings.
    with psycopg.connect(dsn, autocommit=True) as conn:
        conn.execute("VACUUM ANALYZE")


def run(postgres: LocalPostgres) -> Iterator[Result]:
    with served(postgres) as (db, dsn, http):
        _fill(db, dsn)
        deep = db.queue("q0").search.page(ItemFilter(reference="DONE-400000")).items[0].id
        filters = ["", "status=new", "status=failed", "status=successful", f"after={deep}"]
        filters += ["reference=DONE-400000", "prefix=DONE-7999", "prefix=DONE-", "reference=missing"]
        groups = {
            "page": [
                *(
                    "",
                    "triggers",
                    "trigger?queue=q0",
                    "alerts",
                    "calendars",
                    "calendar?name=office",
                    f"items/{deep}",
                ),
                *(f"review?whose={whose}" for whose in ("mine", "all", "unassigned")),
                *(f"queue?queue=q0&{query}" for query in filters),
            ],
            "list call": [
                *(f"api/v1/{path}" for path in ("queues", "stats", "triggers", "alerts", "reviews", "reviews/groups")),
                *(f"api/v1/queues/q0/{path}" for path in ("series", "counts", "trigger/explain")),
                *(f"api/v1/queues/q0/items?{query}" for query in filters),
                *(f"uipath/orchestrator_/odata/QueueItems?{query}" for query in ("$top=100", "$top=100&$skip=500000")),
                "uipath/orchestrator_/odata/QueueItems?$filter=Reference eq 'DONE-400000'",
            ],
        }

        for kind, paths in groups.items():
            times = {
                path: statistics.median(seconds(partial(http.get, path)) * 1000 for _ in range(5)) for path in paths
            }
            yield Result(f"Median of {len(paths)} {kind}s", statistics.median(times.values()), "ms", at_most=200)
            for path in sorted(times, key=times.get, reverse=True)[:2]:
                yield Result(f"Slow {kind}: `/queues/{path}`", times[path], "ms", at_most=200)
