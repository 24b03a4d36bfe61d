"""A file's bytes and lines. Each pass keeps its own place, so that one can run inside another."""

import codecs
import hashlib
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Literal

import webencodings

from ..model.errors import InvalidFile

MAX_FILE_BYTES = 2 * 1024**3
MAX_HTTP_FILE_BYTES = 100 * 1024**2
_CHUNK_BYTES = 256 * 1024
# Python's names, which users know, for encodings that the web calls something else.
_WEB_LABELS = {"cp932": "shift_jis", "utf-8-sig": "utf-8", "latin-1": "latin1", "euc_jp": "euc-jp", "cp949": "euc-kr"}
# As Windows writes them. Airflow's constraints pin webencodings 0.5.1, which picks Python's narrower codecs.
_WINDOWS_CODECS = {"shift_jis": "cp932", "euc-kr": "cp949", "big5": "big5hkscs"}
_ENCODING_REMEDY = (
    "Give its encoding (--encoding, or [queues] file_encoding for the whole site): shift_jis or cp932 for Japanese "
    "Excel, windows-1252 for Western Excel. Or save it as CSV UTF-8."
)

FileOrPath = str | os.PathLike[str] | IO[bytes]
Progress = Callable[[int, int], object]
Format = Literal["csv", "xlsx", "jsonl", "ics"]


class FileTooLarge(InvalidFile):
    pass


def megabytes(size: int) -> str:
    return f"{size / 1024**3:.4g} GB" if size >= 1024**3 else f"{size / 1024**2:.4g} MB"


class Source:
    """An open file. `longest_row` is how many characters one row may take."""

    def __init__(self, file: IO[bytes], name: str, encoding: str | None, longest_row: int) -> None:
        self.file = file
        self.name = name
        self.size = file.seek(0, os.SEEK_END)
        self.longest_row = longest_row
        self._label = encoding or os.environ.get("AIRFLOW__QUEUES__FILE_ENCODING") or "utf-8"
        known = webencodings.lookup(_WEB_LABELS.get(self._label.lower(), self._label))
        if known is None:
            raise InvalidFile(
                f"{self._label!r} is not a known encoding. Use a name such as utf-8, shift_jis or windows-1252.",
                "encoding",
            )
        self._encoding = known
        if codec := _WINDOWS_CODECS.get(known.name):
            self._encoding = webencodings.Encoding(known.name, codecs.lookup(codec))

    def format(self) -> Format:
        """What the content is. Names mislead: uploads have none, and people rename files."""
        start = next(self._chunks(), b"")
        if start.startswith(b"PK\x03\x04"):
            return "xlsx"
        if start.startswith(b"\xd0\xcf\x11\xe0"):
            raise InvalidFile("This is an old .xls workbook, or one with a password. Save it as plain .xlsx or CSV.")
        if start.startswith((b"%PDF-", b"\x1f\x8b", b"PAR1\x15")):
            raise InvalidFile("This is a PDF, gzip or Parquet file. Give the table as CSV, xlsx or JSON Lines.")
        first = next((line.strip() for line in self.lines() if not line.isspace()), "")
        if not first:
            raise InvalidFile("The file is empty. Check that it was saved or exported in full.")
        if "\0" in first:
            raise InvalidFile(
                "The file is not text, or is UTF-16 with no byte-order mark. If so, give --encoding utf-16.", "encoding"
            )
        if re.match(r"(?i)<(\?xml|!doctype|html|table)", first):
            raise InvalidFile("This is an HTML or XML file. Open it in a spreadsheet and save it as xlsx or CSV.")
        if first.upper() == "BEGIN:VCALENDAR":
            return "ics"
        if self.name.lower().endswith((".jsonl", ".ndjson", ".json")) or re.match(r'\[?\s*(\{\s*("|\}|$)|$)', first):
            return "jsonl"
        return "csv"

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for chunk in self._chunks():
            digest.update(chunk)
        return digest.hexdigest()

    def lines(self, progress: Progress | None = None) -> Iterator[str]:
        """The lines, with every kind of line end as a newline."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        unfinished, count = "", 0
        try:
            texts, _ = webencodings.iter_decode(self._chunks(progress), self._encoding, errors="strict")
            for text in texts:
                lines = io.StringIO(unfinished + newlines.decode(text)).readlines()
                unfinished = lines.pop() if lines and not lines[-1].endswith("\n") else ""
                count += len(lines)
                yield from lines
                if len(unfinished) > self.longest_row:
                    raise self.row_too_long(count + 1)
        except UnicodeDecodeError as error:
            line = count + len((error.object[: error.start] + b".").splitlines())
            raise InvalidFile(f"Line {line} is not {self._label} text. {_ENCODING_REMEDY}", "encoding") from None
        if last := unfinished + newlines.decode("", final=True):
            yield last

    def row_too_long(self, line: int) -> FileTooLarge:
        return FileTooLarge(
            f"The row on line {line} is longer than {megabytes(self.longest_row)}. "
            "Look for a quote that is never closed, or store large content elsewhere and put a link in the row."
        )

    def _chunks(self, progress: Progress | None = None) -> Iterator[bytes]:
        done = 0
        while done < self.size:
            self.file.seek(done)
            chunk = self.file.read(min(_CHUNK_BYTES, self.size - done))
            if not chunk:
                raise InvalidFile("The file got shorter while it was being read. Try again when it is complete.")
            yield chunk
            done += len(chunk)
            if progress:
                progress(done, self.size)


@contextmanager
def open_source(
    given: FileOrPath, filename: str | None, encoding: str | None, *, max_bytes: int, longest_row: int
) -> Iterator[Source]:
    with ExitStack() as stack:
        if isinstance(given, str | os.PathLike):
            try:
                file: IO[bytes] = stack.enter_context(Path(given).open("rb"))
            except OSError as error:
                raise InvalidFile(f"Cannot read {given}: {error.strerror}. Check the path.") from None
            filename = filename or Path(given).name
        else:
            file = given
        if isinstance(file, io.TextIOBase | bytes) or not file.seekable():
            raise InvalidFile("Give a path or a seekable binary file. Save what comes from a pipe to a file first.")
        source = Source(file, filename or "", encoding, longest_row)
        if source.size > max_bytes:
            raise FileTooLarge(
                f"The file is {megabytes(source.size)}, over the limit of {megabytes(max_bytes)}. "
                "Split it into smaller files."
            )
        yield source
