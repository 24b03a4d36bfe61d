"""Options that several commands share: settings, filters, typed dates and JSON."""

import sys
from argparse import BooleanOptionalAction, Namespace
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from ..model.dates import describe_datetime, parse_datetime
from ..model.errors import InvalidInput
from ..model.filters import ItemFilter
from ..model.typed_settings import FLAG_SETTINGS, JSON_SETTINGS, read_typed_json
from .output import remark
from .parser import Parser

# A name, and its metavar and help.
Options = Mapping[str, tuple[str, str]]

JSON_HELP = "typed out, or @FILE, or - for standard input"
TIME_HELP = "A TIME is in the queue's zone unless it has its own: 2027-03-04 09:00, 3/4/2027 (month first), +2h, -7d."
DURATION_HELP = "A DURATION is such as 90s, 1h30m or 10d. The value `none` restores a setting's default."

_LARGEST_JSON = 65 * 1024 * 1024
_FILTERS: Options = {
    "status": ("STATUS", "new, in_progress, successful, failed, abandoned, retried or deleted; several with commas"),
    "reference": ("TEXT", "exactly this reference"),
    "prefix": ("TEXT", "references that start with this"),
    "ids": ("ID,ID", "these ids"),
    "priority": ("PRIORITY", "high, normal or low; several with commas"),
    "added_from": ("TIME", "added at or after"),
    "added_before": ("TIME", "added before"),
    "ended_from": ("TIME", "ended at or after"),
    "ended_before": ("TIME", "ended before"),
    "failure_kind": ("KIND", "business or application"),
    "reason": ("TEXT", "exactly this failure reason"),
    "reason_contains": ("TEXT", "a failure reason with this in it"),
    "data": ("KEY=VALUE", "a value in the data, such as customer.id=7; may be repeated"),
    "reviewer": ("USER", "assigned to this reviewer"),
    "review_status": ("STATUS", "none, in_review, verified or retried; several with commas"),
    "at_risk": ("", "unfinished and past the risk deadline"),
    "overdue": ("", "unfinished and past the deadline"),
    "postponed": ("", "waiting for a later time"),
    "run_id": ("ID", "taken by this DAG run"),
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_settings(parser: Parser, options: Options) -> None:
    for name, (metavar, summary) in options.items():
        if name in FLAG_SETTINGS:
            parser.add_argument(flag(name), action=BooleanOptionalAction, help=summary)
        else:
            parser.add_argument(flag(name), metavar=metavar, help=summary)


def typed_settings(args: Namespace, names: Iterable[str]) -> dict[str, str]:
    """Those that were given."""
    given = {name: str(value) for name in names if (value := getattr(args, name)) is not None}
    return {name: _json_text(text, name) if name in JSON_SETTINGS else text for name, text in given.items()}


def require_changes(changes: Mapping[str, Any], example: str) -> None:
    if not changes:
        raise InvalidInput(f"Say what to change, such as {example}. --help lists the options.")


def add_filters(parser: Parser, prefix: str = "") -> None:
    group = parser.add_argument_group("filters", f"An item must meet them all.\n{TIME_HELP}")
    for name, (metavar, summary) in _FILTERS.items():
        kind: dict[str, Any] = (
            {"action": "append", "metavar": metavar} if metavar else {"action": BooleanOptionalAction}
        )
        group.add_argument(flag(prefix + name), dest=f"filter_{name}", help=summary, **kind)


def typed_filters(args: Namespace) -> dict[str, list[str]]:
    given = {name: value for name in _FILTERS if (value := getattr(args, f"filter_{name}")) is not None}
    typed = {name: value if isinstance(value, list) else [str(value)] for name, value in given.items()}
    for name, texts in typed.items():
        # An unset shell variable must not turn "this reference" into "every item".
        if not all(texts):
            raise InvalidInput(f"The filter {flag(name)} is empty. Give it a value, or leave it out.", name)
    return typed


def read_filter(args: Namespace, timezone: str) -> ItemFilter:
    where = ItemFilter.from_strings(typed_filters(args), timezone)
    for name, value in where.conditions.items():
        if isinstance(value, datetime):
            remark(describe_time(name, value, timezone))
    return where


def read_times(args: Namespace, names: Iterable[str], timezone: str) -> dict[str, datetime | None]:
    """Those that were given. `none` gives None."""
    return {
        name: None if text.lower() == "none" else parse_datetime(text, timezone, field=name)
        for name in names
        if (text := getattr(args, name)) is not None
    }


def describe_time(name: str, moment: datetime, timezone: str) -> str:
    return f"{name.replace('_', ' ').capitalize()}: {describe_datetime(moment, timezone)}"


def read_json_argument(argument: str, field: str) -> Any:
    return read_typed_json(_json_text(argument, field), field)


def _json_text(argument: str, field: str) -> str:
    if argument != "-" and not argument.startswith("@"):
        if argument.lower().endswith(".json"):
            raise InvalidInput(f"To read {field} from a file, put @ before its name: @{argument}", field)
        return argument
    import webencodings

    source = "Standard input" if argument == "-" else argument[1:]
    try:
        with sys.stdin.buffer if argument == "-" else Path(source).open("rb") as file:
            content = file.read(_LARGEST_JSON + 1)
        if len(content) > _LARGEST_JSON:
            raise InvalidInput(f"{source} is too large for {field}. For many items, use `import`.", field)
        text: str = webencodings.decode(content, "utf-8", errors="strict")[0]
    except OSError as error:
        raise InvalidInput(f"Cannot read {source}: {error.strerror}. Check the path.", field) from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{source} is not UTF-8 text. Save it as UTF-8.", field) from None
    if not text.strip():
        raise InvalidInput(f"{source} is empty, and should hold the JSON for {field}.", field)
    return text
