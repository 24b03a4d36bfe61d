"""Waiting for a calendar's working time."""

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from ...model.calendars import Calendar
from .base import ConditionSensor

if TYPE_CHECKING:
    from ...queues.database import Database


class WorkingTimeSensor(ConditionSensor):
    """Succeeds once it is working time in a calendar, which is a stored one's name or a Calendar."""

    template_fields: Sequence[str] = ("calendar_name", "conn_id")
    condition = "working_time"

    def __init__(self, *, calendar: Calendar | str, **kwargs: Any) -> None:
        # Holidays can outlast Airflow's default of a week.
        super().__init__(**{"timeout": timedelta(days=31), **kwargs})
        self.calendar = calendar if isinstance(calendar, Calendar) else None
        self.calendar_name = calendar.name if isinstance(calendar, Calendar) else calendar

    def subject(self, db: "Database") -> str:
        if self.calendar:
            db.calendars.ensure(self.calendar)
        return self.calendar_name
