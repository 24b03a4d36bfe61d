from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from airflow_queue_trigger import DuplicateReference, ItemFilter, ItemNotFound, Status
from airflow_queue_trigger.model.jobs import RunTask
from airflow_queue_trigger.queues import acting, housekeeping
from tests.support.items import item_that_is, sql
from tests.support.waiting import wait_until

DAY = timedelta(days=1)
INSTANT = timedelta(microseconds=1)


def ids(queue):
    return [item.id for item in queue.items()]


def test_nothing_goes_by_default_or_before_its_time(db, queue):
    old, recent = item_that_is(queue, "successful"), item_that_is(queue, "successful")
    sql(db, "UPDATE queues.result SET ended_at = now() - interval '2 days' WHERE item_id = %(id)s", id=old)
    assert housekeeping.run(db)["items"] == 0
    queue.update(retention=DAY)
    assert housekeeping.run(db)["items"] == 1
    assert ids(queue) == [recent]


@pytest.mark.parametrize("action", ["delete", "archive"])
def test_totals_charts_and_references_outlive_the_items(db, action, monkeypatch):
    monkeypatch.setattr(acting, "CHUNK", 2)
    queue = db.create_queue("paid", unique_references=True, retention=INSTANT, retention_action=action)
    made = {status: item_that_is(queue, status, status.value) for status in Status}
    queue.comments.add(made["failed"], "Seen")
    queue.review.verify(made["failed"])
    queue.review.verify(made["abandoned"])
    now = datetime.now(UTC)

    def figures():
        [stats] = db.stats.overview()
        return queue.counts(), stats.handling_time, sum(stats.trend), db.stats.series(queue, now - DAY, now + DAY)

    before = figures()
    assert queue.retention.apply() == 4
    assert figures() == before
    assert [item.status for item in queue.items()] == ["new", "in_progress", "retried", "new"]
    assert queue.search.count().value == 4
    assert queue.search.count(ItemFilter(status="new")).value == 2
    with pytest.raises(DuplicateReference, match="retention"):
        queue.add({}, reference="successful")
    assert len(list(queue.retention.archived())) == (4 if action == "archive" else 0)
    for table in ("event", "review", "comment", "result"):
        assert sql(db, f"SELECT 1 FROM queues.{table} WHERE item_id NOT IN (SELECT id FROM queues.item)") == []
    queue.drop(force=True)
    assert sql(db, "SELECT 1 FROM queues.archive") == []


def test_an_archived_item_reads_as_it_did(db, queue):
    queue.update(retention=INSTANT)
    item_that_is(queue, "successful", "other")
    item_id = queue.add({"名前": [1, 2.5]}, reference="A", deadline=datetime.now(UTC))
    db.acting_as("airflow", RunTask("pay", "run-1")).queue("invoices").claim().fail("No", details="Trace")
    queue.review.verify(item_id)
    queue.comments.edit(queue.comments.add(item_id, "Paid").id, "Paid by hand")
    before = queue.item(item_id), queue.history(item_id), queue.comments.list(item_id)
    queue.retention.apply()
    archived = queue.retention.archived_item(item_id)
    assert (archived.item, archived.history, archived.comments) == before
    assert list(queue.retention.archived("A")) == [archived]
    assert sql(db, "SELECT reason, run_id FROM queues.archive WHERE reference = 'A'") == [("No", "run-1")]
    with pytest.raises(ItemNotFound, match="archive"):
        queue.item(item_id)
    with pytest.raises(ItemNotFound):
        queue.retention.archived_item(item_id + 1)


def test_a_chain_stays_whole_while_an_attempt_is_live_or_in_review(queue):
    queue.update(retention=INSTANT)
    item_that_is(queue, "retried")
    assert queue.retention.apply() == 0
    taken = queue.claim()
    assert queue.retention.apply() == 0
    taken.fail("Again")
    queue.review.start(taken.id)
    assert queue.retention.apply() == 0
    queue.review.verify(taken.id)
    assert queue.retention.apply() == 2


@pytest.mark.parametrize(("answer", "removed"), [("verify", 1), ("delete", 1), ("retry", 2)])
def test_an_abandoned_item_stays_until_someone_answers_for_it(queue, answer, removed):
    queue.update(retention=INSTANT)
    abandoned = item_that_is(queue, "abandoned")
    assert queue.retention.apply() == 0
    getattr(queue.review if answer == "verify" else queue.actions, answer)(abandoned)
    queue.work(lambda item: None)
    assert queue.retention.apply() == removed


def test_an_abandoned_attempt_goes_with_its_automatic_retry(queue):
    queue.update(retention=INSTANT, retry_abandoned=True, max_retries=1)
    item_that_is(queue, "abandoned")
    queue.claim().succeed()
    assert queue.retention.apply() == 2


def test_an_item_retried_while_retention_waits_for_it_stays(db, queue):
    queue.update(retention=INSTANT)
    failed = item_that_is(queue, "failed")
    with ThreadPoolExecutor(1) as pool:
        with db.store.transaction() as session:
            session.value("actions/seize", queue=queue.id, ids=[failed], statuses=["failed"])
            [retry] = session.value("actions/retry", queue=queue.id, ids=[failed], actor="ann")
            removed = pool.submit(queue.retention.apply)
            wait_until(lambda: sql(db, "SELECT 1 FROM pg_locks WHERE NOT granted"))
        assert removed.result() == 0
    assert ids(queue) == [failed, retry]


def test_housekeeping_clears_only_what_has_had_its_day(db, queue):
    for run in ("used", "idle", "recent"):
        if run == "used":
            queue.add({})
        db.acting_as("airflow", RunTask("pay", run)).queue("invoices").work(lambda item: None)
    sql(db, "UPDATE queues.job SET ended_at = now() - CASE run_id WHEN 'recent' THEN 1 ELSE 40 END * interval '1 day'")
    queue.add_many([{}], key="kept")
    sql(db, "INSERT INTO queues.receipt SELECT id, 'old', 0, 0, now(), gen_random_uuid(), now() FROM queues.queue")
    sql(db, "SELECT queues.fold()")
    sql(db, "INSERT INTO queues.tally SELECT now() - interval '3 days', 0, id, 0, 0, 'added' FROM queues.queue")
    sql(db, "SELECT queues.fold()")
    counts = queue.counts()

    done = housekeeping.run(db)
    assert (done["jobs"], done["receipts"], done["minute_rollups"]) == (1, 1, 1)
    assert sql(db, "SELECT run_id FROM queues.job ORDER BY 1") == [("recent",), ("used",)]
    assert queue.add_many([{}], key="kept").repeated
    assert queue.counts() == counts
