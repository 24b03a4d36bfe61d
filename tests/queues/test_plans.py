"""Bounds the rows that each hot call reads, so that a bad plan fails without any timing."""

from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from airflow_queue_trigger import NewItem, connect
from airflow_queue_trigger.queues.dispatch.evaluation import evaluate

EACH = 6000
# Rows, and also pages, since a scan can filter a whole index without returning a row. These count within a transaction.
READ = """
SELECT sum(pg_stat_get_xact_tuples_returned(oid)), sum(pg_stat_get_xact_blocks_fetched(oid))
FROM pg_class WHERE relnamespace = 'queues'::regnamespace AND relkind IN ('r', 'i')
"""


class Meter:
    """Routes all of a database's calls through one connection, in a transaction that is rolled back."""

    def __init__(self, db, monkeypatch):
        # Its thread would share the connection, and add its own reads.
        db.heartbeat.stop()
        self.link = db.store.listening_link()
        self.db, self.monkeypatch = db, monkeypatch

    def __call__(self, action):
        conn = self.link.conn
        with self.monkeypatch.context() as patch, conn.transaction(force_rollback=True):
            patch.setattr(self.db.store, "repeatable", lambda call, keep_trying=None: call(self.link, False))
            patch.setattr(self.db.store, "transaction", lambda: self.db.store.within(conn))
            before = conn.execute(READ).fetchone()
            action()
            return [after - earlier for after, earlier in zip(conn.execute(READ).fetchone(), before, strict=True)]


def later():
    return datetime.now(UTC) + timedelta(days=1)


def fill(queue, count, tag):
    queue.add_many(NewItem({}, f"done-{tag}-{n}", "high") for n in range(count))
    queue.work_batches(lambda items: None, size=1000, max_items=count)
    queue.add_many(NewItem({}, f"later-{tag}-{n}", postpone_until=later()) for n in range(count))
    queue.add_many(NewItem({}, f"ready-{tag}-{n}") for n in range(count))


def fail_for_retry(item):
    raise ConnectionError


# Each with the number of items that it handles.
CALLS = {
    "add": (1, lambda queue: queue.add({}, reference="one")),
    "add postponed": (1, lambda queue: queue.add({}, reference="one", postpone_until=later())),
    "bulk add": (50, lambda queue: queue.add_many(NewItem({}, f"bulk-{n}") for n in range(50))),
    "bulk add of duplicates": (
        50,
        lambda queue: queue.add_many((NewItem({}, f"ready-small-{n}") for n in range(50)), skip_duplicates=True),
    ),
    "take and succeed": (3, lambda queue: queue.work(lambda item: None, max_items=3)),
    "take and retry": (1, lambda queue: queue.work(fail_for_retry, max_items=1)),
    "take a batch": (20, lambda queue: queue.work_batches(lambda items: None, size=10, max_items=20)),
    "take and postpone": (1, lambda queue: queue.claim(renew=False).postpone(later())),
    "take by reference": (1, lambda queue: queue.claim(reference="ready-small-40", renew=False).report("x")),
    "add and take": (1, lambda queue: queue.add_and_claim(NewItem({}, "one"), renew=False)),
    "counts": (1, lambda queue: queue.counts()),
    "evaluate": (100, lambda queue: evaluate(queue.db.store, queue.id, "test")),
    "look": (1, lambda queue: queue.db.store.all("triggers/look")),
}


@pytest.mark.parametrize("statistics", ["none", "from when it was small", "fresh"])
def test_hot_calls_read_only_what_they_handle(dsn, monkeypatch, statistics):
    with connect(dsn) as db, psycopg.connect(dsn, autocommit=True) as conn:
        queue = db.create_queue("q", unique_references=True, max_retries=1)
        db.triggers.create("q", "pay")
        meter = Meter(db, monkeypatch)
        fill(queue, 50, "small")
        if statistics != "none":
            conn.execute("VACUUM ANALYZE")
        # Plans are cached now, while the tables are small.
        for _, call in list(CALLS.values()) * 6:
            meter(lambda call=call: call(queue))

        fill(queue, EACH, "large")
        db.store.execute("sweep/fold")
        conn.execute("VACUUM ANALYZE" if statistics == "fresh" else "VACUUM queues.ready, queues.tally")

        read = {name: meter(lambda call=call: call(queue)) for name, (_, call) in CALLS.items()}
        scan = meter(lambda: meter.link.conn.execute("SELECT count(data) FROM queues.item"))
        meter.link.conn.close()

    def within_bounds(items, rows, pages):
        return rows <= 100 + 15 * items and pages <= 120 + 30 * items

    assert {name: cost for name, cost in read.items() if not within_bounds(CALLS[name][0], *cost)} == {}
    assert not within_bounds(100, *scan)


def test_a_take_that_resumes_reads_none_of_the_dead_rows_at_the_head(queue, dsn, monkeypatch):
    meter = Meter(queue.db, monkeypatch)
    first = queue.add({})
    queue.add_many({} for _ in range(40_000))
    with psycopg.connect(dsn) as old, meter.link.conn as conn:
        old.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        old.execute("SELECT count(*) FROM queues.ready")
        queue.work_batches(lambda items: None, size=10_000, max_items=40_000)
        take = "SELECT id FROM queues.take(NULL, %s, gen_random_uuid(), 'w', NULL, 1, NULL, false, %s)"
        pages = [
            meter(lambda after=after: conn.execute(take, [queue.id, after]))[1] for after in (None, first + 39_999)
        ]
    assert pages[0] > 300
    assert pages[1] < 40
