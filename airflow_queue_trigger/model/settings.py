"""A queue's settings, and a queue kept in code."""

from dataclasses import dataclass, fields, replace
from datetime import timedelta
from enum import StrEnum
from typing import Any

from . import codec
from .calendars import Calendar
from .checks import (
    check_choice,
    check_count,
    check_dag_id,
    check_duration,
    check_flag,
    check_known,
    check_name,
    check_text,
)
from .errors import InvalidSetting
from .items import JsonObject
from .payload import DEFAULT_MAX_BYTES
from .schemas import check_schema
from .zones import check_zone

SCHEMA_SETTINGS = ("data_schema", "output_schema", "analytics_schema")


class RetentionAction(StrEnum):
    DELETE = "delete"
    ARCHIVE = "archive"


@dataclass(frozen=True, kw_only=True)
class QueueSettings:
    description: str = ""
    timezone: str = "UTC"
    paused: bool = False
    unique_references: bool = False
    max_retries: int = 0
    retry_delay: timedelta = timedelta(0)
    retry_backoff: float = 2.0
    retry_keeps_place: bool = False
    retry_abandoned: bool = False
    lease: timedelta = timedelta(seconds=60)
    max_item_bytes: int = DEFAULT_MAX_BYTES
    data_schema: JsonObject | None = None
    output_schema: JsonObject | None = None
    analytics_schema: JsonObject | None = None
    sla: timedelta | None = None
    risk_sla: timedelta | None = None
    sla_calendar: Calendar | str | None = None
    dag_id: str | None = None
    retention: timedelta | None = None
    retention_action: RetentionAction = RetentionAction.ARCHIVE

    def changed(self, **changes: Any) -> "QueueSettings":
        """A checked copy. A change to None restores the default."""
        check_known(changes, QUEUE_SETTINGS, "A queue")
        new = replace(
            self,
            **{
                name: getattr(QueueSettings, name) if value is None else _checked(name, value)
                for name, value in changes.items()
            },
        )
        if new.risk_sla is not None and (new.sla is None or new.risk_sla >= new.sla):
            raise InvalidSetting(
                "risk_sla must be shorter than sla. Shorten or remove it, or set a longer sla.", "risk_sla"
            )
        return new


QUEUE_SETTINGS = tuple(field.name for field in fields(QueueSettings))


def _checked(name: str, value: Any) -> Any:
    match name:
        case "description":
            check_text(value, name, 1000)
        case "timezone":
            return check_zone(value)
        case "paused" | "unique_references" | "retry_keeps_place" | "retry_abandoned":
            check_flag(value, name)
        case "max_retries":
            check_count(value, name, 0, 50)
        case "retry_backoff":
            if isinstance(value, bool) or not isinstance(value, int | float) or not 1 <= value <= 10:
                raise InvalidSetting("retry_backoff multiplies each further delay, and must be from 1 to 10.", name)
        case "max_item_bytes":
            check_count(value, name, 100, 64 * 1024 * 1024)
        case "retry_delay" | "lease" | "sla" | "risk_sla" | "retention":
            return check_duration(value, name, zero_allowed=name == "retry_delay")
        case "sla_calendar":
            return value if isinstance(value, Calendar) else check_name(value)
        case "dag_id":
            check_dag_id(value)
        case "retention_action":
            return check_choice(value, RetentionAction, name)
        case _:
            return check_schema(value, name)
    return value


class QueueDefinition:
    """A queue kept in code. It governs the settings that it names; people may change the rest."""

    def __init__(self, name: str, **settings: Any) -> None:
        self.name = check_name(name)
        checked = QueueSettings().changed(**settings)
        self.settings = {setting: getattr(checked, setting) for setting in sorted(settings)}

    def to_json(self) -> JsonObject:
        return {"name": self.name, "settings": codec.to_json(self.settings)}

    @classmethod
    def from_json(cls, stored: JsonObject) -> "QueueDefinition":
        return cls(stored["name"], **codec.from_json(stored["settings"]))

    def __repr__(self) -> str:
        return f"QueueDefinition({self.name!r})"

    def __str__(self) -> str:
        return self.name
