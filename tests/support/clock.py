"""Calendars that are open or shut at the moment, whenever the tests run."""

from datetime import UTC, datetime, timedelta

from airflow_queue_trigger import Calendar


def from_now(**span):
    return datetime.now(UTC) + timedelta(**span)


def hours_from(opens, length=timedelta(hours=3), name="office"):
    """Works each day from the second of `opens`."""
    return Calendar(name, working_hours=f"{opens:%H:%M:%S}-{opens + length:%H:%M:%S}")
