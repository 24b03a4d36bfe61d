import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from hypothesis import given, strategies as st

from airflow_queue_trigger import AlreadySettled, Conflict, InvalidItem, LeaseLost, NewItem, Priority
from tests.support.waiting import wait_until


def later(**span):
    return datetime.now(UTC) + timedelta(**span)


def drain(queue, **how):
    return [item.reference for item in iter(lambda: queue.claim(**how), None)]


@given(st.lists(st.tuples(st.sampled_from(Priority), st.none() | st.integers(-3, 3)), max_size=12), st.booleans())
def test_order_is_deadline_items_by_priority_then_the_rest_first_in_first_out(queue, specs, bulk):
    now = datetime.now(UTC)
    items = [
        NewItem({}, str(n), priority, None if days is None else now + timedelta(days))
        for n, (priority, days) in enumerate(specs)
    ]
    if bulk:
        queue.add_many(items)
    else:
        for item in items:
            queue.add(item.data, reference=item.reference, priority=item.priority, deadline=item.deadline)
    items.sort(key=lambda item: (item.deadline is None, list(Priority).index(item.priority), item.deadline or now))
    assert drain(queue) == [item.reference for item in items]


def test_a_postponed_item_is_invisible_until_its_time_and_then_takes_its_place(queue):
    due = later(seconds=0.5)
    queue.add({}, reference="first", postpone_until=due)
    queue.add_many(
        [NewItem({}, "far", postpone_until=later(days=1)), NewItem({}, "past", postpone_until=later(days=-1))]
    )
    assert (drain(queue), queue.next_due(), queue.counts()["new"]) == (["past"], due, 2)
    queue.add({}, reference="last")
    wait_until(lambda: queue.count_ready(10) == 2)
    assert drain(queue) == ["first", "last"]


def test_postponing_keeps_progress_and_uses_no_retry(queue):
    item_id = queue.add({})
    item = queue.claim()
    item.report("half")
    with pytest.raises(InvalidItem, match="naive"):
        item.postpone(datetime(2030, 1, 1))
    item.postpone(later(seconds=0.2))
    assert queue.item(item_id).status == "new"
    again = wait_until(queue.claim)
    assert (again.id, again.progress, again.retry_number) == (item_id, "half", 0)
    with pytest.raises(LeaseLost):
        item.succeed()


def test_a_final_result_cannot_be_set_again(queue):
    queue.add({})
    item = queue.claim()
    item.succeed({"receipt": 1}, analytics={"cost": 2})
    for change in (item.succeed, lambda: item.fail("no"), item.release):
        with pytest.raises(AlreadySettled):
            change()
    with pytest.raises(LeaseLost):
        item.report("more")
    stored = queue.item(item.id)
    assert (stored.status, stored.output, stored.analytics) == ("successful", {"receipt": 1}, {"cost": 2})
    assert stored.worker
    assert stored.created_at <= stored.started_at <= stored.ended_at


def test_taking_by_reference_or_prefix(queue):
    queue.add_many(
        [NewItem({}, name) for name in ("A-1", "B-1", "A%", "A-1", "A-10", "請求-1")] + [NewItem({}, "A-2", "high")]
    )
    first, second = queue.claim(reference="A-1"), queue.claim(reference="A-1")
    assert first.id < second.id
    assert queue.claim(reference="A-1") is None
    assert drain(queue, prefix="A-") == ["A-2", "A-10"]
    assert drain(queue, prefix="請") == ["請求-1"]
    assert drain(queue, prefix="_") == []


def test_a_prefix_that_most_items_have(queue):
    queue.add_many([NewItem({}, "other", "high"), *(NewItem({}, f"A-{9000 - n}") for n in range(2500))])
    assert queue.claim(prefix="A-").reference == "A-9000"


def test_concurrent_takers_never_share_an_item(queue):
    queue.add_many(NewItem({}, "same") for _ in range(200))

    def take_all(how):
        return [item.id for item in iter(lambda: queue.claim(**how), None)]

    with ThreadPoolExecutor(4) as pool:
        taken = [item_id for ids in pool.map(take_all, [{}, {"reference": "same"}] * 2) for item_id in ids]
    assert len(taken) == len(set(taken)) == 200


def test_adding_and_taking_in_one_step(queue):
    queue.add({}, priority="high")
    item = queue.add_and_claim(NewItem({"a": 1}, "mine"))
    assert (item.reference, queue.item(item.id).status) == ("mine", "in_progress")
    queue.pause()
    with pytest.raises(Conflict, match="paused"):
        queue.add_and_claim({})
    assert len(list(queue.items())) == 2


def test_a_paused_queue_accepts_items_and_hands_none_out(queue):
    queue.db.queue("invoices").pause()
    queue.add({}, reference="a")
    assert queue.claim() is None
    assert queue.claim(reference="a") is None
    queue.resume()
    assert drain(queue) == ["a"]


def test_a_take_repeated_with_its_token_returns_the_same_item(queue):
    queue.add_many([{}, {}])
    item = queue.claim(token="request-1", renew=False)
    assert queue.claim(token="request-1", renew=False).id == item.id
    with pytest.raises(LeaseLost):
        queue.held_item(item.id, token="forged").succeed()
    queue.held_item(item.id, token=item.token).succeed()
    assert (queue.counts()["new"], queue.counts()["successful"]) == (1, 1)


def test_application_failures_are_retried_and_business_failures_are_final(db):
    queue = db.create_queue("q", max_retries=2)
    deadline = later(days=1)
    first = queue.add({"a": 1}, reference="r", priority="low", deadline=deadline)
    for attempt in range(3):
        item = queue.claim()
        assert (item.retry_number, item.data, item.reference) == (attempt, {"a": 1}, "r")
        assert (item.priority, item.deadline, item.progress) == ("low", deadline, "step" if attempt else None)
        item.report("step")
        item.fail("timeout\0", kind="application", details="trace")
    queue.add({})
    queue.claim().fail("wrong amount")
    items = list(queue.items())
    assert [item.status for item in items] == ["retried", "retried", "failed", "failed"]
    assert {item.chain_id for item in items[:3]} == {first}
    assert (items[0].failure.kind, items[0].failure.details, items[3].failure.kind) == (
        "application",
        "trace",
        "business",
    )
    assert queue.claim() is None


@pytest.mark.parametrize(("keeps_place", "order"), [(False, ["b", "a"]), (True, ["a", "b"])])
def test_a_retry_may_keep_its_place(db, keeps_place, order):
    queue = db.create_queue("q", max_retries=1, retry_keeps_place=keeps_place)
    queue.add_many([NewItem({}, "a"), NewItem({}, "b")])
    queue.claim().fail("x", kind="application")
    assert drain(queue) == order


def test_the_retry_delay_backs_off(db):
    queue = db.create_queue("q", max_retries=2, retry_delay=timedelta(seconds=0.1), retry_backoff=3)
    queue.add({})
    for _ in range(2):
        wait_until(queue.claim).fail("x", kind="application")
    delays = [(item.postpone_until - item.created_at).total_seconds() for item in list(queue.items())[1:]]
    assert delays == pytest.approx([0.1, 0.3])


def test_leases(db):
    """One test, because each lapse takes some seconds to be believed."""
    short = {"lease": timedelta(seconds=0.5), "max_retries": 3}
    live, lost, retrying, late = (
        db.create_queue(name, retry_abandoned=name == "retrying", **short)
        for name in ("live", "lost", "retrying", "late")
    )
    for queue in (live, lost, retrying, late):
        queue.add({})
    kept, dropped, tardy = live.claim(), lost.claim(renew=False), late.claim(renew=False)
    retrying.claim()
    time.sleep(0.7)
    # Lapsed, but not yet swept.
    assert tardy.renew() > datetime.now(UTC)
    tardy.succeed()

    assert wait_until(retrying.claim).retry_number == 1
    wait_until(lambda: lost.counts()["abandoned"])
    assert lost.claim() is None
    with pytest.raises(LeaseLost, match="kept in the item's history"):
        dropped.succeed({"receipt": "PAID-1"})
    assert lost.item(dropped.id).status == "abandoned"
    assert [entry.detail["output"] for entry in lost.history(dropped.id) if entry.kind == "late_result"] == [
        {"receipt": "PAID-1"}
    ]
    assert [(alert.queue, alert.kind) for alert in db.alerts.list()] == [("lost", "abandoned")]
    kept.succeed()


def test_behind_an_old_snapshot_nothing_is_missed_and_an_urgent_item_is_soon_taken(queue, dsn):
    with psycopg.connect(dsn) as old:
        old.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        old.execute("SELECT count(*) FROM queues.ready")
        queue.add_many({} for _ in range(30_000))
        queue.work_batches(lambda items: None, size=1000, max_items=29_000)
        order = []

        def handle(item):
            order.append(item.reference)
            if len(order) == 100:
                queue.add({}, reference="urgent", priority="high")
                time.sleep(0.6)

        assert queue.work(handle).successful == 1001
    assert order.index("urgent") == 100
