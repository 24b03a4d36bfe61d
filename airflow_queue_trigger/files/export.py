"""Writes a queue's items as CSV that Excel opens and that an import reads back."""

import codecs
import csv
import io
import os
import uuid
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from ..model.dates import time_zone
from ..model.errors import InvalidFile
from .formulas import guarded

if TYPE_CHECKING:
    from ..model.filters import ItemFilter
    from ..queues.queue import Queue

COLUMNS = (
    *("Status", "Revision", "Reference", "Exception", "Deadline", "Priority", "Robot", "Postpone", "Risk Deadline"),
    *("Created", "Started", "Ended", "Retry No.", "Reviewer Name", "Exception Reason", "Exception Details"),
    *("Progress", "Specific Data", "Output", "Analytics", "Id"),
)


def export_csv(queue: "Queue", where: "ItemFilter | None" = None) -> Iterator[bytes]:
    """The matching items, oldest first, in chunks."""
    return (chunk for chunk, _ in _chunks(queue, where))


def export_file(queue: "Queue", path: str | os.PathLike[str], where: "ItemFilter | None" = None) -> int:
    """Returns the number of items. The file appears, or is replaced, only when it is complete."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise InvalidFile(f"{path} is not an ordinary file. Give a file name, such as items.csv.")
    if target.suffix.lower() in (".xlsx", ".xls", ".json", ".jsonl"):
        raise InvalidFile(f"An export is CSV, so {target.name} would not open. Give a name that ends in .csv.")
    unfinished = target.with_name(f".{uuid.uuid4().hex}.part")
    total = 0
    try:
        file = unfinished.open("xb")
        try:
            with file:
                if target.exists():
                    unfinished.chmod(target.stat().st_mode)
                for chunk, rows in _chunks(queue, where):
                    file.write(chunk)
                    total += rows
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidFile(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
    return total


def _chunks(queue: "Queue", where: "ItemFilter | None") -> Iterator[tuple[bytes, int]]:
    """Each chunk, and how many items it holds."""
    zone = time_zone(queue.settings.timezone)

    def time(moment: datetime | None) -> str | None:
        return moment.astimezone(zone).isoformat(" ") if moment else None

    def json(value: object) -> str | None:
        return None if value is None else guarded(orjson.dumps(value).decode())

    text = io.StringIO()
    text.write(codecs.BOM_UTF8.decode())
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    rows = 0
    for item in queue.items(where):
        failure = item.failure
        writer.writerow(
            (
                _label(item.status), _label(item.review_status), guarded(item.reference),
                failure and failure.kind and _label(failure.kind), time(item.deadline), _label(item.priority),
                guarded(item.worker), time(item.postpone_until), time(item.risk_deadline), time(item.created_at),
                time(item.started_at), time(item.ended_at), item.retry_number, guarded(item.reviewer),
                failure and guarded(failure.reason), failure and guarded(failure.details), guarded(item.progress),
                json(item.data), json(item.output), json(item.analytics), item.id,
            )
        )  # fmt: skip
        rows += 1
        if text.tell() > 256 * 1024:
            yield text.getvalue().encode(), rows
            rows = text.truncate(text.seek(0))
    yield text.getvalue().encode(), rows


@cache
def _label(name: str) -> str:
    return name.replace("_", " ").title()
