"""A streamed look inside a workbook, for what calamine cannot say.

It loads a whole sheet as a dense grid, so sizes are checked first. It also hides number formats, which hold the zeros
of 007, and shows a formula that was never calculated as an empty cell.
"""

import posixpath
import re
import zipfile
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import IO
from xml.parsers import expat

from .source import MAX_FILE_BYTES, FileTooLarge, megabytes

MAX_CELLS = 20_000_000
MAX_TEXT = 512 * 1024**2
# Real workbooks shrink about tenfold.
_MAX_PACKING = 200
_ALWAYS_UNPACKED = 16 * 1024**2
_MAX_DEPTH = 64
_ZERO_PADDED = re.compile(r"0[0 -]*0")

Attributes = dict[str, str]


@dataclass
class SheetFacts:
    """Keyed by row number, and then by column index."""

    zero_padded: dict[int, dict[int, str]] = field(default_factory=dict)
    uncalculated: dict[int, list[int]] = field(default_factory=dict)


class WorkbookScan:
    def __init__(self, file: IO[bytes], size: int, longest_cell: int) -> None:
        self._archive = zipfile.ZipFile(file)
        self._longest_cell = longest_cell
        self._names = {name.lower(): name for name in self._archive.namelist()}
        unpacked = sum(part.file_size for part in self._archive.infolist())
        if unpacked > min(MAX_FILE_BYTES, max(_ALWAYS_UNPACKED, size * _MAX_PACKING)):
            raise FileTooLarge(f"The workbook unpacks to {megabytes(unpacked)}, which is too much. Save it as CSV.")
        self._parts = self._sheet_parts()
        self._padding = self._zero_padded_styles()
        self._text_lengths = self._shared_text_lengths()

    def sheet(self, name: str) -> SheetFacts:
        facts = SheetFacts()
        row = height = width = text = 0
        column, style, kind, formula, value = -1, "", "", False, ""

        def start(tag: str, attributes: Attributes) -> None:
            nonlocal row, column, style, kind, formula, value
            if tag == "c":
                place = attributes.get("r")
                if place:
                    letters = place.rstrip("0123456789")
                    row, column = int(place[len(letters) :]), _column_index(letters)
                else:
                    column += 1
                style, kind, formula, value = attributes.get("s", ""), attributes.get("t", "n"), False, ""
            elif tag == "f":
                formula = True
            elif tag == "row":
                row, column = int(attributes.get("r", row + 1)), -1

        def end(tag: str, content: str) -> None:
            nonlocal value, height, width, text
            if tag in ("v", "t"):
                value = content
                text += self._text_lengths[int(content)] if kind == "s" and content else len(content)
                if row > height or column >= width or text > MAX_TEXT:
                    height, width = max(height, row), max(width, column + 1)
                    _check_size(name, height, width, text)
            elif tag == "c":
                if formula and not value and kind != "str":
                    facts.uncalculated.setdefault(row, []).append(column)
                elif style in self._padding:
                    facts.zero_padded.setdefault(row, {})[column] = self._padding[style]

        self._walk(self._parts[name], start, end)
        return facts

    def _sheet_parts(self) -> dict[str, str]:
        targets = {
            link["Id"]: posixpath.normpath(posixpath.join("/xl", link["Target"])).lstrip("/")
            for tag, link in self._elements("xl/_rels/workbook.xml.rels")
            if tag == "Relationship"
        }
        return {
            sheet["name"]: targets[link]
            for tag, sheet in self._elements("xl/workbook.xml")
            if tag == "sheet"
            for key, link in sheet.items()
            if key.endswith(":id")
        }

    def _zero_padded_styles(self) -> dict[str, str]:
        codes: dict[str, str] = {}
        styles: list[str] = []
        section = ""
        for tag, attributes in self._elements("xl/styles.xml") if "xl/styles.xml" in self._names else ():
            if tag in ("numFmts", "cellStyleXfs", "cellXfs", "dxfs"):
                section = tag
            elif (section, tag) == ("numFmts", "numFmt"):
                codes[attributes["numFmtId"]] = re.sub(r'^\[<=9+\][^;]*;|[\\"]|_.', "", attributes["formatCode"])
            elif (section, tag) == ("cellXfs", "xf"):
                styles.append(codes.get(attributes.get("numFmtId", ""), ""))
        return {str(number): code for number, code in enumerate(styles) if _ZERO_PADDED.fullmatch(code)}

    def _shared_text_lengths(self) -> "array[int]":
        lengths = array("Q", [0])

        def end(tag: str, content: str) -> None:
            if tag == "t":
                lengths[-1] += len(content)
            elif tag == "si":
                lengths.append(0)

        if "xl/sharedstrings.xml" in self._names:
            self._walk("xl/sharedStrings.xml", lambda tag, attributes: None, end)
        return lengths

    def _elements(self, part: str) -> list[tuple[str, Attributes]]:
        if self._archive.getinfo(self._names[part]).file_size > _ALWAYS_UNPACKED:
            raise FileTooLarge(f"The workbook's {part} is too large to read. Save the sheet as CSV.")
        found: list[tuple[str, Attributes]] = []
        self._walk(part, lambda tag, attributes: found.append((tag, attributes)), lambda tag, content: None)
        return found

    def _walk(self, part: str, start: Callable[[str, Attributes], None], end: Callable[[str, str], None]) -> None:
        """Call `start` and `end` for each element, with its name less any prefix."""
        content, depth = "", 0

        def opened(tag: str, attributes: Attributes) -> None:
            nonlocal content, depth
            content, depth = "", depth + 1
            if depth > _MAX_DEPTH:
                raise ValueError("its XML is nested too deeply")
            start(tag.rpartition(":")[2], attributes)

        def closed(tag: str) -> None:
            nonlocal depth
            depth -= 1
            end(tag.rpartition(":")[2], content)

        def characters(more: str) -> None:
            nonlocal content
            content += more
            if len(content) > self._longest_cell:
                raise FileTooLarge(
                    f"A cell is longer than {megabytes(self._longest_cell)}. Store it elsewhere and put a link there."
                )

        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = opened, closed, characters
        with self._archive.open(self._names[part.lower()]) as stream:
            while chunk := stream.read(1024**2):
                parser.Parse(chunk)
            parser.Parse(b"", True)


@cache
def _column_index(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError("a cell has no valid address")
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _check_size(name: str, height: int, width: int, text: int) -> None:
    if height * width > MAX_CELLS:
        raise FileTooLarge(
            f"Sheet {name!r} spans {height:,} rows by {width:,} columns, over the limit of {MAX_CELLS:,} cells. "
            "Clear any stray cell far from the table, or save the sheet as CSV."
        )
    if text > MAX_TEXT:
        raise FileTooLarge(f"Sheet {name!r} holds more than {megabytes(MAX_TEXT)} of text. Save it as CSV.")
