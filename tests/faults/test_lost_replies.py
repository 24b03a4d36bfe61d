"""A commit whose reply is lost neither doubles nor drops anything."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from airflow_queue_trigger import NewItem, connect
from airflow_queue_trigger.model.errors import DatabaseUnavailable
from tests.faults.proxy import ADD, COMMIT, RESULT, RESULT_AND_TAKE, TAKE
from tests.support.items import assert_counts_exact, sql
from tests.support.waiting import wait_until


def statuses(queue):
    assert_counts_exact(queue)
    return [item.status for item in queue.items()]


@pytest.mark.parametrize("unique", [False, True])
def test_adds(queue, remote, proxy, unique):
    queue.update(unique_references=unique)
    remote.refresh()
    lost = [proxy.lose_reply(ADD)]
    first = remote.add({}, reference="one")
    lost.append(proxy.lose_reply(COMMIT))
    assert remote.add_many([NewItem({}, "listed")]).added == 1
    lost.append(proxy.lose_reply(COMMIT))
    assert remote.add_many(NewItem({}, f"streamed {n}") for n in range(2)).added == 2
    lost.append(proxy.lose_reply(COMMIT))
    remote.add_and_claim(NewItem({}, "taken")).succeed()

    assert all(event.is_set() for event in lost)
    assert [item.reference for item in queue.items()] == ["one", "listed", "streamed 0", "streamed 1", "taken"]
    assert queue.item(first).reference == "one"
    assert statuses(queue) == ["new"] * 4 + ["successful"]


def test_a_bulk_add_cut_off_before_its_commit(queue, remote, proxy):
    lost = proxy.lose_reply(b"COPY 3\0")
    assert remote.add_many([{}] * 3).added == 3
    assert lost.is_set()

    proxy.lose_reply(b"COPY 3\0")
    with pytest.raises(DatabaseUnavailable):
        remote.add_many({} for _ in range(3))
    assert statuses(queue) == ["new"] * 3


def test_a_key_makes_it_safe_to_repeat_an_add_that_gave_up(queue, proxy, dsn):
    with connect(proxy.dsn, patience=timedelta(0)) as db:
        remote = db.queue(queue.name)
        for call, add in (ADD, lambda: remote.add({}, key="a")), (COMMIT, lambda: remote.add_many([{}], key="b")):
            proxy.lose_reply(call, then_down=True)
            with pytest.raises(DatabaseUnavailable):
                add()
            proxy.up()
            add()
    with psycopg.connect(dsn) as conn:
        assert queue.add({}, key="a", conn=conn) == next(queue.items()).id
    assert statuses(queue) == ["new"] * 2


def test_takes_and_results(queue, remote, proxy):
    queue.update(max_retries=1)
    queue.add_many({"n": n} for n in range(3))
    for n, settle in enumerate(
        [
            lambda item: item.succeed(),
            lambda item: item.postpone(datetime.now(UTC) + timedelta(hours=1)),
            lambda item: item.fail("Timed out", kind="application"),
        ]
    ):
        lost = [proxy.lose_reply(TAKE), proxy.lose_reply(RESULT)]
        item = remote.claim()
        assert item.data == {"n": n}
        settle(item)
        assert all(event.is_set() for event in lost)
    assert statuses(queue) == ["successful", "new", "retried", "new"]


def test_a_worker_that_loses_the_reply_to_every_result(queue, remote, proxy):
    queue.add_many({"n": n} for n in range(5))
    handled = {}

    def handle(item):
        assert item.id not in handled
        handled[item.id] = proxy.lose_reply(RESULT_AND_TAKE)

    assert remote.work(handle).successful == 5
    assert all(event.is_set() for event in handled.values())
    assert statuses(queue) == ["successful"] * 5


@pytest.mark.parametrize("waiting", [1, 2])
def test_a_take_repeated_while_the_first_is_still_committing(db, queue, remote, proxy, waiting):
    queue.add_many({"n": n} for n in range(waiting))
    sql(
        db,
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.7); RETURN NULL; END'",
    )
    sql(
        db,
        "CREATE CONSTRAINT TRIGGER t AFTER INSERT ON queues.lease INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stall()",
    )
    stalled = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
    with ThreadPoolExecutor() as threads:
        taking = threads.submit(remote.claim)
        wait_until(lambda: sql(db, stalled), interval=0.01)
        proxy.cut()
        assert taking.result().data == {"n": 0}
    assert statuses(queue) == ["in_progress", "new"][:waiting]


def test_a_take_that_is_answered_only_after_its_lease_ran_out_gets_a_whole_lease(db, queue, remote, proxy):
    queue.add({})
    lost = proxy.lose_reply(TAKE, then_down=True)
    with ThreadPoolExecutor() as threads:
        taking = threads.submit(remote.claim)
        assert lost.wait(30)
        sql(db, "UPDATE queues.lease SET expires_at = now() - interval '1 minute', suspected_at = now()")
        proxy.up()
        item = taking.result()
    assert sql(db, "SELECT expires_at > now(), suspected_at FROM queues.lease") == [(True, None)]
    item.succeed()


def test_a_handlers_own_calls_wait_out_an_outage_as_its_worker_does(queue, proxy):
    queue.update(max_retries=1)
    queue.add({})
    calls = []

    def handle(item):
        calls.append(item.id)
        for call in (lambda: item.report("paid"), item.succeed):
            proxy.down()
            threads.submit(lambda: (time.sleep(0.6), proxy.up()))
            call()

    with ThreadPoolExecutor() as threads, connect(proxy.dsn, patience=timedelta(0)) as db:
        db.queue(queue.name).work(handle)
    assert len(calls) == 1
    assert statuses(queue) == ["successful"]
