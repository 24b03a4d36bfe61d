import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import psycopg
import pytest
from hypothesis import given, strategies as st
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

from airflow_queue_trigger import (
    Conflict,
    DuplicateReference,
    InvalidInput,
    InvalidItem,
    ItemsRefused,
    ItemTooLarge,
    NewItem,
)
from tests.support.items import assert_counts_exact, sql

text = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=12)
scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | text
)
objects = st.dictionaries(
    text, st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(text, inner), max_leaves=8)
)


def nested(levels):
    value = {}
    for _ in range(levels - 1):
        value = {"a": value}
    return value


def sql_add(dsn, data, *arguments):
    with psycopg.connect(dsn) as conn:
        marks = ", %s" * len(arguments)
        return conn.execute(f"SELECT queues.add('INVOICES', %s::jsonb{marks})", (data, *arguments)).fetchone()[0]


@pytest.fixture
def unique(db):
    return db.create_queue("unique", unique_references=True)


@given(data=objects, reference=text.filter(bool))
def test_data_comes_out_equal_to_what_went_in(queue, data, reference):
    queue.add(data, reference=reference)
    queue.add_many([NewItem(data, reference, progress=reference)])
    single, bulk = queue.claim(), queue.claim()
    assert repr(single.data) == repr(bulk.data) == repr(data)
    assert single.reference == bulk.reference == bulk.progress == reference


def test_values_with_an_exact_json_form_are_converted(queue):
    queue.add(
        {"at": datetime(2027, 3, 4, 9, tzinfo=UTC), "on": date(2027, 3, 4), "sum": Decimal("19.90"), "pair": (1, 2)}
    )
    assert queue.claim().data == {"at": "2027-03-04T09:00:00+00:00", "on": "2027-03-04", "sum": 19.9, "pair": [1, 2]}


cycle = {}
cycle["self"] = cycle


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": {"a": [1, float("nan")]}}, r"data\['a'\]\[1\] is NaN"),
        ({"data": {"a": "x\0"}}, r"data\['a'\] has a NUL"),
        ({"data": {"a\0": 1}}, "NUL"),
        ({"data": {"a": "\ud800"}}, "surrogate"),
        ({"data": {"a": Decimal("12345678901234567.89")}}, "lose digits"),
        ({"data": {"a": 2**64 + 1}}, "lose digits"),
        ({"data": {1: "a"}}, "keys are strings"),
        ({"data": {"a": {1, 2}}}, "set, which is not JSON"),
        ({"data": {"a": datetime(2027, 1, 1)}}, "no time zone"),
        ({"data": [1]}, "JSON object"),
        ({"data": nested(65)}, "64 levels"),
        ({"data": nested(5000)}, "64 levels"),
        ({"data": cycle}, "64 levels"),
        ({"data": {}, "reference": "x" * 129}, "limit is 128"),
        ({"data": {}, "reference": 7}, "must be a string"),
        ({"data": {}, "priority": "urgent"}, "high, normal, low"),
        ({"data": {}, "deadline": datetime(2027, 1, 1)}, "naive"),
        ({"data": {}, "postpone_until": "tomorrow"}, "must be a datetime"),
    ],
)
def test_a_bad_item_is_refused_by_name(queue, arguments, message):
    with pytest.raises(InvalidItem, match=message):
        queue.add(**arguments)
    with pytest.raises(ItemsRefused, match=message):
        queue.add_many([{}, NewItem(**arguments)])
    assert not any(queue.counts().values())


def test_limits_are_inclusive_and_the_size_is_a_setting(queue, dsn):
    queue.add(nested(64), reference="x" * 128)
    sql_add(dsn, Jsonb(nested(64)))
    queue.add({"a": "x" * (2**20 - 8)})
    with pytest.raises(ItemTooLarge, match="put a link"):
        queue.add({"a": "x" * 2**20})
    queue.db.queue("invoices").update(max_item_bytes=2**21)
    queue.add({"a": "x" * 2**20})
    assert queue.counts()["new"] == 4


@pytest.mark.parametrize(
    ("mode", "stored", "refused"),
    [("rollback", [], [1, 3, 4]), ("stop", ["a"], [1]), ("skip", ["a", "b", "c"], [1, 3, 4])],
)
def test_bulk_modes(unique, mode, stored, refused):
    holder = unique.add({}, reference="taken")
    items = [
        NewItem({}, "a"),
        NewItem({}, "taken"),
        NewItem({}, "b"),
        NewItem([], "x"),
        NewItem({}, "a"),
        NewItem({}, "c"),
    ]
    result = unique.add_many(iter(items), on_error=mode)
    assert (result.added, [rejected.index for rejected in result.rejected]) == (len(stored), refused)
    assert result.rejected[0].error.item_id == holder
    assert [item.reference for item in unique.items()] == ["taken", *stored]
    # What was not added has not used up its reference.
    assert unique.add_many([NewItem({}, name) for name in "abc"], skip_duplicates=True).added == 3 - len(stored)


def test_all_or_nothing_holds_across_chunks_and_for_a_failing_source(queue):
    def failing():
        yield from ({} for _ in range(12_000))
        raise OSError("disk")

    with pytest.raises(OSError, match="disk"):
        queue.add_many(failing())
    assert queue.add_many([{}] * 12_000 + [[]], on_error="rollback").added == 0
    assert queue.add_many([{}], dry_run=True).added == 1
    assert queue.claim() is None
    with pytest.raises(InvalidInput, match="on_error"):
        queue.add_many([], on_error="ignore")


@pytest.mark.parametrize("sla", [{}, {"sla": timedelta(hours=2), "risk_sla": timedelta(hours=1)}])
@pytest.mark.parametrize("oddity", [None, "priority", "postponed", "duplicate", "another producer"])
def test_a_large_bulk_add_gives_each_item_its_own_place_in_line(db, sla, oddity):
    queue = db.create_queue("large", unique_references=True, **sla)
    odd = {
        "priority": NewItem({}, "odd", "low"),
        "postponed": NewItem({}, "odd", postpone_until=datetime(2999, 1, 1, tzinfo=UTC)),
        "duplicate": NewItem({}, "7"),
    }

    def items():
        for n in range(14_000):
            yield odd[oddity] if n == 5000 and oddity in odd else NewItem({}, str(n))
            if n == 5000 and oddity == "another producer":
                queue.add({}, reference="between")

    queue.add_many(items(), "skip")
    columns = "rank, due::text, place, item_id, risk_deadline"
    line = sql(db, f"SELECT {columns} FROM queues.ready ORDER BY item_id")
    assert line == sql(db, f"SELECT {columns} FROM queues.line WHERE postpone_until IS NULL ORDER BY item_id")
    assert len(line) == 14_000 + {"postponed": -1, "duplicate": -1, "another producer": 1}.get(oddity, 0)
    assert_counts_exact(queue)


@pytest.mark.parametrize("unique_references", [True, False])
def test_known_references_can_be_skipped_without_being_errors(db, unique_references):
    queue = db.create_queue("sheet", unique_references=unique_references)
    queue.add_many(NewItem({}, name) for name in "ab")
    result = queue.add_many((NewItem({}, name) for name in "abcc"), skip_duplicates=True)
    assert (result.added, result.skipped_duplicates, result.rejected) == (1, 3, [])


def test_a_key_makes_an_add_happen_once(queue, unique):
    assert queue.add({}, key="k") == queue.add({}, key="k")
    assert unique.add({}, reference="a", key="k") == unique.add({}, reference="a", key="k")
    first, second = queue.add_many([{}, {}], key="k"), queue.add_many([{}, {}], key="k")
    assert (first.repeated, second.repeated, second.added, queue.counts()["new"]) == (False, True, 2, 3)


def test_a_repeated_reference_names_its_holder_through_retries(db):
    queue = db.create_queue("q", unique_references=True, max_retries=1)
    with pytest.raises(InvalidItem, match="needs a reference"):
        queue.add({})
    queue.add({}, reference="INV-7")
    queue.claim().fail("later", kind="application")
    retry = queue.claim()
    with pytest.raises(DuplicateReference, match=f"Duplicate Reference.*INV-7.*item {retry.id}"):
        queue.add({}, reference="INV-7")


def test_references_can_be_made_unique_later_if_the_items_allow(queue):
    _, twin, blank = queue.add({}, reference="a"), queue.add({}, reference="a"), queue.add({})
    for obstacle, message in ((twin, "2 items share the reference 'a'"), (blank, "has no reference")):
        with pytest.raises(Conflict, match=f"{message}|has no reference"):
            queue.db.queue("invoices").update(unique_references=True)
        queue.actions.delete(obstacle)
    queue.db.queue("invoices").update(unique_references=True)
    with pytest.raises(DuplicateReference):
        queue.add({}, reference="a")


def test_racing_producers_leave_one_item_for_each_reference_and_do_not_deadlock(unique, dsn):
    names = [f"r{n}" for n in range(12_000)]
    barrier = threading.Barrier(6)

    def bulk(order):
        barrier.wait()
        return unique.add_many((NewItem({}, name) for name in order), skip_duplicates=True).added

    def single(_):
        barrier.wait()
        added = 0
        for name in names[::400]:
            try:
                added += bool(unique.add({}, reference=name))
            except DuplicateReference:
                continue
        return added

    with ThreadPoolExecutor(6) as pool:
        futures = [
            pool.submit(bulk, names),
            pool.submit(bulk, names[::-1]),
            *(pool.submit(single, n) for n in range(4)),
        ]
    assert sum(future.result() for future in futures) == unique.counts()["new"] == len(names)


@pytest.mark.parametrize("commit", [True, False])
def test_adding_in_the_producers_transaction(unique, dsn, commit):
    with psycopg.connect(dsn, row_factory=dict_row) as conn:
        unique.add_many([NewItem({}, "b")], conn=conn)
        unique.add({}, reference="a", conn=conn)
        # A refusal leaves the transaction usable.
        with pytest.raises(DuplicateReference):
            unique.add({}, reference="a", conn=conn)
        assert unique.add_many([NewItem({}, "c"), NewItem({}, "a")], on_error="rollback", conn=conn).added == 0
        assert unique.claim() is None
        conn.commit() if commit else conn.rollback()
    assert [item.reference for item in unique.items()] == (["b", "a"] if commit else [])


def test_the_source_of_a_bulk_add_may_add_items_in_the_same_transaction(queue, dsn):
    with psycopg.connect(dsn) as conn:

        def items():
            yield {"n": 1}
            queue.add({"n": 0}, conn=conn)
            yield {"n": 2}

        assert queue.add_many(items(), conn=conn).added == 2
    assert [queue.claim().data["n"] for _ in range(3)] == [0, 1, 2]
    assert_counts_exact(queue)


@pytest.mark.parametrize(("name", "typed"), [("Straße", "straße"), ("ΟΔΟΣ", "οδος"), ("Invoices", " INVOICES ")])
def test_sql_finds_a_queue_by_the_spellings_that_python_does(db, name, typed):
    db.create_queue(name)
    [(item_id,)] = sql(db, "SELECT queues.add(%(name)s, '{}')", name=typed)
    assert db.queue(typed).claim().id == item_id


def test_a_table_trigger_can_add_items(queue, dsn):
    with psycopg.connect(dsn) as conn:
        conn.execute("""
            CREATE TABLE orders (id text, amount numeric);
            CREATE FUNCTION enqueue() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN PERFORM queues.add('invoices', to_jsonb(NEW), reference => NEW.id, priority => 'High'); RETURN NEW; END $$;
            CREATE TRIGGER enqueue AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION enqueue();
            INSERT INTO orders VALUES ('O-1', 19.90)""")
    item = queue.claim()
    assert (item.data, item.reference, item.priority) == ({"id": "O-1", "amount": 19.9}, "O-1", "high")


@pytest.mark.parametrize(
    ("data", "arguments", "message"),
    [
        ("[1]", ("b",), "JSON object"),
        (None, ("b",), "JSON object"),
        (Jsonb(nested(65)), ("b",), "64 levels"),
        ('{"a": 12345678901234567.89}', ("b",), "lose digits"),
        ('{"a": 1e400}', ("b",), "lose digits"),
        (Jsonb({"a": "x" * 2**20}), ("b",), "put a link"),
        ("{}", (), "give the item one"),
        ("{}", ("x" * 129,), "128"),
        ("{}", ("b", "urgent"), "high, normal or low"),
        ("{}", ("b", "low", "infinity"), "years 1900"),
        ("{}", ("a",), "Duplicate Reference.*item 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_plain_sql_is_held_to_the_same_rules(db, dsn, data, arguments, message):
    queue = db.create_queue("invoices", unique_references=True)
    sql_add(dsn, "{}", "a", "low", None, datetime.now(UTC) + timedelta(hours=1))
    with pytest.raises(psycopg.Error, match=message):
        sql_add(dsn, data, *arguments)
    assert (queue.counts()["new"], queue.claim()) == (1, None)
