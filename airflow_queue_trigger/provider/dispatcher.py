"""The dispatcher's task, and the deferrable trigger that wakes it."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import closing
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, Connection
from airflow.triggers.base import BaseTrigger, TriggerEvent

from ..model.errors import QueueError
from . import config
from .hook import QueueHook, open_database

if TYPE_CHECKING:
    from airflow.sdk import Context

_ASK_IF_PAUSED_EVERY = 3.0
_LONGEST_PAUSE = 30.0


class DispatchTrigger(BaseTrigger):
    """Fires when there is a run to create or follow. Meanwhile it sweeps leases, and records why no job starts."""

    def __init__(self, name: str, conn_id: str | None, pause: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.name = name
        self.conn_id = conn_id
        self.pause = pause

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.DispatchTrigger", {"name": self.name, "conn_id": self.conn_id, "pause": self.pause}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        from . import shared

        stop, pause = threading.Event(), self.pause
        try:
            while True:
                await asyncio.sleep(pause)
                try:
                    await asyncio.to_thread(_watch, await shared.find_connection(self.conn_id), self.name, stop)
                    break
                except QueueError as error:
                    pause = min(pause + 1, _LONGEST_PAUSE)
                    self.log.warning("Cannot watch the queues, and will try again in %s s: %s", pause, error)
        finally:
            stop.set()
        yield TriggerEvent(None)


def _watch(connection: Connection, name: str, stop: threading.Event) -> None:
    from ..queues.dispatch import Watch
    from ..queues.dispatch.duty import RENEW_EVERY, Duty

    with open_database(connection, patience=timedelta(0)) as db, closing(Watch(db)) as watch:
        duty = Duty(db.store, name, serving=False)
        while not stop.is_set():
            if not duty.held():
                watch.close()
                stop.wait(RENEW_EVERY)
            elif watch.needs_airflow():
                return


class DispatcherOperator(BaseOperator):
    """Keeps its worker slot while jobs are live and for a while after, so that jobs cannot starve it. Then it defers.

    It never ends, and of several in a DAG, all but one stand by, deferred.
    """

    def __init__(self, *, conn_id: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.conn_id = conn_id
        self.linger = config.number("dispatcher_linger", 0)
        self._leaving = False

    def execute(self, context: "Context", event: object = None, last_pause: float = 0) -> None:
        from ..queues.dispatch import Dispatcher
        from ..queues.dispatch.duty import Duty
        from .internals import TaskScheduler

        scheduler = TaskScheduler()
        began = asked_at = time.monotonic()

        def going_on() -> bool:
            # Pausing a DAG does not stop its running tasks.
            nonlocal asked_at
            if time.monotonic() > asked_at + _ASK_IF_PAUSED_EVERY:
                own = scheduler.dag(self.dag_id)
                self._leaving |= own is None or own.paused
                asked_at = time.monotonic()
            return not self._leaving

        pause = 0.0
        try:
            with QueueHook(self.conn_id) as hook:
                duty = Duty(hook.db.store, self.task_id, serving=True)
                dispatcher = Dispatcher(hook.db, scheduler, config.recheck_interval())
                dispatcher.serve(self.linger, lambda: duty.held() and going_on())
        except QueueError as error:
            # Failing would only have the task tried again at once, over and over.
            again = time.monotonic() < began + _LONGEST_PAUSE
            pause = min(2 * last_pause, _LONGEST_PAUSE) if last_pause and again else 1.0
            self.log.warning("Cannot dispatch, and will try again in %s s: %s", pause, error)
        trigger = DispatchTrigger(self.task_id, self.conn_id, pause)
        self.defer(trigger=trigger, method_name="execute", kwargs={"last_pause": pause})

    def on_kill(self) -> None:
        self._leaving = True
