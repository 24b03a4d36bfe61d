import subprocess
import sys
from datetime import timedelta

import psycopg
import pytest

import airflow_queue_trigger
from airflow_queue_trigger import (
    Conflict,
    DatabaseUnavailable,
    InvalidSetting,
    QueueDefinition,
    QueueError,
    QueueNotFound,
    SchemaOutdated,
    connect,
)
from airflow_queue_trigger.localdb import free_port


def test_the_client_imports_neither_airflow_nor_any_heavy_library():
    program = "import sys; from airflow_queue_trigger import connect, NewItem; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "psycopg" in loaded
    assert not loaded & {"airflow", "pendulum", "holidays", "jsonschema", "rich"}


def test_every_error_shares_one_base():
    for name in ("QueueNotFound", "DuplicateReference", "InvalidItem", "ItemTooLarge", "LeaseLost", "SchemaOutdated"):
        assert issubclass(getattr(airflow_queue_trigger, name), QueueError)


def test_an_unreachable_database_or_bad_dsn_says_what_to_check_and_not_the_password():
    with pytest.raises(DatabaseUnavailable, match="Check that Postgres is running") as unreachable:
        connect(f"postgresql://me:hunter2@127.0.0.1:{free_port()}/app")
    with pytest.raises(InvalidSetting, match="postgresql://user") as malformed:
        connect("mysql://me:hunter2@127.0.0.1/app")
    assert "hunter2" not in f"{unreachable.value}{malformed.value}"


def test_a_missing_outdated_or_newer_schema_says_what_to_do(empty_dsn):
    with connect(empty_dsn) as db:
        with pytest.raises(SchemaOutdated, match=r"missing.*airflow-queues migrate"):
            db.create_queue("q")
        assert (db.migrate(), db.migrate()) == (True, False)
        db.create_queue("q").add({"kept": True})

    with psycopg.connect(empty_dsn, autocommit=True) as conn:
        conn.execute("UPDATE queues.schema_version SET routines = 'older'")
        with connect(empty_dsn) as db:
            with pytest.raises(SchemaOutdated, match=r"outdated.*airflow-queues migrate"):
                db.queue("q")
            db.migrate()
            assert db.queue("q").claim().data == {"kept": True}
        conn.execute("UPDATE queues.schema_version SET version = 99")
        with connect(empty_dsn) as db, pytest.raises(SchemaOutdated, match="Upgrade"):
            db.migrate()


def test_names_are_any_text_and_ignore_case(db):
    for name, other in (("請求書 '; --/%", "請求書 '; --/%"), ("Überweisung", "ÜBERWEISUNG"), ("x" * 50, "X" * 50)):
        db.create_queue(name, description="説明", timezone="asia/tokyo")
        found = db.queue(other)
        assert (found.name, found.settings.description, found.settings.timezone) == (name, "説明", "Asia/Tokyo")
        with pytest.raises(Conflict, match="already exists"):
            db.create_queue(other)
    with pytest.raises(QueueNotFound, match="first unpaused"):
        db.queue("nothing\0")


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("", {}, "1 to 50"),
        ("x" * 51, {}, "1 to 50"),
        ("a\nb", {}, "control"),
        ("q", {"max_retries": 51}, "0 to 50"),
        ("q", {"lease": 60}, "timedelta"),
        ("q", {"lease": timedelta(0)}, "longer than zero"),
        ("q", {"max_retry": 1}, "Did you mean max_retries"),
        ("q", {"unique_references": "yes"}, "True or False"),
    ],
)
def test_bad_settings_create_nothing(db, name, settings, message):
    with pytest.raises(InvalidSetting, match=message):
        db.create_queue(name, **settings)
    assert db.queues() == []


def test_a_definition_governs_the_settings_that_it_names(db):
    queue = db.queue(QueueDefinition("q", max_retries=2, lease=timedelta(days=2)))
    queue.update(description="set by a person")
    travelled = QueueDefinition.from_json(QueueDefinition("q", lease=timedelta(seconds=5)).to_json())
    settings = db.queue(travelled).settings
    assert (settings.max_retries, settings.lease, settings.description) == (0, timedelta(seconds=5), "set by a person")


def test_dropping_a_queue_with_unfinished_items_must_be_forced(queue, dsn):
    queue.add_many([{}, {}])
    queue.claim().succeed()
    with pytest.raises(Conflict, match="1 unfinished"):
        queue.drop()
    queue.drop(force=True)
    for use in (queue.claim, lambda: queue.add({}), lambda: queue.add_many([{}])):
        with pytest.raises(QueueNotFound):
            use()
    with psycopg.connect(dsn) as conn:
        tables = conn.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'queues'").fetchall()
        used = [name for (name,) in tables if conn.execute(f"SELECT FROM queues.{name}").rowcount]
    assert used == ["schema_version"]


def test_patience_must_be_a_duration(dsn):
    with pytest.raises(QueueError, match="patience must be a timedelta"):
        connect(dsn, patience=3)
