"""A trigger's settings, and a trigger as stored."""

from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta
from typing import Any

import orjson

from .calendars import Calendar
from .checks import check_count, check_duration, check_flag, check_known, check_moment, check_name
from .errors import InvalidItem, InvalidSetting
from .items import JsonObject
from .payload import encode
from .scaling import Rule, Strategy
from .zones import check_zone

_MAX_CONF_BYTES = 64 * 1024
_RESERVED_CONF = ("queue", "reason")


@dataclass(frozen=True, kw_only=True)
class TriggerSettings:
    """`timezone` is None to follow the calendar, or else the queue. A `disable_at` given as text is read in that zone."""

    min_items: int = 1
    max_jobs: int = 1
    items_per_job: int | None = None
    strategy: Strategy = Strategy.TRACKED
    reevaluate_on_completion: bool = True
    max_wait: timedelta | None = None
    conf: JsonObject | None = None
    timezone: str | None = None
    calendar: Calendar | str | None = None
    work_past_hours: bool = False
    disable_at: datetime | str | None = None
    stop_after: timedelta | None = None
    kill_after: timedelta | None = None
    disable_after_failures: int | None = None
    outage_after: int = 10

    @property
    def rule(self) -> Rule:
        return Rule(self.min_items, self.max_jobs, self.items_per_job, self.strategy)

    def changed(self, **changes: Any) -> "TriggerSettings":
        """A checked copy. A change to None restores the default."""
        check_known(changes, TRIGGER_SETTINGS, "A trigger")
        new = replace(
            self,
            **{
                name: getattr(TriggerSettings, name) if value is None else _checked(name, value)
                for name, value in changes.items()
            },
        )
        if new.kill_after is not None and new.stop_after is None:
            raise InvalidSetting("kill_after counts from stop_after, so set stop_after as well.", "kill_after")
        if isinstance(new.calendar, Calendar):
            new.check_zone_of(new.calendar)
        return replace(new, strategy=Strategy(new.rule.strategy))

    def check_zone_of(self, calendar: Calendar) -> None:
        if self.timezone not in (None, calendar.timezone):
            raise InvalidSetting(
                f"The trigger's time zone is {self.timezone}, but its calendar {calendar.name!r} is in "
                f"{calendar.timezone}. Give the trigger the calendar's zone, or none.",
                "timezone",
            )

    def disable_time(self, zone: str) -> datetime | None:
        if not isinstance(self.disable_at, str):
            return self.disable_at
        from .dates import parse_datetime

        return parse_datetime(self.disable_at, zone, field="disable_at")


TRIGGER_SETTINGS = tuple(field.name for field in fields(TriggerSettings))


def _checked(name: str, value: Any) -> Any:
    match name:
        case "reevaluate_on_completion" | "work_past_hours":
            check_flag(value, name)
        case "max_wait" | "stop_after" | "kill_after":
            return check_duration(value, name)
        case "disable_after_failures" | "outage_after":
            check_count(value, name, 1, 1_000_000_000)
        case "timezone":
            return check_zone(value)
        case "calendar":
            return value if isinstance(value, Calendar) else check_name(value)
        case "disable_at" if isinstance(value, str):
            TriggerSettings(disable_at=value).disable_time("UTC")
        case "disable_at":
            check_moment(value, name)
        case "conf":
            return _checked_conf(value)
    return value


def _checked_conf(conf: object) -> Any:
    if not isinstance(conf, dict):
        raise InvalidSetting('conf must be a JSON object, such as {"region": "eu"}.', "conf")
    if taken := [key for key in _RESERVED_CONF if key in conf]:
        raise InvalidSetting(f"The trigger itself puts {taken[0]!r} in each run's conf. Use another key.", "conf")
    try:
        return orjson.loads(encode(conf, _MAX_CONF_BYTES, "conf"))
    except InvalidItem as error:
        raise InvalidSetting(str(error), "conf") from None


@dataclass(frozen=True)
class Trigger:
    """`lapsed` says that the DAG which declares it has stopped confirming it: it is paused or gone, or no triggerer runs."""

    queue: str
    dag_id: str
    settings: TriggerSettings
    zone: str
    enabled: bool
    disabled_because: str | None
    in_code: bool
    lapsed: bool
    # Other DAGs that have tried to declare a trigger on the same queue.
    rivals: tuple[str, ...]


def dag_tag(queue_name: str) -> str:
    """The tag of a DAG that declares the queue's trigger. Its absence shows that the declaration has been removed."""
    return f"queue: {queue_name}"
