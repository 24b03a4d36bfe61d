from datetime import UTC, datetime

import pytest

from airflow_queue_trigger import Conflict, InvalidInput, ItemFilter, ItemNotFound, LeaseLost, NotFound, NotPermitted
from airflow_queue_trigger.model.jobs import RunTask
from airflow_queue_trigger.model.pages import ActionResult
from airflow_queue_trigger.queues import review
from tests.support.items import abandon, item_that_is


@pytest.fixture
def ann(db, queue):
    return db.acting_as("ann").queue("invoices")


def test_a_review_goes_from_none_to_verified_and_then_bars_a_retry(ann):
    item_id = item_that_is(ann, "abandoned")

    def state():
        item = ann.item(item_id)
        return item.review_status, item.reviewer

    assert state() == ("none", None)
    ann.review.assign(item_id, "bob")
    ann.review.assign(item_id, "cy")
    ann.review.start(item_id)
    assert state() == ("in_review", "cy")
    ann.review.assign(item_id, None)
    assert state() == ("none", None)
    ann.review.start(item_id)
    with pytest.raises(Conflict, match="not verified"):
        ann.review.reopen(item_id)
    ann.review.verify(item_id)
    assert state() == ("verified", "ann")
    with pytest.raises(Conflict, match="Reopen"):
        ann.actions.retry(item_id)
    assert ann.review.retry(ItemFilter()) == ActionResult(skipped=1)
    assert ann.review.assign([item_id], "bob") == ActionResult(skipped=1)
    ann.review.reopen(item_id)
    ann.review.retry(item_id)
    assert state() == ("retried", "ann")
    assert ann.claim().retry_number == 1
    assert [entry.kind for entry in ann.history(item_id)][3:-2] == (
        ["assigned", "assigned", "unassigned", "in_review", "verified", "reopened", "retried"]
    )
    with pytest.raises(InvalidInput):
        ann.review.assign(item_id, " ")


def test_requests_are_listed_by_person_and_grouped_by_reason(db, queue, monkeypatch):
    orders = db.create_queue("orders")
    for reason in ("Timeout", "Timeout", "", "Nobody's"):
        item_that_is(queue, "failed", reason=reason)
    lapsed = item_that_is(orders, "abandoned")
    queue.review.assign(ItemFilter(reason="Timeout"), "ann")
    queue.review.assign(ItemFilter(reason=""), "bob")
    orders.review.assign(lapsed, "ann")

    def groups(*args, **options):
        return [(group.queue, group.reason, group.count) for group in db.reviews.groups(*args, **options)]

    assert groups("ann") == [("invoices", "Timeout", 2), ("orders", "Lapsed", 1)]
    assert groups(queues=["INVOICES"]) == [("invoices", "Timeout", 2), ("invoices", "", 1)]
    assert groups(queues=[]) == []
    assert groups(unassigned=True) == [("invoices", "Nobody's", 1)]
    assert [item.queue for item in db.reviews.requests("ann")] == ["invoices", "invoices", "orders"]
    assert [item.id for item in db.reviews.requests(queues=["orders"])] == [lapsed]
    assert len(db.reviews.requests(offset=3)) == 1
    for group in db.reviews.groups() + db.reviews.groups("ann") + db.reviews.groups(unassigned=True):
        through_a_url = ItemFilter.from_strings(group.where.to_strings())
        assert len(list(db.queue(group.queue).items(through_a_url))) == group.count
        assert not group.capped

    orders.actions.delete(lapsed)
    monkeypatch.setattr(review, "_GROUPING_BUDGET", 1)
    monkeypatch.setattr(review, "_LEAST_SHARE", 1)
    [group] = db.reviews.groups("ann")
    assert (group.count, group.capped) == (1, True)
    assert queue.review.verify(group.where) == ActionResult(done=2)
    assert groups("ann") == []


def test_only_its_author_changes_or_removes_a_comment(db, ann):
    bob = db.acting_as("bob").queue("invoices")
    first = item_that_is(ann, "failed")
    comment = ann.comments.add(first, "Asked the bank")
    retry = ann.actions.retry(first)
    bob.comments.add(retry, "<b>Thanks</b>")
    for attempt in (lambda: bob.comments.edit(comment.id, "Mine"), lambda: bob.comments.delete(comment.id)):
        with pytest.raises(NotPermitted):
            attempt()
    assert ann.comments.edit(comment.id, "Asked twice").edited_at > comment.created_at
    assert [(c.author, c.text) for c in ann.comments.list(retry)] == [("ann", "Asked twice"), ("bob", "<b>Thanks</b>")]
    with pytest.raises(NotFound):
        db.acting_as("ann").create_queue("other").comments.delete(comment.id)
    ann.comments.delete(comment.id)
    assert [c.author for c in ann.comments.list(first)] == ["bob"]
    with pytest.raises(ItemNotFound):
        ann.comments.add(10**9, "Hello")
    for text in ("  ", "\0", "x" * 10_001):
        with pytest.raises(InvalidInput):
            ann.comments.add(first, text)


def test_history_tells_every_step_of_every_attempt(db, ann):
    ann.update(max_retries=1)
    in_run = db.acting_as("airflow", RunTask("pay", "run-1")).queue("invoices")
    first = ann.add({"n": 1})
    in_run.claim(worker="w1").postpone(datetime.now(UTC))
    ann.claim(worker="w2").release()
    ann.claim(worker="w3").fail("Timeout", kind="application")
    second = ann.claim(worker="w4", renew=False)
    abandon(ann, second.id)
    with pytest.raises(LeaseLost):
        second.succeed({"receipt": 5})
    ann.actions.edit(second.id, data={"n": 2})
    third = ann.actions.retry(second.id)
    ann.claim(worker="w5").succeed()
    ann.actions.delete_many([first, second.id, third], successful=True)

    history = ann.history(second.id)
    assert [(entry.retry_number, entry.kind, entry.actor) for entry in history] == [
        (0, "added", "ann"),
        (0, "started", "w1"),
        (0, "postponed", "w1"),
        (0, "started", "w2"),
        (0, "released", "w2"),
        (0, "started", "w3"),
        (0, "failed", "w3"),
        (0, "retried", None),
        (1, "added", None),
        (1, "started", "w4"),
        (1, "abandoned", None),
        (1, "late_result", "w4"),
        (1, "edited", "ann"),
        (1, "retried", "ann"),
        (2, "added", "ann"),
        (2, "started", "w5"),
        (2, "successful", "w5"),
        (0, "deleted", "ann"),
        (1, "deleted", "ann"),
        (2, "deleted", "ann"),
    ]
    assert history == ann.history(first) == ann.history(third)
    assert history[1].detail["run_id"] == "run-1"
    assert history[11].detail["output"] == {"receipt": 5}
    assert history[12].detail == {"before": {"data": {"n": 1}}, "after": {"data": {"n": 2}}}
    assert {"Failed (application): Timeout", "Edited: data"} < {entry.summary for entry in history}
    assert [attempt.id for attempt in ann.attempts(third)] == [first, second.id, third]

    clone = ann.actions.clone(first)
    ann.actions.delete(clone)
    assert [entry.summary for entry in ann.history(clone)] == [f"Cloned from item {first}", "Deleted"]
