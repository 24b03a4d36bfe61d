import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from airflow_queue_trigger import (
    BusinessError,
    Conflict,
    DuplicateReference,
    InvalidInput,
    InvalidItem,
    ItemFilter,
    ItemNotFound,
    NewItem,
    Status,
)
from airflow_queue_trigger.model.pages import ActionResult
from airflow_queue_trigger.queues import acting
from tests.support.items import assert_counts_exact, item_that_is

HOUR = timedelta(hours=1)


def refuse(item):
    raise BusinessError("No")


def at_once(*calls):
    """What each call returned, or the Conflict that it raised."""
    barrier = threading.Barrier(len(calls))

    def run(call):
        barrier.wait()
        try:
            return call()
        except Conflict as error:
            return error

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


@pytest.mark.parametrize(
    ("act", "allowed"),
    [
        (lambda queue, id: queue.actions.edit(id, priority="low"), "new failed abandoned"),
        (lambda queue, id: queue.actions.retry(id), "failed abandoned"),
        (lambda queue, id: queue.actions.delete(id), "new failed abandoned retried"),
        (lambda queue, id: queue.actions.delete(id, successful=True), "new successful failed abandoned retried"),
        (lambda queue, id: queue.actions.clone(id), " ".join(Status)),
        (lambda queue, id: queue.review.assign(id, "ann"), "failed abandoned"),
    ],
    ids=["edit", "retry", "delete", "delete-successful", "clone", "review"],
)
def test_an_action_applies_to_its_statuses_only(queue, act, allowed):
    for status in Status:
        item_id = item_that_is(queue, status)
        if status in allowed.split():
            act(queue, item_id)
            continue
        before = queue.item(item_id)
        with pytest.raises(Conflict, match=f"Item {item_id} is {status.replace('_', ' ')}"):
            act(queue, item_id)
        assert queue.item(item_id) == before
    with pytest.raises(ItemNotFound):
        act(queue, 10**9)
    assert_counts_exact(queue)


def test_an_edited_item_moves_in_line(queue):
    now = datetime.now(UTC)
    first, second, third = (queue.add({}) for _ in range(3))
    later = queue.add({}, postpone_until=now + HOUR)
    queue.actions.edit(first, postpone_until=now + HOUR)
    queue.actions.edit(third, priority="high", data={"fixed": True})
    queue.actions.edit(later, postpone_until=None, deadline=now + HOUR)
    taken = []
    queue.work(lambda item: taken.append((item.id, item.data)))
    assert taken == [(later, {}), (third, {"fixed": True}), (second, {})]
    assert_counts_exact(queue)


def test_a_retry_carries_on_with_the_edited_data(db):
    queue = db.create_queue("slow", retry_delay=HOUR, unique_references=True)
    failed = item_that_is(queue, "failed", "A")
    assert queue.actions.edit(failed, data={"n": 2}).status == "failed"
    retry = queue.actions.retry(failed)
    taken = queue.claim()
    assert (taken.id, taken.data, taken.reference, taken.retry_number) == (retry, {"n": 2}, "A", 1)
    assert (queue.item(failed).status, queue.item(failed).review_status) == ("retried", "retried")


def test_an_edit_is_checked_and_a_refused_one_changes_nothing(db, queue):
    item_id = queue.add({"amount": "five"})
    db.queue("invoices").update(data_schema={"properties": {"amount": {"type": "number"}}})
    for changes in ({"data": {"amount": "six"}}, {"data": [1]}, {"deadline": datetime(2030, 1, 1)}, {"priority": "x"}):
        with pytest.raises(InvalidItem):
            queue.actions.edit(item_id, **changes)
    with pytest.raises(InvalidInput, match="status"):
        queue.actions.edit(item_id, status="successful")
    assert queue.actions.edit(item_id, data={"amount": "five"}, reference="", priority="normal").revision == 0
    assert queue.actions.edit(item_id, data={"amount": "five"}, priority="high").revision == 1
    assert_counts_exact(queue)


def test_a_risk_deadline_does_not_outlast_an_edited_deadline(queue):
    now = datetime.now(UTC)
    item_id = queue.add({}, deadline=now + 3 * HOUR, risk_deadline=now + 2 * HOUR)
    assert queue.actions.edit(item_id, deadline=now + 4 * HOUR).risk_deadline == now + 2 * HOUR
    assert queue.actions.edit(item_id, deadline=now + HOUR).risk_deadline is None


def test_two_people_do_not_overwrite_each_other(queue):
    item_id = queue.add({})
    outcomes = at_once(*(lambda n=n: queue.actions.edit(item_id, revision=0, data={"by": n}) for n in range(4)))
    [winner] = [outcome for outcome in outcomes if not isinstance(outcome, Conflict)]
    assert queue.item(item_id).data == winner.data
    assert all("since you read it" in str(outcome) for outcome in outcomes if outcome is not winner)


def test_references_stay_unique_through_edits_deletions_and_clones(db):
    queue = db.create_queue("unique", unique_references=True)
    first, second = queue.add({}, reference="A"), queue.add({}, reference="B")
    with pytest.raises(DuplicateReference, match=f"item {first}"):
        queue.actions.edit(second, reference="A")
    with pytest.raises(InvalidItem):
        queue.actions.edit(second, reference=None)
    queue.actions.edit(second, reference="C")
    queue.add({}, reference="B")
    with pytest.raises(DuplicateReference):
        queue.add({}, reference="C")

    with pytest.raises(DuplicateReference, match=f"item {first}"):
        queue.actions.clone(first)
    assert queue.item(queue.actions.clone(first, reference="D")).reference == "D"
    queue.actions.delete(first)
    assert queue.actions.clone_many([first, second]) == ActionResult(done=1, skipped=1)

    retried = item_that_is(queue, "retried", "E")
    queue.actions.delete(retried)
    with pytest.raises(DuplicateReference):
        queue.add({}, reference="E")
    assert_counts_exact(queue)


def test_a_clone_is_a_new_item_under_the_queues_rules(db):
    queue = db.create_queue("timed", sla=HOUR)
    original = queue.item(item_that_is(queue, "successful", "A"))
    clone = queue.item(queue.actions.clone(original.id))
    assert (clone.status, clone.data, clone.reference, clone.chain_id) == ("new", original.data, "A", clone.id)
    assert clone.deadline == clone.created_at + HOUR
    queue.update(data_schema={"required": ["amount"]})
    with pytest.raises(InvalidItem):
        queue.actions.clone(original.id)
    assert queue.item(queue.actions.clone(original.id, data={"amount": 1})).data == {"amount": 1}


def test_actions_on_a_filter_go_in_chunks_and_leave_out_what_they_make(queue, monkeypatch):
    monkeypatch.setattr(acting, "CHUNK", 7)
    queue.add_many(NewItem({}, reference=f"A{n}") for n in range(30))
    queue.work(refuse, max_items=20)
    assert queue.actions.retry_many(ItemFilter(prefix="A")) == ActionResult(done=20, skipped=10)
    assert queue.actions.clone_many(ItemFilter(status="new")) == ActionResult(done=30)
    assert queue.actions.edit_many(ItemFilter(), priority="low") == ActionResult(done=60, skipped=20)
    assert queue.actions.delete_many(ItemFilter(priority="low")) == ActionResult(done=60)
    assert queue.actions.delete_many([1, 1, 10**9]) == ActionResult(done=1, skipped=1)
    assert queue.actions.delete_many([]) == ActionResult()
    with pytest.raises(InvalidInput):
        queue.actions.delete_many(None)
    assert_counts_exact(queue)


def test_racing_retries_make_one_attempt_each(queue):
    queue.add_many({} for _ in range(50))
    queue.work(refuse)
    ids = [item.id for item in queue.items()]
    outcomes = at_once(*(lambda: queue.actions.retry(ids[0]) for _ in range(4)))
    assert sum(isinstance(outcome, int) for outcome in outcomes) == 1
    results = at_once(
        lambda: queue.actions.retry_many(ids),
        lambda: queue.actions.retry_many(ids[::-1]),
        lambda: queue.actions.retry_many(ItemFilter(status="failed")),
    )
    assert sum(result.done for result in results) == 49
    assert sorted(item.chain_id for item in queue.items(status="new")) == ids


def test_an_item_is_deleted_or_handled_but_never_both(queue):
    queue.add_many({} for _ in range(300))
    ids = [item.id for item in queue.items()]
    handled = []

    def delete_some():
        return sum(queue.actions.delete_many(ids[start : start + 5]).done for start in range(0, 300, 10))

    def edit_all():
        return [queue.actions.edit_many(ItemFilter(), priority=priority) for priority in ("low", "normal")]

    _, deleted, _ = at_once(lambda: queue.work(lambda item: handled.append(item.id)), delete_some, edit_all)
    queue.work(lambda item: handled.append(item.id))
    gone = [item.id for item in queue.items(status="deleted")]
    assert len(gone) == deleted
    assert sorted(handled + gone) == ids
    assert_counts_exact(queue)


def test_counts_stay_exact_through_any_mix_of_actions(db):
    queue = db.create_queue("mixed", unique_references=True)
    chance = random.Random(7)
    ids = [item_that_is(queue, chance.choice(list(Status)), f"R{n}") for n in range(40)]
    steps = [
        queue.actions.retry,
        queue.actions.clone,
        queue.review.verify,
        lambda id: queue.actions.delete(id, successful=True),
        lambda id: queue.actions.edit(id, reference=f"R{chance.randrange(60)}"),
        lambda id: queue.work(refuse, max_items=1),
    ]
    for _ in range(120):
        with suppress(Conflict):
            chance.choice(steps)(chance.randint(ids[0], ids[-1]))
    assert_counts_exact(queue)
    holders = {item.reference: item.id for item in queue.items() if item.status not in ("deleted", "retried")}
    assert len(holders) == sum(n for status, n in queue.counts().items() if status not in ("deleted", "retried"))
    result = queue.add_many([NewItem({}, f"R{n}") for n in range(60)], on_error="skip")
    assert {refused.reference: refused.error.item_id for refused in result.rejected} == holders
