"""What the settings forms suggest."""

from functools import cache
from zoneinfo import available_timezones

from ..rights import Right
from .view import View


@cache
def zones() -> list[str]:
    return sorted(name for name in available_timezones() if "/" in name or name == "UTC")


def suggestions(view: View) -> dict[str, list[str]]:
    access = view.access
    calendars = access.calendars() if access.can(Right.VIEW_CALENDARS) else []
    return {
        "zones": zones(),
        "dags": list(access.runnable_dags()),
        "calendars": [stored.calendar.name for stored in calendars],
    }
