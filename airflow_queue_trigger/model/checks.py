"""Checks shared by the settings of queues and triggers, and by items."""

import difflib
import re
import reprlib
import unicodedata
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from enum import StrEnum
from typing import TypeVar

from .errors import InvalidInput, InvalidSetting
from .payload import text_problem

MAX_NAME_LENGTH = 50
LONGEST_DURATION = timedelta(days=36500)
YES_OR_NO = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)

E = TypeVar("E", bound=StrEnum)


def name_key(name: str) -> str:
    """What two spellings of one name have in common."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def check_name(name: object) -> str:
    if not isinstance(name, str) or not 0 < len(name.strip()) <= MAX_NAME_LENGTH:
        raise InvalidSetting(f"A name must be text of 1 to {MAX_NAME_LENGTH} characters.", "name")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name.strip()):
        raise InvalidSetting("A name cannot have control characters, such as a line break. Remove them.", "name")
    return name.strip()


def check_known(given: Iterable[str], known: Collection[str], owner: str) -> None:
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"It has: {', '.join(known)}."
            raise InvalidSetting(f"{owner} has no setting {name!r}. {hint}", name)


def check_text(value: object, field: str, limit: int, error: type[InvalidInput] = InvalidSetting) -> str:
    if not isinstance(value, str):
        raise error(f"The {field} must be a string, not {type(value).__name__}. Convert it with str().", field)
    if len(value) > limit:
        raise error(f"The {field} has {len(value):,} characters, and the limit is {limit:,}. Shorten it.", field)
    if problem := text_problem(value):
        raise error(f"The {field} {problem}.", field)
    return value


def check_flag(value: object, field: str) -> None:
    if not isinstance(value, bool):
        raise InvalidSetting(f"{field} must be True or False, not {value!r}.", field)


def check_count(value: object, field: str, least: int, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise InvalidSetting(f"{field} must be a whole number from {least:,} to {most:,}, not {value!r}.", field)


def check_duration(value: object, field: str, *, zero_allowed: bool = False) -> timedelta:
    """Returns a plain timedelta, whatever subclass was given."""
    if not isinstance(value, timedelta):
        raise InvalidSetting(f"{field} must be a timedelta, such as timedelta(minutes=5), not {value!r}.", field)
    plain = timedelta(seconds=value.total_seconds())
    if not timedelta(0) <= plain <= LONGEST_DURATION or not (plain or zero_allowed):
        least = "zero or more" if zero_allowed else "longer than zero"
        raise InvalidSetting(f"{field} must be {least}, and at most 100 years.", field)
    return plain


def check_choice(value: object, choices: type[E], field: str, error: type[InvalidInput] = InvalidSetting) -> E:
    try:
        return choices(value[:80].lower() if isinstance(value, str) else "")
    except ValueError:
        raise error(f"The {field} must be one of {', '.join(choices)}, not {reprlib.repr(value)}.", field) from None


def check_moment(value: object, field: str, error: type[InvalidInput] = InvalidSetting) -> datetime:
    if not isinstance(value, datetime):
        raise error(f"{field} must be a datetime with a time zone, not {type(value).__name__}.", field)
    if value.utcoffset() is None:
        raise error(f"{field} is a naive datetime. Give it a time zone, as in datetime.now(UTC) or tzinfo=...", field)
    if not 1900 <= value.year < 9000:
        raise error(f"{field} must lie in the years 1900 to 8999. Use None for no time.", field)
    return value


def check_dag_id(value: object) -> None:
    if not isinstance(value, str) or not re.fullmatch(r"[\w.-]{1,250}", value):
        raise InvalidSetting(
            f"{value!r:.80} is not a DAG id: use letters, digits, dots, dashes and underscores.", "dag_id"
        )
