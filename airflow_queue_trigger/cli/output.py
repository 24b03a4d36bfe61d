"""Everything that reaches the terminal goes through here, so that users' text cannot drive it."""

import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import orjson

from ..model.durations import format_duration

FORMATS = ("table", "json", "yaml", "plain")

Record = Mapping[str, Any]

# Control characters, line separators, and those that reorder the text round them.
_UNSAFE_RANGES = "\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"
_UNSAFE = re.compile(f"[\n{_UNSAFE_RANGES}]")
_UNSAFE_BUT_NEWLINE = re.compile(f"[{_UNSAFE_RANGES}]")
_PASSWORD = re.compile(r"(://[^:/\s]*:).*(?=@)|(password\s*=\s*).*", re.IGNORECASE | re.DOTALL)
_LONGEST_CELL = 500
_LONGEST_LEADING_CELL = 70
_NARROWEST_COLUMN = 20


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def without_passwords(message: str) -> str:
    """For messages that quote an argument, which may be a connection string in the wrong place."""
    return _PASSWORD.sub(lambda found: f"{found[1] or found[2]}***", message)


def say(line: str = "") -> None:
    print(printable(line))


def remark(line: str) -> None:
    """For the person and not for the pipe."""
    sys.stdout.flush()
    print(printable(line), file=sys.stderr)


def complain(error: Exception) -> None:
    remark(f"Error: {without_passwords(str(error))}")


def is_structured(output: str) -> bool:
    return output in ("json", "yaml")


def fields_of(instance: Any) -> dict[str, Any]:
    return {name: getattr(instance, name) for name in instance.__dataclass_fields__}


def in_zone(record: Record, timezone: str) -> dict[str, Any]:
    zone = ZoneInfo(timezone)
    return {name: value.astimezone(zone) if isinstance(value, datetime) else value for name, value in record.items()}


def print_rows(rows: Iterable[Record], output: str, columns: Sequence[str], empty: str) -> None:
    """JSON and YAML have every field, and the others only `columns`. All but a table are streamed."""
    if output == "json":
        before = "["
        for row in rows:
            sys.stdout.write(f"{before}\n{_json(row)}")
            before = ","
        print("[]" if before == "[" else "\n]")
    elif output == "yaml":
        if not sum(sys.stdout.write(_yaml([row])) for row in rows):
            print("[]")
    elif output == "plain":
        print(*columns, sep="\t")
        for row in rows:
            print("\t".join([_cell(row[column]) for column in columns]))
    elif cells := [[_shortened(_cell(row[column]), _LONGEST_CELL) for column in columns] for row in rows]:
        _print_table(columns, cells)
    else:
        say(empty)


def print_record(record: Record, output: str) -> None:
    """People are spared the fields that have no value."""
    if output == "json":
        print(_json(record, orjson.OPT_INDENT_2))
    elif output == "yaml":
        sys.stdout.write(_yaml(record))
    else:
        width = max(map(len, record))
        for name, value in record.items():
            if output == "plain":
                print(name, _cell(value), sep="\t")
            elif text := _cell(value):
                print(f"{name:{width}}  {text}")


def _plain(value: Any) -> Any:
    """For what orjson does not know. A duration becomes the text that the options take."""
    if isinstance(value, timedelta):
        return format_duration(value)
    if isinstance(value, date):
        return value.isoformat()
    return dict(value) if isinstance(value, Mapping) else list(value)


def _dumped(value: Any, option: int = 0) -> bytes:
    return orjson.dumps(value, _plain, orjson.OPT_NON_STR_KEYS | option)


def _escaped_within_quotes(document: str) -> str:
    return _UNSAFE_BUT_NEWLINE.sub(lambda found: f"\\u{ord(found[0]):04x}", document)


def _json(value: Any, option: int = 0) -> str:
    return _escaped_within_quotes(_dumped(value, option).decode())


@cache
def _yaml_writer() -> Callable[[Any], str]:
    import yaml

    class Dumper(yaml.CSafeDumper):
        def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
            return super().represent_scalar(tag, value, '"' if _UNSAFE.search(value) else style)

    return lambda value: yaml.dump(value, Dumper=Dumper, allow_unicode=True, sort_keys=False)


def _yaml(value: Any) -> str:
    return _escaped_within_quotes(_yaml_writer()(orjson.loads(_dumped(value))))


def _cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case datetime():
            return value.isoformat(" ", "seconds")
        case timedelta():
            return format_duration(timedelta(seconds=round(value.total_seconds(), 3)))
        case dict():
            return _json(value)
        case list() | tuple():
            return ", ".join(map(_cell, value))
    return printable(str(value))


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _print_table(columns: Sequence[str], cells: list[list[str]]) -> None:
    """Columns with no value are left out. On a terminal only the last one wraps, so that ids and times stay whole."""
    from rich.cells import cell_len

    *leading, last = (column for column in zip(columns, *cells, strict=True) if any(column[1:]))
    starts = [""] * len(last)
    for column in leading:
        texts = [_shortened(text, _LONGEST_LEADING_CELL) for text in column]
        width = max(map(cell_len, texts)) + 2
        starts = [start + text + " " * (width - cell_len(text)) for start, text in zip(starts, texts, strict=True)]
    indent = cell_len(starts[0])
    room = shutil.get_terminal_size().columns - indent if sys.stdout.isatty() else 0
    for start, text in zip(starts, last, strict=True):
        lines = textwrap.wrap(text, room) if _NARROWEST_COLUMN <= room < len(text) else [text]
        print((start + ("\n" + " " * indent).join(lines)).rstrip())
