"""Named queries. Each file in queries/ holds several, and `-- name: x` in `jobs.sql` starts the one called "jobs/x"."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_NAME_LINE = re.compile(r"^-- name: (\w+)\n", re.MULTILINE)


@cache
def _queries_in(file: str) -> dict[str, str]:
    parts = _NAME_LINE.split((Path(__file__).parent / "queries" / f"{file}.sql").read_text(encoding="utf-8"))
    return {name: text.strip().removesuffix(";") for name, text in zip(parts[1::2], parts[2::2], strict=True)}


def query(name: str) -> str:
    file, _, entry = name.partition("/")
    return _queries_in(file)[entry]


def id_array(ids: Iterable[int]) -> str:
    """Several times faster than the driver's adaptation of a list."""
    return "{" + ",".join(map(str, ids)) + "}"
