"""The [queues] section of Airflow's configuration."""

from datetime import timedelta

from airflow.sdk.configuration import conf

from ..model.durations import parse_duration
from ..model.errors import InvalidSetting
from .info import OPTIONS


def setting(name: str) -> str:
    return str(conf.get("queues", name, fallback=OPTIONS[name][1]))


def number(name: str, least: float) -> float:
    text = setting(name)
    try:
        if float(text) >= least:
            return float(text)
    except ValueError:
        pass
    raise InvalidSetting(f"[queues] {name} must be a number, {least} at the least, and is {text!r}. Correct it.", name)


def recheck_interval() -> timedelta:
    return timedelta(minutes=number("recheck_minutes", 10))


def sla_horizon() -> timedelta:
    return parse_duration(setting("sla_horizon"), field="sla_horizon")
