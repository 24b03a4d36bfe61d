"""Uploading and exporting items."""

from typing import Annotated, Any, Literal

from fastapi import Form, Request, Response, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import Field

from ...files import MAX_HTTP_FILE_BYTES, import_file
from ...files.columns import read_mappings
from ...model.items import NewItem
from ..access import AccessDep
from ..download import csv_download
from ..rights import Right
from .filters import FILTER_PARAMETERS, filter_in_url
from .items import own_key, status_of_adding
from .routing import QUEUE, new_router
from .shapes import Added, Body, Key, Refusal

router = new_router("Files")

MULTIPART = Form(media_type="multipart/form-data")


class Upload(Body):
    file: UploadFile
    on_error: Literal["rollback", "stop", "skip"] = "rollback"
    skip_duplicates: bool = False
    dry_run: bool = False
    again: Annotated[bool, Field(description="Import a file that the queue has had before")] = False
    key: Key = None
    column: list[str] = Field([], description="HEADER=USE, once for each column to map")
    sheet: str | None = None
    encoding: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    header_line: int | None = None
    all_rows: Annotated[bool, Field(description="Also add rows that look like totals or units")] = False


class Imported(Added):
    """`columns` says what each column was used for, and `preview` has the first few items."""

    dry_run: bool
    skipped_not_new: int
    columns: dict[str, str]
    notes: list[str]
    preview: list[NewItem]


@router.post(QUEUE + "/upload", responses={422: {"model": Imported, "description": "Nothing was added"}})
def upload_items(
    access: AccessDep, queue_name: str, form: Annotated[Upload, MULTIPART], response: Response
) -> Imported:
    """Adds the rows of a CSV, xlsx or JSON Lines file of up to 100 MB."""
    report = import_file(
        access.queue(queue_name, Right.CREATE_ITEMS),
        form.file.file,
        filename=form.file.filename,
        key=own_key(access, form.key),
        columns=read_mappings(form.column),
        max_bytes=MAX_HTTP_FILE_BYTES,
        **form.given("file", "key", "column"),
    )
    response.status_code = status_of_adding(report.added, report.rejected, form.on_error)
    fields: dict[str, Any] = vars(report) | {"rejected": [*map(Refusal.of, report.rejected)]}
    return Imported(**fields)


@router.get(
    QUEUE + "/export",
    openapi_extra=FILTER_PARAMETERS,
    response_class=StreamingResponse,
    responses={200: {"content": {"text/csv": {}}}},
)
def export_items(access: AccessDep, request: Request, queue_name: str) -> StreamingResponse:
    queue = access.queue(queue_name, Right.VIEW_ITEMS)
    return csv_download(queue, filter_in_url(request, queue))
