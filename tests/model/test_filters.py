from datetime import UTC, datetime

import pytest
from hypothesis import given, strategies as st

from airflow_queue_trigger import FailureKind, InvalidInput, ItemFilter, Status

TEXT = st.text(st.sampled_from(' ",=.a請'), max_size=4)


@given(
    st.fixed_dictionaries(
        {},
        optional={
            "status": st.lists(st.sampled_from(Status), min_size=1),
            "ids": st.lists(st.integers(1, 2**62), min_size=1),
            "reference": TEXT,
            "reason": TEXT,
            "failure_kind": st.sampled_from(FailureKind),
            "added_from": st.datetimes(datetime(1990, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)),
            "data": st.dictionaries(st.sampled_from(["a", "a.b", "名 前"]), TEXT | st.integers(0, 9) | st.none()),
            "overdue": st.booleans(),
        },
    )
)
def test_a_filter_survives_being_written_as_strings(conditions):
    where = ItemFilter(**conditions)
    assert ItemFilter.from_strings(where.to_strings()) == where


def test_no_ids_never_turn_into_all_items():
    assert ItemFilter.from_strings(ItemFilter(ids=[]).to_strings()).ids == (0,)


def test_typed_strings_are_read_leniently():
    typed = {"status": ["Failed, in progress", "new"], "prefix": "", "reviewer": None, "added_from": "2027/3/4 9:00"}
    assert ItemFilter.from_strings(typed, "Asia/Tokyo") == ItemFilter(
        status=["failed", "in_progress", "new"], added_from=datetime(2027, 3, 4, tzinfo=UTC)
    )
    assert not ItemFilter.from_strings({"status": ""})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("colour", "red"),
        ("status", "done"),
        ("status", ","),
        ("ids", "1,x"),
        ("ids", "9" * 5000),
        ("data", "amount"),
        ("data", ["a=1", "a=2"]),
        ("reference", ["A", "B"]),
        ("reference", "\0"),
        ("overdue", "perhaps"),
        ("added_from", "soon"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_mistake_is_refused_with_its_field(name, text):
    with pytest.raises(InvalidInput) as raised:
        ItemFilter.from_strings({name: text})
    assert raised.value.field == name
