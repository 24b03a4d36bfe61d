from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from airflow_queue_trigger import InvalidInput, NewItem, Status
from airflow_queue_trigger.model.jobs import RunTask
from tests.support.items import item_that_is, sql

HOUR = timedelta(hours=1)


def test_the_overview_has_each_queues_figures(db, queue):
    db.create_queue("Empty", paused=True)
    for status in Status:
        item_that_is(queue, status)
    queue.add({}, postpone_until=datetime.now(UTC) + HOUR)
    db.acting_as("airflow", RunTask("pay", "run-1")).queue("invoices").claim().release()
    sql(db, "UPDATE queues.item SET created_at = created_at - interval '2 hours' WHERE id = 1")

    for _ in ("as tallies", "as roll-ups"):
        empty, stats = db.stats.overview()
        assert stats.counts == queue.counts()
        assert (stats.ready, stats.postponed, stats.running_jobs, stats.pending_jobs) == (2, 1, 1, 0)
        assert 2 * HOUR < stats.oldest_waiting < 3 * HOUR
        assert timedelta(0) < stats.handling_time < HOUR
        assert (len(stats.trend), sum(stats.trend[-2:])) == (24, 4)
        sql(db, "SELECT queues.fold()")
    assert (empty.paused, empty.ready, empty.oldest_waiting, empty.handling_time) == (True, 0, None, None)
    assert [stats.queue for stats in db.stats.overview(["empty", "missing"])] == ["Empty"]
    assert db.stats.overview([]) == []


def test_ready_and_postponed_are_exact_or_absent(db, queue):
    later = datetime.now(UTC) + HOUR
    queue.add_many(NewItem({}, postpone_until=later) for _ in range(600))
    [stats] = db.stats.overview()
    assert (stats.ready, stats.postponed, stats.oldest_waiting) == (0, 600, None)
    queue.add_many({} for _ in range(600))
    [stats] = db.stats.overview()
    assert (stats.ready, stats.postponed, stats.counts["new"]) == (None, None, 1200)


def test_a_series_gives_outcomes_and_backlog_and_a_later_retry_leaves_the_past_backlog(db, queue):
    item_that_is(queue, "new")
    item_that_is(queue, "successful")
    failed = item_that_is(queue, "failed")
    sql(db, "SELECT queues.fold()")
    start = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - 5 * HOUR
    sql(db, "UPDATE queues.result SET ended_at = %(at)s", at=start + 2 * HOUR)
    sql(
        db,
        "WITH gone AS (DELETE FROM queues.rollup RETURNING *) INSERT INTO queues.tally "
        "SELECT CASE kind WHEN 'added' THEN %(added)s ELSE %(ended)s END, seconds, queue_id, items, handled, kind "
        "FROM gone WHERE grain = 'all'",
        added=start + HOUR,
        ended=start + 2 * HOUR,
    )

    def series(**options):
        points = db.stats.series(queue, start, start + 4 * HOUR, **options)
        return [(p.added, p.successful, p.failed, p.retried, p.backlog) for p in points]

    assert series(step=HOUR) == [(0, 0, 0, 0, 0), (3, 0, 0, 0, 3), (0, 1, 1, 0, 1), (0, 0, 0, 0, 1)]
    queue.actions.retry(failed)
    sql(db, "SELECT queues.fold()")
    assert series(step=HOUR) == [(0, 0, 0, 0, 0), (3, 0, 0, 0, 3), (0, 1, 0, 1, 1), (0, 0, 0, 0, 1)]
    assert series()[::12] == series(step=HOUR)
    assert db.stats.series(queue, start)[-1].backlog == 2


def test_days_begin_at_the_queues_midnight_and_bad_ranges_are_refused(db):
    queue = db.create_queue("tokyo", timezone="Asia/Tokyo")
    now = datetime.now(UTC)
    points = db.stats.series(queue, now - timedelta(days=90))
    assert {point.at.astimezone(ZoneInfo("Asia/Tokyo")).hour for point in points} == {0}
    for arguments in ((now, now - HOUR), (now - 100 * HOUR, now, HOUR / 60), (datetime(2020, 1, 1),)):
        with pytest.raises(InvalidInput):
            db.stats.series(queue, *arguments)
