from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given, strategies as st

from airflow_queue_trigger.files.numbers import read_integer, read_number
from airflow_queue_trigger.model.errors import InvalidItem

SCHEMA = {
    "definitions": {"money": {"type": "number"}},
    "properties": {
        "count": {"type": "integer"},
        "amount": {"$ref": "#/definitions/money"},
        "paid": {"type": "boolean"},
        "code": {"type": "string"},
        "day": {"type": "string", "format": "date"},
        "at": {"type": "string", "format": "date-time"},
        "tip": {"anyOf": [{"type": "number"}, {"type": "null"}]},
        "tags": {"type": "array"},
        "size": {"enum": [1, 2]},
    },
    "required": ["amount"],
}


@pytest.fixture
def typed(db):
    return db.create_queue("typed", data_schema=SCHEMA, timezone="Asia/Tokyo")


def test_cells_take_the_schemas_types_and_spelling(typed, upload):
    upload(
        "Count;AMOUNT;paid;code;day;at;tip;tags;size;other\n"
        "12.0;1.234,50;TRUE;007;4/3/2027;25/3/2027 9:00;0,5;[1];2;08\n"
        ";100;;;;2027-03-04T00:00:00Z;;;;\n",
        typed,
    )
    first, second = (item.data for item in typed.items())
    assert first == {
        "count": 12,
        "amount": 1234.5,
        "paid": True,
        "code": "007",
        "day": "2027-03-04",
        "at": "2027-03-25T09:00:00+09:00",
        "tip": 0.5,
        "tags": [1],
        "size": 2,
        "other": "08",
    }
    assert second == {"amount": 100, "code": "", "at": "2027-03-04T00:00:00Z", "tip": None, "other": ""}


def test_cells_that_do_not_fit_are_refused_by_line_and_column(typed, upload):
    report = upload("amount,count,paid,size\n1.234,,,\n1,1.5,,\n1,,maybe,\n1,,,3\n", typed)
    assert [(row["line"], row["column"]) for row in report.to_json()["rejected"]] == [
        (2, "amount"),
        (3, "count"),
        (4, "paid"),
        (5, "size"),
    ]
    assert "ambiguous" in str(report.rejected[0])


def test_the_decimal_mark_can_be_given(typed, upload):
    read = [upload("amount\n1.234\n", typed, decimal=mark, dry_run=True).preview[0].data["amount"] for mark in ".,"]
    assert read == [1.234, 1234]


@pytest.mark.parametrize(
    "text", ["-1,234.50", "−1.234,5", "(1 234,5)", "1'234.5-", "－１２３４．５", "-1.2345e3", "▲1234.5"]
)
def test_ways_to_write_one_number(text):
    assert read_number(text, None) == -1234.5


@pytest.mark.parametrize(
    "text",
    ["1,234", "-1.000", "NaN", "inf", "1_000", "$5", "5%", "10²", "1,23,4", "--1", "(-1)", ".", "1e999", "1e-999",
     "0.12345678901234567890", "1.23457E+11", "1 2", "1.234.5", "9" * 5000],
)  # fmt: skip
def test_what_is_not_exactly_one_number_is_refused(text):
    with pytest.raises(InvalidItem):
        read_number(text, None)


@given(st.decimals(-(10**20), 10**20, places=3) | st.decimals(-(10**9), 10**9, places=2), st.sampled_from([None, "."]))
def test_a_number_is_exact_or_refused(number, mark):
    for text in (f"{number:f}", f"{number:,f}"):
        for read in (read_number, read_integer):
            with suppress(InvalidItem):
                assert Decimal(repr(read(text, mark))) == number
    if abs(number) < 10**9:
        assert read_number(f"{number:,f}".translate(str.maketrans(".,", ",.")), ",") == float(number)


@pytest.mark.parametrize(
    ("other", "amount"),
    [("0.125", 12.5), ("1234.567", 12.5), ("1,234.5", 12.5), ("0,125", 12500), ("1.234.567", 12500)],
)
def test_a_columns_other_values_can_settle_the_decimal_mark(typed, upload, other, amount):
    report = upload(f"amount;code\n12.500;A\n{other};B\n", typed)
    assert (report.added, report.preview[0].data["amount"]) == (2, amount)


@pytest.mark.parametrize("others", ["12.50;\n", "0.125;\n1,5;\n", "7;0.125\n"])
def test_weak_mixed_or_foreign_values_do_not_settle_it(typed, upload, others):
    [refusal] = upload("amount;tip\n12.500;\n" + others, typed).rejected
    assert refusal.line == 2
    assert "ambiguous" in str(refusal)


@pytest.mark.parametrize("row", ["1,250.50;1,200", "1.250,50;1.200"])
def test_thousands_in_one_column_settle_the_others(typed, upload, row):
    assert upload(f"amount;count\n{row}\n", typed).preview[0].data == {"amount": 1250.5, "count": 1200}
