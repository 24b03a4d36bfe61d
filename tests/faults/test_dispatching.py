"""Wake-ups that are lost or late, and dispatchers that hang or whose jobs die."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from airflow_queue_trigger.model.decisions import FIRST_BACKOFF
from airflow_queue_trigger.model.errors import DatabaseUnavailable
from airflow_queue_trigger.queues import trigger_state
from airflow_queue_trigger.queues.dispatch import Dispatcher
from tests.support.items import sql
from tests.support.scheduler import FakeScheduler, Rig
from tests.support.waiting import wait_until


@contextmanager
def in_background(serve):
    stop = threading.Event()
    with ThreadPoolExecutor() as threads:
        serving = threads.submit(serve, stop)
        try:
            yield
        finally:
            stop.set()
    serving.result()


def dispatching(db, scheduler):
    return in_background(lambda stop: Dispatcher(db, scheduler).serve(600, lambda: not stop.is_set()))


def test_without_notifications_jobs_start_and_idle_workers_wake(db, queue, remote, proxy):
    proxy.dropping_notifications = True

    def add_unannounced():
        dropped = proxy.dropped_notifications
        wait_until(lambda: queue.add({}) and proxy.dropped_notifications > dropped, interval=0.2)

    with in_background(lambda stop: remote.work(lambda item: None, 600, stop=stop)):
        add_unannounced()
        wait_until(lambda: not queue.count_ready(1))

    db.triggers.create(queue.name, "pay", max_jobs=1000, items_per_job=1)
    with dispatching(remote.db, scheduler := FakeScheduler()):
        add_unannounced()
        wait_until(lambda: len(scheduler.runs) == queue.count_ready(1000))


def test_a_producer_that_commits_late_and_out_of_order_holds_nobody_up_and_gets_its_job(db, queue, dsn):
    db.triggers.create(queue.name, "pay", max_jobs=5, items_per_job=1)
    with dispatching(db, scheduler := FakeScheduler()), psycopg.connect(dsn) as slow:
        early = queue.add({}, conn=slow)
        later = queue.add({})
        wait_until(lambda: len(scheduler.runs) == 1)
        queue.update(max_retries=1)
        handled = []
        queue.work(lambda item: handled.append(item.id))
        queue.add({})
        slow.commit()
        wait_until(lambda: len(scheduler.runs) == 2)
    assert handled == [later]
    assert queue.claim().id == early < later


def test_a_dispatcher_that_hangs_with_the_lock_loses_it(db, queue):
    db.triggers.create(queue.name, "pay")
    queue.add({})
    rig = Rig(db)
    with pytest.raises(DatabaseUnavailable), db.store.transaction() as hung:
        trigger_state.lock(hung, queue.id)
        assert hung.conn.execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("10s",)
        hung.conn.execute("SET LOCAL idle_in_transaction_session_timeout = '200ms'")
        rig.step()
    assert len(rig.runs) == 1


def test_backoff_does_not_grow_while_dying_jobs_get_items_done(db, queue):
    db.triggers.create(queue.name, "pay")
    queue.add_many([{}] * 10)
    rig, waits = Rig(db), []
    for succeeds in (True, True, True, False, False, True):
        (run_id,) = rig.step()
        if succeeds:
            rig.inside(run_id).claim().succeed()
        rig.end(run_id, "failed")
        verdict = db.triggers.explain(queue.name)
        waits.append(round((verdict.changes_at - db.triggers.jobs(queue.name)[0].ended_at) / FIRST_BACKOFF))
        sql(db, "UPDATE queues.trigger SET backoff_until = now(), wake_at = now()")
    assert waits == [1, 1, 1, 2, 4, 1]


def test_a_run_that_goes_on_after_its_job_expired_does_not_break_the_cap(db, queue):
    db.triggers.create(queue.name, "pay")
    queue.add_many([{}] * 2)
    rig = Rig(db)
    (expired,) = rig.step()
    rig.stale.add("pay")
    sql(db, "UPDATE queues.job SET created_at = now() - interval '1 minute'")
    rig.step()
    rig.stale.clear()
    db.triggers.switch(queue.name, on=True)
    (replacement,) = rig.step()

    assert rig.inside(expired).claim() is None
    assert rig.inside(replacement).claim()
    assert [job.run_id for job in db.triggers.jobs(queue.name, live=True)] == [replacement]
