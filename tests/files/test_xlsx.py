import io
import random
import zipfile
from contextlib import suppress
from datetime import UTC, date, datetime, time

import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from airflow_queue_trigger.files import FileTooLarge, xlsx_scan
from airflow_queue_trigger.model.errors import InvalidFile

TABLE = [["Reference", "Amount"], ["A", 1], ["B", 2]]
SHEET = "xl/worksheets/sheet1.xml"


def with_part(content, name, change):
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as new:
        for part in old.namelist():
            new.writestr(part, change(old.read(part)) if part == name else old.read(part))
    return saved.getvalue()


@pytest.mark.parametrize("change", [None, lambda book: setattr(book, "epoch", CALENDAR_MAC_1904)])
def test_cells_keep_the_sheets_types(queue, upload, workbook, change):
    header = ["Reference", "Priority", "Deadline", "n", "x", "ok", "code", "day", "at", "none"]
    row = [1001, 3, datetime(2027, 3, 4, 9), 5, 1.234, True, " 007 ", date(2027, 3, 4), time(9, 30), None]
    upload(workbook(change, S=[header, row]))
    [item] = queue.items()
    assert (item.reference, item.priority, item.deadline) == ("1001", "high", datetime(2027, 3, 4, 9, tzinfo=UTC))
    assert item.data == {
        "n": 5,
        "x": 1.234,
        "ok": True,
        "code": "007",
        "day": "2027-03-04",
        "at": "09:30:00",
        "none": "",
    }


def test_the_schema_retypes_cells(db, upload, workbook):
    types = {"code": {"type": "string"}, "x": {"type": "number"}, "n": {"type": "integer"}}
    typed = db.create_queue("typed", data_schema={"properties": types})
    upload(workbook(S=[list(types), [42, 1.234, "7"]]), typed, decimal=",")
    assert [item.data for item in typed.items()] == [{"code": "42", "x": 1.234, "n": 7}]


def test_zeros_that_a_number_format_shows_are_kept(queue, upload, workbook):
    def pad(book):
        book["S"]["B3"].number_format, book["S"]["C3"].number_format = "000", r"[<=999]000;000\-0000"

    upload(workbook(pad, S=[[], [None, "Reference", "zip"], [None, 7, 600001]]))
    assert [(item.reference, item.data) for item in queue.items()] == [("007", {"zip": "060-0001"})]


def test_cells_with_no_true_value_are_refused_by_row(upload, workbook):
    rows = [[], [None, "Title"], [None, "Reference", "n"]]
    rows += [[None, "A", value] for value in ("#DIV/0!", "=1+1", 4111111111111111)]
    first, second, third = map(str, upload(workbook(S=rows)).rejected)
    assert first.startswith("Line 4: Column 'n': It holds the error #DIV/0!")
    assert second.startswith("Line 5: Column 'n': Its formula has never been calculated")
    assert third.startswith("Line 6: Column 'n': 4.11111111111111e+15 has more digits")


def test_notes_and_empty_sheets_are_passed_over(upload, workbook):
    report = upload(workbook(Notes=[["Read me"], ["first"]], Empty=[], Data=TABLE))
    assert report.added == 2
    assert "Read sheet 'Data', and not 'Notes'." in report.summary()


def test_one_of_several_tables_must_be_chosen(queue, upload, workbook):
    content = workbook(March=TABLE, April=[["Reference"], ["C"]])
    for sheet in (None, "May"):
        with pytest.raises(InvalidFile, match=r"--sheet.*'March', 'April'"):
            upload(content, sheet=sheet)
    upload(content, sheet="april")
    upload(content, sheet="March")
    assert [item.reference for item in queue.items()] == ["C", "A", "B"]


def test_workbooks_that_would_fill_the_memory_are_refused(upload, workbook, monkeypatch):
    with pytest.raises(FileTooLarge, match="unpacks to"):
        upload(with_part(workbook(S=TABLE), SHEET, lambda xml: xml + b" " * 20_000_000))
    with pytest.raises(FileTooLarge, match="stray cell"):
        upload(workbook(lambda book: book["S"].cell(1_048_576, 16_384, "x"), S=TABLE))
    with pytest.raises(FileTooLarge, match="A cell is longer"):
        upload(with_part(workbook(S=TABLE), SHEET, lambda xml: xml.replace(b"<v>2<", b"<v>" + b"2" * 9_000_000 + b"<")))
    monkeypatch.setattr(xlsx_scan, "MAX_TEXT", 100_000)
    with pytest.raises(FileTooLarge, match="of text"):
        upload(workbook(S=[["a"], *[["x" * 30_000]] * 4]))


def test_damaged_workbooks_are_read_or_refused(upload, workbook):
    content, chance = workbook(S=[*TABLE, [date(2027, 3, 4), True]]), random.Random(5)

    def damage(raw):
        place = chance.randrange(len(raw))
        return raw[:place] + bytes([chance.choice(b'09AZ"<s- ')]) + raw[place + 1 :]

    parts = [SHEET, SHEET, "xl/workbook.xml", "xl/styles.xml", "xl/_rels/workbook.xml.rels"]
    for damaged in [*(with_part(content, part, damage) for part in parts * 25), *(damage(content) for _ in range(50))]:
        with suppress(InvalidFile):
            assert upload(damaged, dry_run=True).added <= 3
