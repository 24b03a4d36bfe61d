import io
import json
from datetime import UTC, datetime

import pytest

from airflow_queue_trigger.files import MAX_FILE_BYTES, MAX_HTTP_FILE_BYTES, AlreadyImported, FileTooLarge, import_file
from airflow_queue_trigger.model.errors import InvalidFile, InvalidItem

ONE_BAD = "Reference,Priority\nA,Low\nB,Urgent\nC,High\n"


def references(queue):
    return [item.reference for item in queue.items()]


def test_four_columns_set_the_item_and_the_rest_are_text_data(db, upload):
    tokyo = db.create_queue("tokyo", timezone="Asia/Tokyo")
    report = upload("REFERENCE,priority,DueDate,deferdate,Code\n007,hIGH,2027/3/4 9:00,2027-03-01T00:00Z,007\n", tokyo)
    [item] = tokyo.items()
    assert (item.reference, item.priority, item.data) == ("007", "high", {"Code": "007"})
    assert (item.deadline, item.postpone_until) == (datetime(2027, 3, 4, tzinfo=UTC), datetime(2027, 3, 1, tzinfo=UTC))
    assert list(report.columns.values()) == ["reference", "priority", "deadline", "postpone", "data"]
    assert "deadline: 'DueDate'" in report.summary()


def test_priorities_by_number(queue, upload):
    upload("Priority,n\n1,a\n2,b\n3,c\n,d\n")
    assert [item.priority for item in queue.items()] == ["low", "normal", "high", "normal"]


def test_columns_can_be_mapped_kept_as_data_or_ignored(queue, upload):
    columns = {"請求番号": "reference", "priority": "data", "Secret": "ignore"}
    upload("請求番号,Reference,Priority,Secret\nN-1,theirs,P0,x\n", columns=columns)
    [item] = queue.items()
    assert (item.reference, item.data) == ("N-1", {"Reference": "theirs", "Priority": "P0"})


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,b\n1,2\n", {"columns": {"c": "reference"}}, "no column 'c'.*'a', 'b'"),
        ('{"a": 1}\n', {"columns": {"c": "reference"}}, "no column 'c'"),
        ("a,b\n1,2\n", {"columns": {"a": "status"}}, "cannot be used as 'status'"),
        ("Deadline,DueDate\n,\n", {}, "both be the deadline"),
        ("a,b,a\n1,2,3\n", {}, "2 columns 'a'"),
        ("INV-1,120.50\nINV-2,30\n", {}, "looks like a value"),
        ("a\n1\n", {"sheet": "x"}, "Only an xlsx"),
        ("a\n1\n", {"encoding": "klingon"}, "not a known encoding"),
        ("a\n1\n", {"date_order": "ydm"}, "not a date order"),
        ("a\n1\n", {"decimal": ";"}, "not a decimal mark"),
        ("a\n1\n", {"header_line": 9}, "Line 9 starts no row"),
        ('a,b\n1,"open\n2,x\n3,y\n', {"on_error": "skip"}, "quote on line 2"),
        ("", {}, "empty"),
        pytest.param("a\n" + "," * 20_000, {}, "Line 2 has more than 16,384 cells", id="wide"),
        (",,\n,,\n", {}, "only empty rows"),
        ('[{"a": 1}]', {}, "one JSON array"),
        ("a,b\n1,2\n".encode("utf-16-le"), {}, "UTF-16"),
        (b"\xd0\xcf\x11\xe0", {}, "old .xls"),
        (b"PK\x03\x04junk", {}, "not a readable xlsx"),
    ],
)
def test_a_file_that_cannot_be_used_adds_nothing(queue, upload, content, options, message):
    with pytest.raises(InvalidFile, match=message):
        upload(content, **options)
    assert references(queue) == []


def test_a_missing_file(queue, tmp_path):
    with pytest.raises(InvalidFile, match="No such file"):
        import_file(queue, tmp_path / "absent.csv")


@pytest.mark.parametrize(("mode", "kept"), [("rollback", []), ("stop", ["A"]), ("skip", ["A", "C"])])
def test_a_refused_row_has_its_line_column_and_cause(queue, upload, mode, kept):
    report = upload(ONE_BAD, on_error=mode)
    [refusal] = report.to_json()["rejected"]
    assert (refusal["line"], refusal["column"]) == (3, "Priority")
    assert "Line 3: Column 'Priority': 'Urgent' is not a priority" in report.summary()
    assert (report.added, references(queue)) == (len(kept), kept)


def test_by_default_one_bad_row_adds_nothing(queue, upload):
    assert (upload(ONE_BAD).added, references(queue)) == (0, [])


def test_lines_count_the_breaks_inside_cells(upload):
    assert [refusal.line for refusal in upload('sep=;\nPriority;a\n1;"x\ny"\n\n9;z\n').rejected] == [6]


def test_a_dry_run_previews_and_leaves_no_trace(queue, upload):
    content = "Reference,n\n" + "".join(f"R{n},{n}\n" for n in range(9))
    report = upload(content, dry_run=True)
    assert (report.added, references(queue)) == (9, [])
    assert [item["data"] for item in json.loads(json.dumps(report.to_json()))["preview"]] == [
        {"n": str(n)} for n in range(5)
    ]
    assert upload(content).added == 9


def test_a_file_is_imported_once_unless_asked(db, queue, upload):
    upload("Reference\nA\n", again=True)
    for dry_run in (False, True):
        with pytest.raises(AlreadyImported, match="--again"):
            upload("Reference\nA\n", filename="renamed.csv", dry_run=dry_run)
    assert upload("Reference\nA\n", db.create_queue("other")).added == 1
    upload("Reference\nA\n", again=True)
    assert references(queue) == ["A", "A"]


def test_a_retried_task_does_not_import_again(queue, upload):
    for key in ("monday", "monday", "tuesday", "tuesday"):
        report = upload("Reference\nA\n", again=True, key=key)
    assert report.repeated
    with pytest.raises(AlreadyImported):
        upload("Reference\nA\n")
    assert references(queue) == ["A", "A"]


def test_a_growing_sheet_skips_known_references(db, upload):
    unique = db.create_queue("unique", unique_references=True)
    upload("Reference\nA\n", unique)
    assert [refusal.line for refusal in upload("Reference\nA\nB\n", unique).rejected] == [2]
    report = upload("Reference\nA\nB\n", unique, skip_duplicates=True)
    assert (report.added, report.skipped_duplicates, report.rejected) == (1, 1, [])


def test_more_than_15000_rows_from_a_path_with_progress(queue, tmp_path):
    path = tmp_path / "請求 (2).CSV"
    path.write_text("Reference,Note\n" + "".join(f"R{n},{'é' * 12}\n" for n in range(16_000)), encoding="utf-8")
    calls = []
    assert import_file(queue, path, progress=lambda *call: calls.append(call)).added == 16_000
    assert len(calls) > 1
    assert calls == sorted(calls)
    assert calls[-1] == (path.stat().st_size,) * 2


@pytest.mark.parametrize(("limit", "shown"), [(MAX_FILE_BYTES, "2 GB"), (MAX_HTTP_FILE_BYTES, "100 MB")])
def test_size_limits(queue, tmp_path, limit, shown):
    with (tmp_path / "big.csv").open("w+b") as file, pytest.raises(FileTooLarge, match=f"limit of {shown}"):
        file.truncate(limit + 1)
        import_file(queue, file, **({} if limit == MAX_FILE_BYTES else {"max_bytes": limit}))


@pytest.mark.parametrize("piece", ["x" * 1000, "x" * 999 + "\n"])
def test_a_huge_cell_is_refused(upload, piece):
    with pytest.raises(FileTooLarge, match="line 2"):
        upload('a,b\n1,"' + piece * 9000)


def test_a_large_cell_within_the_item_limit_arrives(queue, upload):
    upload("a,b\n1," + "x" * 500_000)
    assert [len(item.data["b"]) for item in queue.items()] == [500_000]


def test_bytes_that_are_not_utf8_need_an_encoding(queue, upload, monkeypatch):
    with pytest.raises(InvalidFile, match=r"Line 3 .*--encoding.*shift_jis or cp932.*windows-1252"):
        upload("Reference\nA\n髙橋①\n".encode("cp932"))
    upload("Reference\n髙橋①\n".encode("cp932"), encoding="cp932")
    upload("Reference\n山田\n".encode("cp932"), encoding="shift_jis")
    monkeypatch.setenv("AIRFLOW__QUEUES__FILE_ENCODING", "windows-1252")
    upload("Reference\nØre €\n".encode("cp1252"))
    upload("Reference\nmarked é\n".encode("utf-8-sig"))
    assert references(queue) == ["髙橋①", "山田", "Øre €", "marked é"]


def test_bad_bytes_far_into_a_file_undo_the_rows_before_them(queue, upload):
    with pytest.raises(InvalidFile, match="Line 3002 "):
        upload(b"a\n" + (b"x" * 99 + b"\n") * 3000 + b"\xe9\n", on_error="skip")
    assert references(queue) == []


@pytest.mark.parametrize(
    "content",
    [
        "Deadline,Postpone\n3/4/2027,\n,25/4/2027\n",
        '{"Deadline": "3/4/2027"}\n{"Postpone": "25/4/2027"}\n',
    ],
)
def test_date_order_is_settled_from_the_whole_file(queue, upload, content):
    assert "read day first" in upload(content).summary()
    assert next(iter(queue.items())).deadline == datetime(2027, 4, 3, tzinfo=UTC)


def test_an_unsettled_date_order_must_be_given(queue, upload):
    content = "Deadline\n2027-01-01\n3/4/2027\n"
    with pytest.raises(InvalidFile, match=r"Line 3.*--date-order"):
        upload(content, on_error="skip")
    upload(content, date_order="mdy")
    assert [item.deadline.month for item in queue.items()] == [1, 3]


def test_python_calls_refuse_naive_datetimes(queue):
    with pytest.raises(InvalidItem):
        queue.add({}, deadline=datetime(2027, 3, 4))


def test_json_lines_keep_their_types(queue, upload):
    upload('{"reference": 7, "Priority": 3, "DueDate": null, "a": [1.5, {"b": null}], "c": " 007"}\r\n\n{"d": true}')
    first, second = queue.items()
    assert (first.reference, first.priority, first.data) == ("7", "high", {"a": [1.5, {"b": None}], "c": " 007"})
    assert second.data == {"d": True}


def test_json_that_would_change_is_refused_by_line(upload):
    lines = ['{"a": 0.12345678901234567890}', '{"a": NaN}', '{"a": 1, "a": 2}', "[1]", '{"a": 1e999}', '{"a":']
    lines += ['{"a": ' + "[" * 5000, '{"a": ' + "9" * 5000 + "}", '{"Reference": 1.10}', '{"a": "\\ud800"}']
    assert [refusal.line for refusal in upload("\n".join(lines)).rejected] == list(range(1, len(lines) + 1))


def test_the_callers_file_stays_open(queue):
    file = io.BytesIO(b"a\n1\n")
    import_file(queue, file)
    assert not file.closed


def test_a_partial_import_says_how_to_add_the_rest_without_doubling(queue, upload):
    assert "--skip-duplicates" in upload("Reference,Priority\nA,High\nB,Soon\n", on_error="skip").summary()
    upload("Reference,Priority\nA,High\nB,Low\n", skip_duplicates=True)
    assert references(queue) == ["A", "B"]


def test_references_that_a_spreadsheet_rounded_do_not_pass_for_duplicates(upload):
    report = upload("Reference;n\n1.23457E+11;1\n1.23457E+11;2\n4,9E+12;3\n12E+11;4\n", skip_duplicates=True)
    assert [refusal.line for refusal in report.rejected] == [2, 3, 4]
    assert "rounded by a spreadsheet" in str(report.rejected[0])
