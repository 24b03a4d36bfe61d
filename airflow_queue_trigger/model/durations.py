"""Durations as people type them: 90s, 2h, 1h30m, 10d."""

import re
import unicodedata
from datetime import timedelta

from .errors import InvalidInput

_UNITS = {
    timedelta(weeks=1): "w week weeks 週 週間",
    timedelta(days=1): "d day days 日",
    timedelta(hours=1): "h hr hrs hour hours 時間",
    timedelta(minutes=1): "m min mins minute minutes 分",
    timedelta(seconds=1): "s sec secs second seconds 秒",
    timedelta(milliseconds=1): "ms",
}
_LENGTHS = {name: length for length, names in _UNITS.items() for name in names.split()}
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,6})?) *([^\W\d_]+) *")
_LONGEST = timedelta(days=36500)


def parse_duration(text: str, *, field: str | None = None) -> timedelta:
    """Read a duration. Only zero may go without a unit, and a day is always 24 hours."""
    plain = unicodedata.normalize("NFKC", text).strip().lower()
    if plain == "0":
        return timedelta()
    parts = [(amount, _LENGTHS.get(unit)) for amount, unit in _PART.findall(plain)]
    if not parts or _PART.sub("", plain) or any(length is None for _, length in parts):
        raise InvalidInput(
            f"{text[:40]!r} is not a duration. Write a number and a unit (s, m, h, d or w): 90s, 2h, 1h30m, 10d.", field
        )
    seconds = sum(float(amount) * length.total_seconds() for amount, length in parts if length)
    if seconds > _LONGEST.total_seconds():
        raise InvalidInput(f"{text[:40]!r} is longer than 100 years. Give a shorter duration.", field)
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    """The short form that `parse_duration` reads back."""
    if duration < timedelta():
        return "-" + format_duration(-duration)
    minutes, seconds = divmod(duration.seconds, 60)
    hours, minutes = divmod(minutes, 60)
    exact_seconds = f"{seconds}.{duration.microseconds:06}".rstrip("0").rstrip(".")
    parts = {"d": str(duration.days), "h": str(hours), "m": str(minutes), "s": exact_seconds}
    return "".join(amount + unit for unit, amount in parts.items() if amount != "0") or "0s"
