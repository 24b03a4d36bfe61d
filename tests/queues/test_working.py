import asyncio
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from airflow_queue_trigger import BusinessError, InvalidInput, NewItem, Outage, Postpone, connect
from airflow_queue_trigger.store.listener import Listener
from tests.support.scheduler import Rig
from tests.support.waiting import wait_until


def statuses(queue):
    return [item.status for item in queue.items()]


def test_what_a_handler_does_decides_the_result(queue, caplog):
    def handle(item):
        match item.reference:
            case "business":
                raise BusinessError("The amount must be positive")
            case "application":
                raise KeyError("card 4111")
            case "postpone":
                raise Postpone(datetime.now(UTC) + timedelta(days=1))
            case "unstorable":
                return {"receipt": object()}
            case "own":
                return item.fail("settled here")
        item.analytics = {"cost": 1}
        return {"receipt": 7}

    queue.add_many(NewItem({}, name) for name in ("business", "application", "postpone", "unstorable", "own", "fine"))
    with caplog.at_level(logging.INFO):
        summary = queue.work(handle)

    business, application, postponed, unstorable, own, fine = queue.items()
    assert (business.failure.kind, business.failure.reason) == ("business", "The amount must be positive")
    assert (application.failure.kind, application.failure.reason) == ("application", "KeyError: 'card 4111'")
    assert "in handle" in application.failure.details
    assert postponed.status == "new"
    assert unstorable.failure.kind == "business"
    assert own.failure.reason == "settled here"
    assert (fine.status, fine.output, fine.analytics) == ("successful", {"receipt": 7}, {"cost": 1})
    assert str(summary) == "1 successful, 3 business failures, 1 application failures, 1 postponed"
    assert len(caplog.records) == 2
    assert "4111" not in caplog.text


def test_each_result_is_committed_before_the_next_handler_call(queue, dsn):
    queue.add_many({} for _ in range(3))
    seen = []
    with connect(dsn) as other:
        queue.work(lambda item: seen.append(statuses(other.queue("invoices"))))
    assert seen[1:] == [["successful", "in_progress", "new"], ["successful", "successful", "in_progress"]]


def test_a_batch_is_settled_by_its_handlers_return_or_exception(queue):
    queue.add_many({"n": n} for n in range(5))

    def handle(items):
        if items[0].data["n"] == 2:
            raise BusinessError("no")
        return len(items)

    queue.work_batches(handle, size=2)
    assert [(item.status, item.output) for item in queue.items()] == [("successful", 2)] * 2 + [
        ("failed", None)
    ] * 2 + [("successful", 1)]


@pytest.mark.parametrize("raises", [False, True])
def test_leftovers_of_a_partly_settled_batch_are_abandoned(db, raises):
    queue = db.create_queue("q", max_retries=3)
    queue.add_many({} for _ in range(4))

    def handle(items):
        items[1].succeed()
        items[2].release()
        if raises:
            raise ConnectionError("The bank hung up")

    queue.work_batches(handle, max_items=4)
    assert statuses(queue) == ["abandoned", "successful", "new", "abandoned"]
    assert ("The bank hung up" in (next(queue.items()).failure.details or "")) == raises
    assert "hung up" not in db.alerts.list()[0].message


@pytest.mark.parametrize("triggered", [False, True])
@pytest.mark.parametrize("raises", [False, True])
def test_an_outage_stops_a_handler_that_settles_its_own_batch(db, queue, triggered, raises):
    queue.add_many([{}] * 100)
    if triggered:
        db.triggers.create("invoices", "pay")
        rig = Rig(db)
        queue = rig.inside(*rig.step())

    def handle(items):
        items[0].fail("Down", kind="application")
        if raises:
            raise ConnectionError
        for item in items[1:]:
            item.release()

    with pytest.raises(Outage):
        queue.work_batches(handle, size=5, outage_after=10)
    assert queue.counts()["new"] == 90


def test_an_interrupted_handler_abandons_its_item_and_no_other(queue):
    queue.add_many({"n": n} for n in range(3))

    def handle(item):
        if item.data["n"]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        queue.work(handle)
    assert statuses(queue) == ["successful", "abandoned", "new"]


def test_a_worker_told_to_stop_releases_what_its_handler_has_not_seen(queue):
    class StopOnceTheSecondIsTaken:
        def is_set(self):
            return statuses(queue)[1] != "new"

    queue.add_many(NewItem({}, name) for name in "abc")
    summary = queue.work(lambda item: None, stop=StopOnceTheSecondIsTaken())
    assert (summary.stopped_because, statuses(queue)) == ("told_to_stop", ["successful", "new", "new"])
    assert queue.claim().reference == "b"


def test_failures_in_a_row_can_stop_a_plain_worker(queue):
    queue.add_many({"n": n} for n in range(20))
    with pytest.raises(Outage):
        queue.work(lambda item: 1 / (item.data["n"] == 2), outage_after=3)
    assert (queue.counts()["failed"], queue.counts()["new"]) == (5, 14)


def test_several_handlers_at_once(queue):
    queue.add_many({} for _ in range(16))
    threads, tasks = threading.Barrier(8, timeout=20), asyncio.Barrier(8)

    async def meet(item):
        await asyncio.wait_for(tasks.wait(), 20)
        return "awaited"

    assert queue.work(lambda item: threads.wait(), concurrency=8, max_items=8).successful == 8
    assert queue.work(meet, concurrency=8).successful == 8
    assert list(queue.items())[-1].output == "awaited"


def test_a_handler_that_would_do_nothing_is_refused(queue):
    def generator(item):
        yield

    with pytest.raises(InvalidInput, match="without yield"):
        queue.work(generator)


def test_an_idle_worker_takes_what_arrives_and_what_falls_due(queue):
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(queue.work, lambda item: None, timedelta(seconds=30), max_items=2)
        queue.add({}, postpone_until=datetime.now(UTC) + timedelta(seconds=0.5))
        wait_until(lambda: queue.counts()["successful"] == 1)
        queue.add({})
    assert working.result().successful == 2
    assert queue.work(lambda item: None, idle_timeout=0.1).successful == 0


@pytest.fixture
def listener(db):
    made = []
    yield lambda: made.append(Listener(db.store)) or made[-1]
    for each in made:
        each.close()


def test_producers_notify_only_while_someone_waits(queue, dsn, listener):
    with psycopg.connect(dsn, autocommit=True) as spy:
        spy.execute("LISTEN queues")
        queue.add({})
        assert list(spy.notifies(timeout=0.1)) == []
    first, second = listener(), listener()
    first.arm([queue.id])
    second.arm([queue.id])
    queue.add({})
    assert first.wait(20) == second.wait(20) == {queue.id}

    # When the waiter with the lock leaves, the other is told to take it over.
    first.close()
    assert second.wait(20) == {queue.id}
    second.arm([queue.id])
    queue.add({})
    assert second.wait(20) == {queue.id}


def test_a_waiter_polls_while_a_producer_that_will_not_notify_is_in_flight(queue, dsn, listener):
    with psycopg.connect(dsn) as producer:
        queue.add({}, conn=producer)
        waiter = listener()
        waiter.arm([queue.id])
        assert waiter.wait(3600) == set()
    assert queue.claim() is not None
