"""Pages read a bounded number of rows, whatever the planner believes about the tables."""

from datetime import UTC, datetime, timedelta

import pytest

from airflow_queue_trigger import BusinessError, ItemFilter, NewItem
from airflow_queue_trigger.queues import matching, reading
from tests.support.items import sql

ITEMS = 12_000
ROWS_READ = """
    SELECT coalesce(sum(pg_stat_get_xact_tuples_returned(oid)), 0)::bigint FROM pg_class
    WHERE relnamespace = 'queues'::regnamespace
"""


def refuse(items):
    raise BusinessError("No")


@pytest.fixture
def rows_read(monkeypatch):
    """How many rows and index entries each search query has read."""
    rows_read = []
    pinned = reading.pinned

    def counting(store, read):
        def counted(link):
            [before] = link.conn.execute(ROWS_READ).fetchone()
            found = read(link)
            rows_read.append(link.conn.execute(ROWS_READ).fetchone()[0] - before)
            return found

        return pinned(store, counted)

    for module in (reading, matching):
        monkeypatch.setattr(module, "pinned", counting)
    monkeypatch.setattr(matching, "_FEW", 200)
    return rows_read


@pytest.mark.parametrize("analyzed", ["never", "when nearly empty", "when full"])
def test_pages_read_few_rows(db, queue, analyzed, rows_read):
    for table in ("item", "result", "ready"):
        sql(db, f"ALTER TABLE queues.{table} SET (autovacuum_enabled = false)")
    if analyzed == "when nearly empty":
        db.create_queue("other").add({}, reference="A")
        sql(db, "ANALYZE queues.item, queues.result, queues.ready")
    queue.add_many(NewItem({}, f"R{n:05}") for n in range(ITEMS))
    queue.work_batches(lambda items: None, size=1000, max_items=ITEMS - 200)
    queue.work_batches(refuse, max_items=100)
    if analyzed == "when full":
        sql(db, "ANALYZE queues.item, queues.result, queues.ready")
    db.store.execute("sweep/vacuum")
    queue.add({}, postpone_until=datetime.now(UTC) + timedelta(hours=1))

    for conditions in (
        {},
        *({"status": status} for status in ("new", "successful", "failed", "abandoned", "in_progress")),
        {"reference": "R06000"},
        {"prefix": "R060"},
        {"prefix": "R"},
        {"reason": "No"},
        {"postponed": True},
        {"reviewer": "ann"},
    ):
        for cursor in ({}, {"newest_first": True}, {"after": ITEMS // 2}, {"before": ITEMS // 2}):
            rows_read.clear()
            page = queue.search.page(ItemFilter(**conditions), limit=20, **cursor)
            assert len(page.items) <= sum(rows_read) < 1000, (conditions, cursor)


def test_the_newest_page_of_a_long_line_reads_neither_the_line_nor_the_results(queue, rows_read):
    queue.add_many({} for _ in range(4000))
    queue.work_batches(lambda items: None, size=1000, max_items=2000)
    for cursor in ({"newest_first": True}, {"after": 1900}, {"after": 3000}):
        rows_read.clear()
        assert len(queue.search.page(ItemFilter(status="new"), limit=20, **cursor).items) == 20
        assert sum(rows_read) < 1000, cursor
