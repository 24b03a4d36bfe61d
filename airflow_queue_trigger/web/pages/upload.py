"""Uploading a file of items. The file stays in the browser's form, and is sent for each preview and for the import."""

from typing import Any

from fastapi import APIRouter, Response

from ...files import AlreadyImported, import_file
from ...model.typed_settings import read_count
from ..rights import Right
from .forms import Form, Posted
from .queue import QueueName
from .view import ViewDep

_COLUMN = "column:"

router = APIRouter()


def _options(form: Form) -> dict[str, Any]:
    header_line = form.text("header_line")
    return {
        **{name: form.text(name) for name in ("sheet", "encoding", "date_order", "decimal")},
        **{name: form.ticked(name) for name in ("skip_duplicates", "again", "all_rows")},
        "on_error": form.text("on_error") or "rollback",
        "header_line": header_line and read_count(header_line, "header_line"),
        "columns": {header: use for header, use in form.prefixed(_COLUMN).items() if use},
    }


@router.get("/queue/upload")
def upload_page(view: ViewDep, name: QueueName) -> Response:
    return view.render("upload.html", Form(), queue=view.access.queue(name, Right.CREATE_ITEMS), report=None)


@router.post("/queue/upload")
def upload(view: ViewDep, name: QueueName, form: Posted) -> Response:
    queue, report = view.access.queue(name, Right.CREATE_ITEMS), None
    if view.request.headers.get("hx-trigger") == "file":
        # Another file has other columns.
        form.values = {field: text for field, text in form.values.items() if not field.startswith(_COLUMN)}
    with form.checking():
        file = form.upload()
        report = import_file(
            queue, file.file, filename=file.filename, dry_run=not form.ticked("import"), **_options(form)
        )
        if not report.dry_run and not report.rejected:
            notice = view.say("{n} item was added.|{n} items were added.", n=report.added)
            return view.redirect(view.url("/queue", queue=queue.name), notice)
    if form.problem and isinstance(form.problem.error, AlreadyImported):
        form.invalid = "again"
    return view.render("upload_step.html", form, queue=queue, report=report)
