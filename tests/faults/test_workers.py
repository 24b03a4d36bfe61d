"""Worker processes that are killed, frozen, stopped or slow."""

import random
import signal
import time

import pytest

from airflow_queue_trigger import connect
from tests.faults.proxy import RESULT_AND_TAKE, TAKE, Proxy
from tests.faults.worker import side_by_side
from tests.support.items import assert_counts_exact

# A one-second lease that nobody renews has been swept by then.
LAPSE = 7


def finish(workers, *statuses):
    """A fresh worker does the rest, and no handler has run twice."""
    workers.release()
    assert workers.start().wait(60) == 0
    workers.until(*statuses)
    assert len(set(workers.handled)) == len(workers.handled)
    assert_counts_exact(workers.queue)


def test_a_killed_worker_abandons_only_the_item_in_its_hands(workers_on, dsn):
    def before_the_handler():
        workers = workers_on("before")
        workers.add("return", "return")
        with Proxy(dsn) as proxy:
            lost = proxy.lose_reply(TAKE, then_down=True)
            worker = workers.start(proxy.dsn)
            assert lost.wait(60)
            worker.kill()
        finish(workers, "abandoned", "successful")
        assert workers.handled == [1]

    def during_the_handler():
        workers = workers_on("during", max_retries=3)
        workers.add("wait", "return")
        worker = workers.start()
        workers.until_handling()
        worker.kill()
        finish(workers, "abandoned", "successful")
        assert [alert.kind for alert in workers.queue.db.alerts.list(queue="during")] == ["abandoned"]

    def after_the_handler_and_before_its_result_is_stored():
        workers = workers_on("after")
        workers.add("wait", "return")
        with Proxy(dsn) as proxy:
            worker = workers.start(proxy.dsn)
            workers.until_handling()
            proxy.down()
            workers.release()
            time.sleep(0.5)
            worker.kill()
        finish(workers, "abandoned", "successful")

    def after_its_result_is_stored():
        workers = workers_on("stored")
        workers.add("return")
        with Proxy(dsn) as proxy:
            lost = proxy.lose_reply(RESULT_AND_TAKE, then_down=True)
            worker = workers.start(proxy.dsn)
            assert lost.wait(60)
            worker.kill()
        finish(workers, "successful")

    def by_its_item_however_often_that_is_retried():
        workers = workers_on("deadly", retry_abandoned=True, retry_keeps_place=True)
        workers.add("die", "return")
        assert workers.start().wait(60) == -signal.SIGKILL
        workers.until("retried", "new", "new")
        assert workers.start().wait(60) == -signal.SIGKILL
        assert workers.start().wait(60) == 0
        workers.until("retried", "successful", "abandoned")
        assert workers.handled == [0, 0, 1]

    side_by_side(
        before_the_handler,
        during_the_handler,
        after_the_handler_and_before_its_result_is_stored,
        after_its_result_is_stored,
        by_its_item_however_often_that_is_retried,
    )


def test_a_lease_lasts_as_long_as_its_process_can_run_python(workers_on):
    def keeps_its_lease(behaviour):
        workers = workers_on(behaviour)
        workers.add(behaviour)
        workers.start()
        workers.until_handling()
        until = time.monotonic() + LAPSE
        while time.monotonic() < until:
            assert workers.statuses == ["in_progress"]
            time.sleep(0.2)
        workers.release()
        workers.until("successful")

    def comes_back_too_late(workers, resume):
        workers.until("abandoned", "new")
        resume()
        workers.until("abandoned", "successful")
        late = workers.queue.history(next(workers.queue.items()).id)[-1]
        assert (late.kind, late.detail["output"]) == ("late_result", {"receipt": 0})
        assert workers.handled == [0, 1]

    def slow():
        keeps_its_lease("wait")

    def cpu_bound():
        keeps_its_lease("compute")

    def frozen():
        workers = workers_on("frozen")
        workers.add("wait", "return")
        worker = workers.start()
        workers.until_handling()
        worker.send_signal(signal.SIGSTOP)
        workers.release()
        comes_back_too_late(workers, lambda: worker.send_signal(signal.SIGCONT))

    def in_one_c_call_that_holds_the_gil():
        workers = workers_on("gil")
        workers.add("hold the GIL", "return")
        worker = workers.start()
        comes_back_too_late(workers, lambda: worker.send_signal(signal.SIGUSR2))

    def sent_sigterm():
        workers = workers_on("sigterm")
        workers.add("wait", "return")
        worker = workers.start()
        workers.until_handling()
        worker.terminate()
        workers.release()
        assert worker.wait(60) == -signal.SIGTERM
        assert workers.statuses == ["successful", "new"]

    side_by_side(slow, cpu_bound, frozen, in_one_c_call_that_holds_the_gil, sent_sigterm)


class TimedOut(BaseException):
    """As Airflow's execution_timeout is."""


@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_timeout_at_any_moment_leaves_nothing_held_and_repeats_nothing(queue, dsn, concurrency):
    queue.add_many([{}] * 20_000)
    handled, moments = [], random.Random(1)

    def time_out(*_):
        raise TimedOut

    def handle(item):
        handled.append(item.id)
        if len(handled) == alarm_at:
            signal.setitimer(signal.ITIMER_REAL, moments.uniform(0.00001, 0.003))

    previous = signal.signal(signal.SIGALRM, time_out)
    try:
        for _ in range(40):
            alarm_at = len(handled) + 10
            with connect(dsn) as db, pytest.raises(TimedOut):
                db.queue(queue.name).work(handle, concurrency=concurrency)
            assert queue.counts()["in_progress"] == 0
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert len(set(handled)) == len(handled)
    assert {item.id for item in queue.items(status=["successful", "abandoned"])} >= set(handled)
    assert {item.id for item in queue.items(status="successful")} <= set(handled)
