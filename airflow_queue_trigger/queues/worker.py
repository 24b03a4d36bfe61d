"""Running a handler over a queue: threads, async handlers and signals. The loop itself is in `lane`."""

import asyncio
import inspect
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import TYPE_CHECKING, Any

from ..model.errors import InvalidInput, Outage
from ..model.work import Plan
from . import jobs
from .lane import Lane
from .shift import Shift, WorkSummary

if TYPE_CHECKING:
    from .queue import Queue

# Time for interrupted lanes to send the results that they have, and to release what no handler has seen.
_WIND_UP_SECONDS = 2.0


class Interrupted(BaseException):
    """The job's `kill_after` has passed. Like KeyboardInterrupt, it is not for handlers to catch."""


def work(queue: "Queue", handler: Callable[[Any], Any], plan: Plan, stop: threading.Event | None) -> WorkSummary:
    plan.checked()
    if not callable(handler) or inspect.isgeneratorfunction(handler) or inspect.isasyncgenfunction(handler):
        raise InvalidInput("The handler must be a function that takes an item and returns, without yield.", "handler")
    job = jobs.enter(queue) if queue.db.task else None
    # A trigger counts failures across all its jobs, so its workers keep no count of their own.
    shift = Shift(queue, stop, plan.max_items, None if job and job.triggered else plan.outage_after)
    with ExitStack() as stack:
        stack.enter_context(_stopping_on_sigterm(shift))
        stack.callback(shift.log_summary)
        if job:
            stack.callback(jobs.leave, queue, job.id)
            stack.enter_context(_interrupting_after(job.seconds_to_kill))
        call = stack.enter_context(_awaiting(handler))
        _run(
            [Lane(shift, call, plan.batch_size, plan.idle_seconds(), job and job.id) for _ in range(plan.concurrency)],
            shift,
        )
    if shift.summary.stopped_because == "outage":
        raise Outage(
            f"Stopped taking from {queue.name!r}: too many items in a row had application failures, which looks like "
            "an outage. See the failed items for the cause; the others are untouched."
        )
    return shift.summary


def _run(lanes: list[Lane], shift: Shift) -> None:
    if len(lanes) == 1:
        lanes[0].run()
        return
    errors: list[BaseException] = []
    ended = {lane: threading.Event() for lane in lanes}

    def run_lane(lane: Lane) -> None:
        try:
            lane.run()
        except BaseException as error:
            errors.append(error)
            shift.halt("error")
        finally:
            ended[lane].set()

    try:
        for lane in lanes:
            threading.Thread(target=run_lane, args=(lane,), name="queues-lane", daemon=True).start()
        for lane in lanes:
            ended[lane].wait()
    except BaseException as interruption:
        shift.halt("interrupted")
        give_up_at = time.monotonic() + _WIND_UP_SECONDS
        for lane in lanes:
            ended[lane].wait(give_up_at - time.monotonic())
            lane.abandon_if_handling(interruption)
        raise
    if errors:
        raise errors[0]


@contextmanager
def _awaiting(handler: Callable[[Any], Any]) -> Iterator[Callable[[Any], Any]]:
    """Runs whatever coroutine the handler returns on one event loop that all lanes share."""
    loops: list[asyncio.AbstractEventLoop] = []
    starting = threading.Lock()

    def run_loop(loop: asyncio.AbstractEventLoop) -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.get_loop().run_forever()

    def call(argument: Any) -> Any:
        result = handler(argument)
        if result is None or not inspect.iscoroutine(result):
            return result
        with starting:
            if not loops:
                loops.append(asyncio.new_event_loop())
                threading.Thread(target=run_loop, args=(loops[0],), name="queues-async", daemon=True).start()
        return asyncio.run_coroutine_threadsafe(result, loops[0]).result()

    try:
        yield call
    finally:
        for loop in loops:
            loop.call_soon_threadsafe(loop.stop)


@contextmanager
def _stopping_on_sigterm(shift: Shift) -> Iterator[None]:
    """Where SIGTERM would kill the process outright, the item in hand is finished first."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, frame: shift.halt("sigterm"))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if shift.summary.stopped_because == "sigterm":
            signal.raise_signal(signal.SIGTERM)


@contextmanager
def _interrupting_after(seconds: float | None) -> Iterator[None]:
    """Only a signal gets a handler out of a blocking call, and only the main thread receives one."""
    if seconds is None or threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(number: int, frame: FrameType | None) -> None:
        raise Interrupted("The job ran past its trigger's kill_after.")

    previous = signal.signal(signal.SIGUSR1, interrupt)
    timer = threading.Timer(max(seconds, 0), signal.pthread_kill, (threading.get_ident(), signal.SIGUSR1))
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGUSR1, previous)
