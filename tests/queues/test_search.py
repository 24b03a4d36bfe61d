import tracemalloc
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from psycopg.types.json import Jsonb

from airflow_queue_trigger import InvalidInput, ItemFilter, ItemNotFound, NewItem, Status
from airflow_queue_trigger.model.jobs import RunTask
from airflow_queue_trigger.queues import matching

HOUR = timedelta(hours=1)


def references(items):
    return [item.reference for item in items]


def test_each_condition_finds_its_items(db, queue, monkeypatch):
    now = datetime.now(UTC)
    queue.add({"customer": {"id": 7}, "paid": True}, reference="ok")
    queue.claim().succeed({"receipt": 1})
    queue.add({"customer": {"id": "7"}}, reference="bad-1", priority="low")
    queue.claim().fail("Amount is 100% wrong", kind="business")
    middle = datetime.now(UTC)
    queue.add({"a.b": 1.0}, reference="bad-2")
    queue.claim().fail("Timeout", kind="application")
    held_id = queue.add({"code": "007"}, reference="held", deadline=now - HOUR)
    held = db.acting_as("ann", RunTask("pay", "run-1")).queue("invoices").claim()
    queue.add({}, reference="risky", priority="high", deadline=now + HOUR, risk_deadline=now - HOUR)
    queue.add({}, reference="later", postpone_until=now + HOUR)

    cases = [
        ({}, "ok bad-1 bad-2 held risky later"),
        ({"status": "new"}, "risky later"),
        ({"status": Status.IN_PROGRESS}, "held"),
        ({"status": ["failed", "successful"]}, "ok bad-1 bad-2"),
        ({"reference": "bad-1"}, "bad-1"),
        ({"reference": "bad"}, ""),
        ({"reference": "bad-1", "status": "new"}, ""),
        ({"prefix": "bad"}, "bad-1 bad-2"),
        ({"prefix": "b_d"}, ""),
        ({"prefix": "bad", "status": "failed", "priority": "low"}, "bad-1"),
        ({"ids": [held_id, 10**9]}, "held"),
        ({"ids": []}, ""),
        ({"priority": ["high", "low"]}, "bad-1 risky"),
        ({"added_from": middle}, "bad-2 held risky later"),
        ({"added_before": middle}, "ok bad-1"),
        ({"ended_from": middle}, "bad-2"),
        ({"ended_before": middle}, "ok bad-1"),
        ({"failure_kind": "application"}, "bad-2"),
        ({"reason": "Timeout"}, "bad-2"),
        ({"reason": "Time"}, ""),
        ({"reason_contains": "100% WRONG"}, "bad-1"),
        ({"data": {"customer.id": 7}}, "ok bad-1"),
        ({"data": {"customer.id": "7", "paid": True}}, "ok"),
        ({"data": {"a.b": 1}}, "bad-2"),
        ({"data": {"code": "007"}}, "held"),
        ({"data": {"code": 7}}, ""),
        ({"at_risk": True}, "risky"),
        ({"overdue": True}, "held"),
        ({"postponed": True}, "later"),
        ({"postponed": False, "status": "new"}, "risky"),
        ({"run_id": "run-1"}, "held"),
        ({"review_status": "none", "status": "failed"}, "bad-1 bad-2"),
    ]
    # A large queue is searched through other indexes, which must agree.
    for few in (5000, 0):
        monkeypatch.setattr(matching, "_FEW", few)
        for conditions, expected in cases:
            assert references(queue.items(**conditions)) == expected.split(), conditions
            assert queue.search.count(ItemFilter(**conditions)).value == len(expected.split()), conditions
    held.succeed()
    assert references(queue.items(run_id="run-1")) == ["held"]


@pytest.mark.parametrize(
    ("stored", "sought"),
    [
        (1200.0, "1200"),
        (1.5, "1.50"),
        (1e18, "1000000000000000000"),
        (0, "-0"),
        ('a"b\\c\n', 'a"b\\c\n'),
        ("請求", "請求"),
    ],
)
def test_a_value_is_found_however_json_spells_it(queue, dsn, stored, sought):
    queue.add_many([{"value": stored}, {"value": "other", "elsewhere": stored}])
    with psycopg.connect(dsn) as conn:
        conn.execute("SELECT queues.add('invoices', %s)", [Jsonb({"value": stored})])
    assert [item.data for item in queue.items(data={"value": sought})] == [{"value": stored}] * 2


def test_an_item_has_all_that_processing_added(db, queue):
    item_id = queue.add({"amount": 5}, reference="A", priority="high")
    taken = db.acting_as("ann", RunTask("pay", "run-1")).queue("invoices").claim(worker="robot")
    taken.report("half")
    item = queue.item(item_id)
    assert (item.status, item.worker, item.run_id, item.progress) == ("in_progress", "robot", "run-1", "half")
    taken.succeed({"receipt": 9})
    item = db.item(item_id)
    assert (item.queue, item.data, item.output, item.priority) == ("invoices", {"amount": 5}, {"receipt": 9}, "high")
    assert item.created_at <= item.started_at <= item.ended_at
    with pytest.raises(ItemNotFound):
        db.create_queue("other").item(item_id)
    with pytest.raises(ItemNotFound):
        db.item(item_id + 1)
    with pytest.raises(InvalidInput, match="whole number"):
        db.item(10**30)


@pytest.mark.parametrize("newest_first", [False, True])
def test_pages_go_forwards_and_back(queue, newest_first):
    queue.add_many(NewItem({}, reference=str(n), priority="low" if n % 2 else "high") for n in range(12))
    queue.work(lambda item: None, max_items=2)
    expected = references(queue.items(status="new"))[:: -1 if newest_first else 1]

    def page(**cursor):
        return queue.search.page(ItemFilter(status="new"), limit=4, newest_first=newest_first, **cursor)

    first = page()
    second = page(after=first.next)
    third = page(after=second.next)
    assert references(first.items + second.items + third.items) == expected
    assert (first.previous, third.next) == (None, None)
    assert page(before=third.previous) == second
    assert page(before=second.previous) == first


def test_a_count_stops_at_its_cap(queue):
    queue.add_many(NewItem({}, reference=f"A{n}") for n in range(30))
    assert str(queue.search.count(ItemFilter(prefix="A"), cap=20)) == "20+"
    assert str(queue.search.count(ItemFilter(prefix="A"), cap=30)) == "30"
    assert str(queue.search.count(ItemFilter(status="new"), cap=20)) == "30"


def test_large_payloads_stream_in_bounded_memory_and_stay_out_of_pages(queue):
    queue.add_many({"n": n, "text": "x" * 1_000_000} for n in range(80))
    tracemalloc.start()
    numbers = [item.data["n"] for item in queue.items()]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert numbers == list(range(80))
    assert peak < 45_000_000
    assert all(len(item.data_preview or "") <= 200 for item in queue.search.page().items)


def test_a_loop_over_the_items_does_not_meet_those_it_adds(queue):
    queue.add_many({} for _ in range(1000))
    seen = 0
    for seen, _ in enumerate(queue.items(), 1):
        if seen == 1:
            queue.add({})
    assert seen == 1000


def test_searching_several_queues_with_an_offset(db, queue):
    other = db.create_queue("orders")
    db.create_queue("empty")
    for one in (queue, other):
        one.add_many(NewItem({}, reference=f"R{n}") for n in range(3))
    everything = [(name, f"R{n}") for name in ("invoices", "orders") for n in range(3)]
    for where in (None, ItemFilter(status="new"), ItemFilter(prefix="R")):
        for offset in range(8):
            found = db.search(where, offset=offset, limit=2)
            assert [(item.queue, item.reference) for item in found] == everything[offset : offset + 2]
    assert [item.queue for item in db.search(ItemFilter(reference="R1"), queues=[other])] == ["orders"]
    assert db.search(queues=[]) == []


def test_mistakes_are_named_at_the_call(queue):
    with pytest.raises(InvalidInput, match="Did you mean status"):
        queue.items(staus="new")
    with pytest.raises(InvalidInput, match="one of new, in_progress"):
        queue.items(status="done")
    with pytest.raises(InvalidInput, match="Expected a filter"):
        queue.items("failed")
    with pytest.raises(InvalidInput, match="limit"):
        queue.search.page(limit=10**6)


def test_a_condition_of_none_does_not_widen_the_filter(queue):
    queue.add({}, reference="done")
    queue.add({}, reference="waiting")
    queue.claim("done").succeed()
    assert references(queue.items(ItemFilter(status="new"), status=None, reference=None)) == ["waiting"]
