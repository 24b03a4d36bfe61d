"""Settings of queues and triggers as people type them, in flags and forms.

Reading gives keyword arguments for `create` and `update`, which check the ranges. Every error has a `field`.
"""

import json
import re
import unicodedata
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from .calendars import Calendar
from .checks import YES_OR_NO, check_known
from .durations import format_duration, parse_duration
from .errors import InvalidInput, InvalidSetting
from .json_text import read_json
from .settings import QUEUE_SETTINGS, SCHEMA_SETTINGS, QueueSettings
from .triggers import TRIGGER_SETTINGS, TriggerSettings

FLAG_SETTINGS = (
    "paused",
    "unique_references",
    "retry_keeps_place",
    "retry_abandoned",
    "reevaluate_on_completion",
    "work_past_hours",
)
JSON_SETTINGS = (*SCHEMA_SETTINGS, "conf")
_DURATIONS = ("retry_delay", "lease", "sla", "risk_sla", "retention", "max_wait", "stop_after", "kill_after")
_COUNTS = (
    "max_retries",
    "max_item_bytes",
    "min_items",
    "max_jobs",
    "items_per_job",
    "disable_after_failures",
    "outage_after",
)


def read_queue_settings(typed: Mapping[str, str | None]) -> dict[str, Any]:
    """A value of None is left out. A blank or "none" becomes None, which restores the default."""
    return _read_all(typed, QUEUE_SETTINGS, "A queue")


def read_trigger_settings(typed: Mapping[str, str | None]) -> dict[str, Any]:
    """As for a queue. `disable_at` stays text, for the trigger to read in its own zone."""
    return _read_all(typed, TRIGGER_SETTINGS, "A trigger")


def write_queue_settings(settings: QueueSettings) -> dict[str, str]:
    return {name: _written(getattr(settings, name), settings.timezone) for name in QUEUE_SETTINGS}


def write_trigger_settings(settings: TriggerSettings, zone: str) -> dict[str, str]:
    return {name: _written(getattr(settings, name), zone) for name in TRIGGER_SETTINGS}


def read_typed_json(text: str, field: str) -> Any:
    try:
        return read_json(text)
    except InvalidInput as error:
        raise InvalidInput(f"{field}: {error}", field) from None


def read_count(text: str, field: str) -> int:
    plain = unicodedata.normalize("NFKC", text).strip()
    if not re.fullmatch(r"-?[0-9]{1,18}", plain):
        raise InvalidInput(f"{field} must be a whole number in digits alone, not {text[:40]!r}.", field)
    return int(plain)


def _read_all(typed: Mapping[str, str | None], known: Collection[str], owner: str) -> dict[str, Any]:
    check_known(typed, known, owner)
    try:
        return {name: _read(name, text.strip()) for name, text in typed.items() if text is not None}
    except InvalidInput as error:
        raise InvalidSetting(str(error), error.field) from None


def _read(name: str, text: str) -> Any:
    if not text or (text.lower() == "none" and name != "description"):
        return None
    if name in _DURATIONS:
        return parse_duration(text, field=name)
    if name in _COUNTS:
        return read_count(text, name)
    if name in JSON_SETTINGS:
        return read_typed_json(text, name)
    if name in FLAG_SETTINGS:
        if text.lower() not in YES_OR_NO:
            raise InvalidInput(f"{name} must be true or false, not {text[:40]!r}.", name)
        return YES_OR_NO[text.lower()]
    if name == "retry_backoff":
        try:
            return float(text)
        except ValueError:
            raise InvalidInput(f"{name} must be a number, such as 2 or 1.5, not {text[:40]!r}.", name) from None
    return text.lower() if name == "strategy" else text


def _written(value: object, zone: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return repr(value).removesuffix(".0")
        case timedelta():
            return format_duration(value)
        case datetime():
            # The offset keeps it right if the zone is changed in the same form, or the clocks go back then.
            return value.astimezone(ZoneInfo(zone)).isoformat(" ")
        case dict():
            return json.dumps(value, ensure_ascii=False, indent=2)
        case Calendar():
            return value.name
    return str(value)
