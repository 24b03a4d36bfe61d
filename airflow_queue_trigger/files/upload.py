"""Adds the items in a CSV, xlsx or JSON Lines file to a queue."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

from ..model.dates import time_zone
from ..model.errors import Conflict, InvalidFile
from ..model.items import AddResult, BadRow, NewItem
from ..model.wording import counted
from ..queues.once import add_once
from .columns import Columns
from .csv_grid import CsvGrid
from .header import find_header
from .items import FileItems
from .jsonl_items import JsonLinesItems
from .report import ImportReport
from .schema_types import SchemaTypes
from .source import MAX_FILE_BYTES, FileOrPath, Progress, open_source
from .table import Table
from .table_items import TableItems
from .xlsx_grid import open_sheet

if TYPE_CHECKING:
    from psycopg import Connection

    from ..queues.queue import Queue

PREVIEW_ITEMS = 5
# An exported row holds data, output and analytics, and quoting can double each.
_ITEMS_PER_ROW = 8
_LEAST_ROW_LIMIT = 1024**2


class AlreadyImported(Conflict):
    pass


def import_file(
    queue: "Queue",
    source: FileOrPath,
    *,
    filename: str | None = None,
    on_error: Literal["rollback", "stop", "skip"] = "rollback",
    skip_duplicates: bool = False,
    dry_run: bool = False,
    again: bool = False,
    key: str | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    header_line: int | None = None,
    all_rows: bool = False,
    max_bytes: int = MAX_FILE_BYTES,
    progress: Progress | None = None,
) -> ImportReport:
    """Add a file's items in one transaction. docs/reference/files.md describes the options.

    Refused rows are in the report. Trouble with the whole file raises InvalidFile, and then nothing is added.
    """
    queue.refresh()
    settings = queue.settings
    zone = time_zone(settings.timezone)
    plan = Columns(columns or {}, SchemaTypes(settings.data_schema))
    longest_row = max(_LEAST_ROW_LIMIT, _ITEMS_PER_ROW * settings.max_item_bytes)
    report = ImportReport(dry_run=dry_run)
    with open_source(source, filename, encoding, max_bytes=max_bytes, longest_row=longest_row) as file:
        kind = file.format()
        if kind == "ics":
            raise InvalidFile("This is a calendar file. Import it into a calendar instead of a queue.")
        if sheet is not None and kind != "xlsx":
            raise InvalidFile("Only an xlsx workbook has sheets. Leave the sheet out.", "sheet")
        items: FileItems
        if kind == "jsonl":
            items = JsonLinesItems(file, plan, zone, date_order)
        else:
            worksheet = open_sheet(file, sheet, plan.known_names) if kind == "xlsx" else None
            grid = worksheet or CsvGrid(file)
            header = find_header(grid, plan.known_names, header_line)
            items = TableItems(
                Table(grid, header, all_rows), plan, zone, date_order, decimal, sheet=worksheet is not None
            )
            if worksheet:
                sheet = worksheet.name
                others = f", and not {', '.join(map(repr, worksheet.others))}" if worksheet.others else ""
                report.notes.append(f"Read sheet {sheet!r}{others}.")
            if header.has_title:
                report.notes.append(f"The header is on line {header.line}. What is above it was not read.")

        content_key = "file:" + hashlib.sha256(f"{file.fingerprint()}:{sheet or ''}".encode()).hexdigest()

        def add_rows(once_key: str | None, conn: "Connection[Any] | None") -> AddResult:
            rows = _previewed(items.read(progress), report)
            return queue.add_many(
                rows, on_error=on_error, skip_duplicates=skip_duplicates, dry_run=dry_run, key=once_key, conn=conn
            )

        def add(conn: "Connection[Any] | None") -> AddResult:
            first = add_rows(content_key, conn)
            if first.repeated and not again:
                raise AlreadyImported(
                    f"{file.name or 'This file'} was already imported into {queue.name!r}, and added "
                    f"{counted(first.added, 'item')} then. To add its rows a second time, ask for that (--again, or again=True)."
                )
            return add_rows(None, conn) if first.repeated else first

        result = add_once(queue, key, content_key, add, dry_run=dry_run) if key else add(None)
    _complete(report, result, items, on_error)
    return report


def _previewed(rows: Iterator[NewItem | BadRow], report: ImportReport) -> Iterator[NewItem | BadRow]:
    report.preview = []
    for row in rows:
        if isinstance(row, NewItem):
            report.preview.append(row)
        yield row
        if len(report.preview) == PREVIEW_ITEMS:
            break
    yield from rows


def _complete(report: ImportReport, result: AddResult, items: FileItems, on_error: str) -> None:
    report.added, report.rejected, report.repeated = result.added, result.rejected, result.repeated
    report.skipped_duplicates, report.skipped_not_new = result.skipped_duplicates, items.not_new
    report.columns = items.uses
    refused_lines = {refusal.line for refusal in result.rejected}
    report.preview = [item for item in report.preview if item.line not in refused_lines]
    if items.dates.order:
        report.notes.append(
            f"Dates such as 3/4/2027 were read {'day' if items.dates.order == 'dmy' else 'month'} first."
        )
    if result.rejected and on_error == "rollback":
        report.notes.append("One refused row stops the whole file. Correct it, or skip such rows (--on-error skip).")
    elif result.rejected and on_error == "stop":
        report.notes.append(f"Nothing from line {result.rejected[0].line} on was added.")
    if result.rejected and result.added and not report.dry_run:
        report.notes.append("To add the rest, import only those rows, or skip known references (--skip-duplicates).")
