import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from airflow_queue_trigger import Conflict, ItemNotFound
from airflow_queue_trigger.files import AlreadyImported, import_file
from airflow_queue_trigger.files.records import items_from
from airflow_queue_trigger.queues import awaiting
from airflow_queue_trigger.queues.once import add_once


def add(queue, items, content="same"):
    return add_once(queue, "task", content, lambda conn: queue.add_many(items, "rollback", conn=conn))


def test_a_key_is_used_up_only_by_an_add_that_commits(queue):
    assert add(queue, [{}, "not an item"]).rejected
    assert (add(queue, [{}]).repeated, add(queue, [{}]).repeated) == (False, True)
    with pytest.raises(Conflict, match="earlier try added 1 item"):
        add(queue, [{}, {}], "other")
    assert queue.counts()["new"] == 1


def test_two_tries_at_once_add_once(queue):
    together = threading.Barrier(2)

    def one_try(_):
        together.wait()
        return add(queue, [{}] * 500).repeated

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(one_try, range(2))) == [False, True]
    assert queue.counts()["new"] == 500


def test_a_files_retry_is_told_from_a_later_run_and_from_a_changed_file(queue, tmp_path):
    path = tmp_path / "items.csv"
    path.write_text("Reference\nA\n")
    import_file(queue, path, key="monday")
    assert import_file(queue, path, key="monday").repeated
    with pytest.raises(AlreadyImported):
        import_file(queue, path, key="tuesday")
    path.write_text("Reference\nA\nB\n")
    with pytest.raises(Conflict, match="different"):
        import_file(queue, path, key="monday")
    assert queue.counts()["new"] == 1


def test_records_give_their_columns_to_the_item(queue):
    records = [
        {"no": 7, "due": date(2027, 3, 4), "a": 1},
        {"no": None, "due": None},
        {"no": 8, "due": "3/4/2027"},
        {"due": None},
    ]
    result = queue.add_many(items_from(records, {"no": "reference", "due": "deadline"}, ZoneInfo("Asia/Tokyo")), "skip")
    assert [(refusal.index, refusal.error.field) for refusal in result.rejected] == [(2, "due"), (3, "no")]
    assert [(item.reference, item.deadline, item.data) for item in queue.items()] == [
        ("7", datetime(2027, 3, 3, 15, tzinfo=UTC), {"a": 1}),
        (None, None, {}),
    ]


def test_postponed_items_are_neither_ready_nor_drained(queue):
    assert awaiting.drained(queue) is not None
    queue.add({}, postpone_until=datetime.now(UTC) + timedelta(hours=1))
    assert (awaiting.ready(queue, 1), awaiting.drained(queue)) == (None, None)
    queue.add({})
    assert awaiting.ready(queue, 1) is not None
    queue.pause()
    assert awaiting.ready(queue, 1) is None


def test_a_reference_is_followed_through_a_retry_that_was_renamed(queue):
    queue.update(max_retries=1)
    assert awaiting.finished(queue, "A") is None
    queue.add({}, reference="A")
    queue.claim().fail("Down", kind="application")
    [retry] = queue.items(status="new")
    queue.actions.edit(retry.id, reference="B")
    assert awaiting.finished(queue, "A") is None
    queue.claim().succeed()
    assert awaiting.finished(queue, "A") == {"id": retry.id, "status": "successful"}
    queue.add({}, reference="A")
    assert awaiting.finished(queue, "A") is None


def test_a_reference_that_retention_has_removed_is_not_waited_for(db):
    queue = db.create_queue("q", unique_references=True, retention=timedelta(microseconds=1))
    for reference, action in (("archived", "archive"), ("deleted", "delete")):
        queue.update(retention_action=action)
        queue.add({}, reference=reference)
        queue.claim().succeed()
        assert queue.retention.apply() == 1
    assert awaiting.finished(queue, "archived")["status"] == "successful"
    with pytest.raises(ItemNotFound, match="Retention"):
        awaiting.finished(queue, "deleted")
