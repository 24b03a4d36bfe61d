"""Large queues, made quickly."""

from datetime import UTC, datetime, timedelta

import psycopg

from airflow_queue_trigger import NewItem, Queue

from .contenders import payload

# The rows that working them would leave, spread over a day, with one in 50 failed. Working 5 million takes too long.
_FINISHED = """
WITH made AS (
    INSERT INTO queues.item (queue_id, created_at, priority, reference, data)
    SELECT %(queue)s, now() - interval '1 day' * (1 - n::float8 / %(count)s), 1, 'DONE-' || n,
           format('{"n":%%s,"supplier":"Supplier %%s","amount":12.5,"currency":"EUR"}', n, mod(n, 997))::json
    FROM generate_series(1, %(count)s) n RETURNING id, created_at
), ended AS (
    INSERT INTO queues.result (item_id, queue_id, status, started_at, ended_at, worker, failure_kind, reason)
    SELECT id, %(queue)s, CASE WHEN failed THEN 'failed' ELSE 'successful' END::queues.status, created_at, created_at,
           'bench', CASE WHEN failed THEN 'business' END, CASE WHEN failed THEN 'Reason ' || mod(id, 7) END
    FROM made, LATERAL (SELECT mod(id, 50) = 0 AS failed) f RETURNING status, ended_at
)
INSERT INTO queues.tally (at, queue_id, kind, items, handled, seconds)
SELECT minute, %(queue)s, kind, n, handled, handled / 2.0
FROM (SELECT date_trunc('minute', ended_at) AS minute, status::text, count(*) AS n FROM ended GROUP BY 1, 2) g,
     LATERAL (VALUES ('added', 0), (status, n)) kinds (kind, handled)
"""


def add_finished(dsn: str, queue: Queue, count: int) -> None:
    with psycopg.connect(dsn) as conn:
        conn.execute(_FINISHED, {"queue": queue.id, "count": count})
        conn.execute("SELECT queues.fold()")


def add_waiting(queue: Queue, count: int, *, postponed: bool = False) -> None:
    until = datetime.now(UTC) + timedelta(days=1) if postponed else None
    queue.add_many(NewItem(payload(n), f"INV-{n:07}", postpone_until=until) for n in range(count))
