"""Waiting for a calendar's working time."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseSensorOperator
from airflow.triggers.base import BaseTrigger, TriggerEvent

from ...model.calendars import Calendar
from ...model.errors import DatabaseUnavailable, QueueError
from .. import shared
from ..hook import QueueHook

if TYPE_CHECKING:
    from airflow.sdk import Context

# The calendar may be changed during the wait.
_LOOK_AGAIN = timedelta(minutes=1)
_AFTER_OUTAGE = timedelta(seconds=5)


class WorkingTimeSensor(BaseSensorOperator):
    """Succeeds once it is working time in a calendar, which is a stored one's name or a Calendar."""

    template_fields: Sequence[str] = ("calendar_name", "conn_id")

    def __init__(
        self, *, calendar: Calendar | str, conn_id: str | None = None, deferrable: bool = True, **kwargs: Any
    ) -> None:
        # Holidays can outlast Airflow's default of a week.
        super().__init__(**{"timeout": timedelta(days=31), **kwargs})
        self.calendar = calendar if isinstance(calendar, Calendar) else None
        self.calendar_name = calendar.name if isinstance(calendar, Calendar) else calendar
        self.conn_id = conn_id
        self.deferrable = deferrable

    def poke(self, context: "Context") -> bool:
        with QueueHook(self.conn_id) as hook:
            if self.calendar:
                hook.db.calendars.ensure(self.calendar)
            return hook.db.calendars.time_until_work(self.calendar_name) == timedelta(0)

    def execute(self, context: "Context") -> None:
        if not self.deferrable:
            super().execute(context)
        elif not self.poke(context):
            self.defer(
                trigger=WorkingTimeTrigger(self.calendar_name, self.conn_id),
                method_name="execute_complete",
                timeout=timedelta(seconds=self.timeout),
            )

    def execute_complete(self, context: "Context", event: dict[str, str]) -> None:
        if "error" in event:
            raise QueueError(event["error"])


class WorkingTimeTrigger(BaseTrigger):
    def __init__(self, calendar: str, conn_id: str | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calendar = calendar
        self.conn_id = conn_id

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.{type(self).__name__}", {"calendar": self.calendar, "conn_id": self.conn_id}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        while True:
            try:
                wait = await shared.call(self.conn_id, lambda db: db.calendars.time_until_work(self.calendar))
            except DatabaseUnavailable as error:
                self.log.warning("%s", error)
                wait = _AFTER_OUTAGE
            except QueueError as error:
                yield TriggerEvent({"error": str(error)})
                return
            if wait == timedelta(0):
                yield TriggerEvent({"calendar": self.calendar})
                return
            await asyncio.sleep(min(wait or _LOOK_AGAIN, _LOOK_AGAIN).total_seconds())
