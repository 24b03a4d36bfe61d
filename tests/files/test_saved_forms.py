"""Files as people save them give the same items as a clean one, or a message."""

import csv
import io
from contextlib import suppress

from hypothesis import HealthCheck, example, given, settings, strategies as st

from airflow_queue_trigger.model.errors import InvalidFile

CLEAN = 'Id,Name,Amount\nA-1,"Smith, J",120\nA-2,"Two\nlines; ""Ø"" \\ 👍",007\n'
DATA = [
    {"Id": "A-1", "Name": "Smith, J", "Amount": "120"},
    {"Id": "A-2", "Name": 'Two\nlines; "Ø" \\ 👍', "Amount": "007"},
]
fuzz = settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])


def written(rows, before=(), after=(), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([*before, *row, *after] for row in rows)
    return text.getvalue()


ROWS = list(csv.reader(io.StringIO(CLEAN)))
FORMS = {
    "semicolons": written(ROWS, delimiter=";"),
    "tabs in UTF-16": written(ROWS, delimiter="\t").encode("utf-16"),
    "sep line": "sep=|\r\n" + written(ROWS, delimiter="|"),
    "bars": written(ROWS, delimiter="|"),
    "marked UTF-8": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n,,\n" + CLEAN.replace("A-2", "  \n,,\nA-2") + ",,,,\n\n",
    "empty columns": written(ROWS, before=[""], after=["", ""]),
    "spaces": CLEAN.replace("Id,Name,", " Id , Name\u3000,").replace('"Smith, J",120', ' "Smith, J" , 120 '),
    "spaces after a cell of two lines": CLEAN.replace('",007', '"  ,007'),
    "title": "March invoices\n" + CLEAN,
    "padded title": "March invoices,,\n,,\n" + CLEAN,
    "title with a comma": "Invoices, March 2027\n\n" + written(ROWS, delimiter=";"),
    "export details": "Exported,2027-03-04\nBy,Accounts\n" + CLEAN,
    "comments": "# Exported: today\n# Source: ledger\n" + CLEAN,
}


def test_saved_forms_give_the_same_items(upload):
    for name, content in FORMS.items():
        report = upload(content, dry_run=True)
        assert (name, report.rejected, [item.data for item in report.preview]) == (name, [], DATA)


def test_a_skipped_title_is_reported(upload):
    assert "header is on line 3" in upload(FORMS["padded title"]).summary()


AMBIGUOUS = [
    (CLEAN + "Total,,127\n", 5, "totals row"),
    (CLEAN + ",合計,127\n", 5, "totals row"),
    (CLEAN + "Total for March,,127\n", 5, "totals row"),
    (CLEAN + ",,127\n", 5, "totals row"),
    (CLEAN.replace("A-1", ",,EUR\nA-1"), 2, "units"),
    (CLEAN.replace("A-1", "text,text,(円)\nA-1"), 2, "units"),
    (CLEAN + "Id,Name,Amount\n", 5, "repeats the header"),
    (CLEAN + "A-3,Doe, J,5\n", 5, "Column D holds '5' but is past the last header"),
    (CLEAN + "A-3,5\n", 5, "2 of the header's 3 cells"),
    (CLEAN + 'A-3,"say \\"hi\\"",5\n', 5, "quote is out of place"),
    ("Report,March\n\nName,Amount\nJo,5\n", 3, "second header"),
    ("a,,c\n1,2,3\n", 2, "has no header"),
    ("Name\nSmith, J\n", 2, "past the last header"),
    ("Amount\n1,5\n", 2, "past the last header"),
    ("name,city\nJo,Paris,France\n", 2, "past the last header"),
]


def test_ambiguous_rows_get_a_line_and_a_cause(upload):
    for content, line, cause in AMBIGUOUS:
        report = upload(content)
        assert (content, report.added, [refusal.line for refusal in report.rejected]) == (content, 0, [line])
        assert cause in str(report.rejected[0])


def test_ordinary_rows_are_not_taken_for_titles_totals_or_units(upload):
    for content in (
        "Vendor,Amount\nAcme,unknown\nTotal Energies,5\n",
        "# of boxes,Name\nsome,Jo\nnone,Bo\n",
        "Field,Value\nPriority,High\nColour,Red\n",
        "Reference,Name,Amount\nA,,\nB,Bo,5\n",
        "Reference,Amount\n1,\n2,5\n",
        "Name;Amount\nA,B;1,5\nC,D;2,5\n",
    ):
        report = upload(content, dry_run=True)
        assert (content, report.rejected, report.added) == (content, [], 2)


def test_doubts_can_be_overruled(upload):
    assert upload("Vendor,Amount\nAcme,1\nTotal,5\n", all_rows=True).added == 2
    assert upload("List\nName,City\nJo,Paris\n", header_line=2).preview[0].data == {"Name": "Jo", "City": "Paris"}


@fuzz
@given(
    st.lists(st.lists(st.text("x7,;\t\"' \né山\\").map(str.strip), min_size=2, max_size=2), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
@example([[";\n7", ";"], [";\n7", ";"]], ",", "\n", csv.QUOTE_MINIMAL)
def test_any_cells_arrive_intact(upload, rows, separator, line_end, quoting):
    table = [["Reference", "a", "b"], *(["R", *row] for row in rows)]
    report = upload(written(table, delimiter=separator, lineterminator=line_end, quoting=quoting), dry_run=True)
    assert [list(item.data.values()) for item in report.preview] == rows


PIECES = [*',;\t"\n\r {}[]:\0é1', "Reference", "Deadline", "Status", "Specific Data", "3/4/2027", "Total", "sep="]


@fuzz
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join) | st.binary(max_size=30))
def test_any_bytes_are_read_or_refused(upload, content):
    with suppress(InvalidFile):
        report = upload(content, on_error="skip", dry_run=True)
        assert all(refusal.line for refusal in report.rejected)


def test_a_stretch_of_rows_may_lack_its_last_empty_cells_as_excel_saves_it(queue, upload):
    stretch = "C,3\nD,4\nE,5\n"
    assert upload("Id,Amount,Note\nA,1,\nB,2,Late\n" + stretch + "F,6,Early\n").added == 6
    assert [item.data["Note"] for item in queue.items()] == ["", "Late", "", "", "", "Early"]
    assert len(upload("Id,Amount,Note\nB,2,Late\n" + stretch).rejected) == 3
    assert len(upload("Id,Name,Note\nA,Jo,\nB,Two\nlines,\n").rejected) == 2
