import csv
import io
from datetime import UTC, datetime
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from airflow_queue_trigger import NewItem
from airflow_queue_trigger.files import export, export_csv, export_file
from airflow_queue_trigger.model.errors import DatabaseUnavailable, InvalidFile
from airflow_queue_trigger.model.filters import ItemFilter

DUE = datetime(2027, 11, 7, 6, 30, 0, 5, tzinfo=UTC)
numbers = count()


def exported(queue, where=None):
    return b"".join(export_csv(queue, where))


def rows(queue, where=None):
    return list(csv.DictReader(io.StringIO(exported(queue, where).decode("utf-8-sig"), newline="")))


def essentials(queue):
    return [
        (item.data, item.reference, item.priority, item.deadline, item.postpone_until, item.progress)
        for item in queue.items()
    ]


def test_an_empty_export_is_a_header_that_excel_reads(queue):
    content = exported(queue)
    assert content.startswith(b"\xef\xbb\xbfStatus,Revision,Reference,Exception,Deadline,Priority,Robot,")
    assert content.endswith(b"\r\n")
    assert content.count(b"\n") == 1


def test_columns_and_filters(db):
    queue = db.create_queue("tokyo", timezone="Asia/Tokyo")
    queue.add({"名": 'a "b"'}, reference="A", priority="high", deadline=datetime(2027, 3, 4, tzinfo=UTC))
    queue.add_many([NewItem({}, "B"), NewItem({}, "C")])
    queue.claim(worker="robot-1").fail("No such\ncustomer", kind="business")
    queue.claim().succeed({"receipt": 7}, analytics={"pages": 2})
    queue.claim()
    failed, done, taken = rows(queue)
    assert list(failed.values())[:7] == [
        "Failed",
        "None",
        "A",
        "Business",
        "2027-03-04 09:00:00+09:00",
        "High",
        "robot-1",
    ]
    assert (failed["Specific Data"], failed["Exception Reason"]) == ('{"名":"a \\"b\\""}', "No such\ncustomer")
    assert failed["Created"] <= failed["Started"] <= failed["Ended"]
    assert (done["Output"], done["Analytics"], done["Retry No."]) == ('{"receipt":7}', '{"pages":2}', "0")
    assert taken["Status"] == "In Progress"
    assert rows(queue, ItemFilter(status="failed")) == [failed]
    assert rows(queue, ItemFilter(data={"名": "other"})) == []


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(1)", "\t=1", "\r=1", " =1", "＝1"])
def test_no_cell_is_a_formula(queue, text):
    queue.add_many([NewItem({"a": text}, text, progress=text), NewItem({})])
    queue.claim(worker=text).fail(text, details=text, kind="business")
    queue.claim().succeed(-2)
    cells = [cell for row in rows(queue) for cell in row.values()]
    assert cells.count("'" + text) == 5
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))]


texts = st.text("a7=' ,;\"\n\\é👍", max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)
new_items = st.builds(
    NewItem,
    st.dictionaries(texts | st.sampled_from(["Reference", "DynamicProperties"]), values, max_size=3),
    st.none() | texts.map(str.rstrip),
    st.sampled_from(["low", "normal", "high"]),
    st.sampled_from([None, DUE]),
    st.sampled_from([None, DUE]),
    progress=st.sampled_from([None, "-50%"]),
)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(new_items, min_size=1, max_size=5))
def test_an_export_imports_to_equal_items(db, upload, items):
    first = db.create_queue(f"from-{next(numbers)}", timezone="America/New_York")
    second = db.create_queue(f"to-{next(numbers)}", timezone="Asia/Tokyo")
    first.add_many(items, on_error="raise")
    assert upload(exported(first), second).rejected == []
    assert essentials(second) == essentials(first)


def test_only_new_rows_of_our_export_are_queued(db, queue, upload):
    queue.add_many([NewItem({}, reference) for reference in "ABC"])
    queue.claim().succeed()
    queue.claim()
    other = db.create_queue("other")
    assert upload(exported(queue), other).skipped_not_new == 2
    assert [item.reference for item in other.items()] == ["C"]


def test_only_new_rows_of_orchestrators_export_are_queued(queue, upload):
    report = upload(
        "Status,Revision,Reference,Exception,Deadline (absolute),Deadline (relative),Priority,Robot,Retry No.,"
        "Specific Data,Key\n"
        'New,None,A,,03/04/2027 09:00:00,in 2 months,High,,0,"{""DynamicProperties"":{""n"":1}}",k\n'
        'InProgress,None,B,,03/25/2027 09:00:00,in 3 months,Low,bot,0,"{""n"":2}",k\n'
        'New,None,C,,,,Low,,0,"{""n"":3}",k\n'
        "Neu,None,D,,,,Low,,0,{},k\n",
        on_error="skip",
    )
    assert [(item.reference, item.data) for item in queue.items()] == [("A", {"n": 1}), ("C", {"n": 3})]
    assert next(iter(queue.items())).deadline == datetime(2027, 3, 4, 9, tzinfo=UTC)
    assert (report.skipped_not_new, [refusal.line for refusal in report.rejected]) == (1, [5])


def test_a_status_column_alone_is_data(upload):
    assert upload("Status,Reference\nFailed,A\n").preview[0].data == {"Status": "Failed"}


def test_a_large_export_comes_in_chunks(queue, tmp_path):
    queue.add_many({"n": n, "text": "x" * 100} for n in range(12_000))
    chunks = list(export_csv(queue))
    assert len(chunks) > 2
    assert export_file(queue, tmp_path / "all.csv") == 12_000
    assert (tmp_path / "all.csv").read_bytes() == b"".join(chunks)
    assert len({row["Id"] for row in rows(queue)}) == 12_000


def test_a_failed_export_leaves_the_old_file_and_no_other(queue, tmp_path, monkeypatch):
    def interrupted(*_):
        yield b"half", 1
        raise DatabaseUnavailable("gone")

    (tmp_path / "items.csv").write_text("old")
    monkeypatch.setattr(export, "_chunks", interrupted)
    with pytest.raises(DatabaseUnavailable):
        export_file(queue, tmp_path / "items.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("name", "message"), [("no/items.csv", "No such file"), (".", "ordinary"), ("a.xlsx", "CSV")])
def test_a_place_that_cannot_take_the_export(queue, tmp_path, name, message):
    with pytest.raises(InvalidFile, match=message):
        export_file(queue, tmp_path / name)
