"""Uploads, exports and calendar files."""

from .calendars import read_calendar_file
from .export import export_csv, export_file
from .report import ImportReport
from .source import MAX_FILE_BYTES, MAX_HTTP_FILE_BYTES, FileTooLarge
from .upload import AlreadyImported, import_file

__all__ = [
    "MAX_FILE_BYTES",
    "MAX_HTTP_FILE_BYTES",
    "AlreadyImported",
    "FileTooLarge",
    "ImportReport",
    "export_csv",
    "export_file",
    "import_file",
    "read_calendar_file",
]
