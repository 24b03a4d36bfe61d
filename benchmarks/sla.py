"""How long a prediction over a million items takes, and the SLA DAG's work for 500 queues."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import psycopg

from airflow_queue_trigger import Calendar, NewItem, Queue, connect
from airflow_queue_trigger.localdb import LocalPostgres

from .processes import seconds
from .results import Result


def _fill(queue: Queue, count: int, first_due: timedelta, postpone_every: int) -> None:
    """Each item has its own deadline within the day, and a risk deadline half an hour before it."""
    first, step = datetime.now(UTC) + first_due, timedelta(hours=22) / count
    queue.add_many(
        NewItem(
            {},
            deadline=(deadline := first + number * step),
            risk_deadline=deadline - timedelta(minutes=30),
            postpone_until=None if number % postpone_every else deadline - timedelta(hours=1),
        )
        for number in range(count)
    )


def run(postgres: LocalPostgres) -> Iterator[Result]:
    items, queues, items_per_queue = 1_000_000, 500, 200
    with postgres.temporary_database() as dsn, connect(dsn) as db, psycopg.connect(dsn, autocommit=True) as conn:
        db.migrate()

        def give_history(handling_seconds: int) -> None:
            conn.execute(
                "INSERT INTO queues.tally (at, queue_id, kind, items, handled, seconds)"
                " SELECT now(), id, 'successful', 0, 1, %s FROM queues.queue",
                [handling_seconds],
            )

        large = db.create_queue("large", sla=timedelta(hours=2))
        _fill(large, items, timedelta(hours=1), postpone_every=1000)
        give_history(2)
        yield Result(f"Prediction over {items:,} waiting items", seconds(large.sla.predict), "s", at_most=2)
        large.drop(force=True)
        conn.execute("VACUUM queues.ready, queues.item")

        db.calendars.save(Calendar("office", "Asia/Tokyo", working_hours="06:00-22:00"))
        for number in range(queues):
            queue = db.create_queue(f"queue {number}", sla=timedelta(hours=2), sla_calendar="office")
            # Every other queue has overdue items, and all have more than their worker can do.
            _fill(queue, items_per_queue, timedelta(hours=1 if number % 2 else -1), postpone_every=20)
        give_history(600)
        yield Result(f"SLA check of {queues} queues, all with alerts", seconds(db.sla.check), "s", at_most=10)
