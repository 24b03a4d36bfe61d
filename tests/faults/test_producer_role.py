"""The SQL of docs/how-to/add-from-sql.md, and what its role can and cannot do."""

import re
import secrets
from pathlib import Path

import psycopg
import pytest
from psycopg import errors
from psycopg.conninfo import make_conninfo

from airflow_queue_trigger import connect
from airflow_queue_trigger.model.errors import NotPermitted
from tests.support.items import sql

PAGE = Path(__file__).parents[2] / "docs/how-to/add-from-sql.md"


@pytest.fixture
def producer_dsn(db, dsn):
    # Roles belong to the whole server, which other tests share.
    login, password = f"app_{secrets.token_hex(4)}", secrets.token_hex(8)
    db.create_queue("invoices", unique_references=True)
    with psycopg.connect(dsn) as conn:
        conn.execute("CREATE TABLE invoice (number text PRIMARY KEY, amount numeric)")
        for block in re.findall(r"```sql\n(.*?)```", PAGE.read_text(), re.DOTALL):
            conn.execute(block.replace("queue_producer", f"{login}_producer"))
        conn.execute(f"CREATE ROLE {login} LOGIN PASSWORD '{password}' IN ROLE {login}_producer")
        conn.execute(f"GRANT INSERT ON invoice TO {login}")
    return make_conninfo(dsn, user=login, password=password)


def test_it_adds_directly_and_through_a_table_trigger_also_after_an_upgrade(db, producer_dsn):
    sql(db, "UPDATE queues.schema_version SET routines = 'older'")
    assert db.migrate()
    with psycopg.connect(producer_dsn, autocommit=True) as conn:
        conn.execute("SELECT queues.add('invoices', '{}', 'direct', postpone_until => now() + interval '1 hour')")
        conn.execute("INSERT INTO invoice VALUES ('kept', 7)")
        with conn.transaction(force_rollback=True):
            conn.execute("INSERT INTO invoice VALUES ('undone', 8)")
        with pytest.raises(errors.UniqueViolation, match="Duplicate Reference"):
            conn.execute("SELECT queues.add('invoices', '{}', 'kept')")
        login = conn.info.user

    queue = db.queue("invoices")
    items = list(queue.items())
    assert [item.reference for item in items] == ["INV-2", "BULK-1", "BULK-2", "BULK-3", "direct", "kept"]
    assert items[-1].data == {"number": "kept", "amount": 7}
    assert queue.history(items[-1].id)[0].actor == login


def test_it_can_do_nothing_else(db, producer_dsn):
    usable_relations = """
        SELECT relname FROM pg_class WHERE relnamespace = 'queues'::regnamespace AND relkind IN ('r', 'v', 'S')
          AND has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER')
    """
    run_as_owner = "SELECT proname FROM pg_proc WHERE pronamespace = 'queues'::regnamespace AND prosecdef"
    with psycopg.connect(producer_dsn, autocommit=True) as conn:
        assert conn.execute(usable_relations).fetchall() == []
        assert conn.execute(run_as_owner).fetchall() == [("add",)]
        for statement in (
            "SELECT data FROM queues.items",
            "SELECT data FROM queues.items_of(1, '{1}')",
            "SELECT queues.take(NULL, 1, gen_random_uuid(), 'me', NULL, 1, NULL, false, NULL)",
            "SELECT queues.dequeue(1, '{1}')",
        ):
            with pytest.raises(errors.InsufficientPrivilege):
                conn.execute(statement)
    with connect(producer_dsn) as client, pytest.raises(NotPermitted):
        client.queue("invoices")
    assert db.queue("invoices").count_ready(10) == 4


def test_a_role_that_may_only_see_the_schema_cannot_add(db, producer_dsn):
    with psycopg.connect(producer_dsn) as conn:
        sql(db, f"REVOKE EXECUTE ON FUNCTION queues.add FROM {conn.info.user}_producer")
        with pytest.raises(errors.InsufficientPrivilege):
            conn.execute("SELECT queues.add('invoices', '{}', 'no')")
