"""The parts of operators and triggers that need no running Airflow."""

import asyncio
import sqlite3
from contextlib import aclosing
from types import SimpleNamespace

import pytest
from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow.sdk import DAG, ObjectStoragePath

from airflow_queue_trigger import (
    AddItemsOperator,
    CreateQueueOperator,
    ExportItemsOperator,
    ItemsReadySensor,
    ItemsRefused,
    QueueError,
    QueueHook,
)
from airflow_queue_trigger.provider import shared, sql_source
from airflow_queue_trigger.provider.messaging import ItemsReadyTrigger


@pytest.fixture
def hook_on_db(db, monkeypatch):
    monkeypatch.setattr(QueueHook, "db", db)


@pytest.fixture
def query(monkeypatch):
    class SqliteHook(DbApiHook):
        conn_name_attr = "conn_id"

        def get_conn(self):
            return sqlite3.connect(":memory:")

    monkeypatch.setattr(sql_source, "find_connection", lambda _: SimpleNamespace(get_hook=SqliteHook))
    return lambda sql, parameters=None: sql_source.query_rows("erp", sql, parameters)


def test_rows_of_any_database_are_streamed(query):
    endless = "WITH RECURSIVE t (n) AS (SELECT ? UNION ALL SELECT n + 1 FROM t) SELECT n FROM t"
    assert next(query(endless, [5])) == {"n": 5}


@pytest.mark.parametrize(
    ("sql", "message"), [("SELECT 1 AS a, 2 AS a", "two columns"), ("SELEC", "query on 'erp' failed")]
)
def test_a_bad_query_is_named(query, sql, message):
    with pytest.raises(QueueError, match=message):
        list(query(sql))


@pytest.mark.parametrize(
    "arguments", [{"items": "{{ ti.xcom_pull() }}"}, {"items": {"a": 1}}, {"items": [], "on_error": "stop"}]
)
def test_wrong_arguments_fail_when_the_file_is_parsed(arguments):
    with pytest.raises(QueueError):
        AddItemsOperator(task_id="add", queue_name="q", **arguments)


def test_items_from_a_task_follow_it():
    with DAG("d"):
        first = CreateQueueOperator(task_id="first", queue_name="q")
        assert AddItemsOperator(task_id="add", queue_name="q", items=[{"a": first.output}]).upstream_task_ids == {
            "first"
        }


def test_refused_items_fail_the_task_unless_skipped(hook_on_db, queue):
    def add(**options):
        return AddItemsOperator(task_id="add", queue_name="invoices", items=[{}, 5], key="k", **options).execute({})

    with pytest.raises(ItemsRefused, match="Item 2"):
        add()
    assert add(on_error="skip") == {"added": 1, "refused": 1, "skipped_duplicates": 0, "repeated": False}


def test_create_leaves_an_existing_queue_alone(hook_on_db, db):
    for retries in (2, 5):
        CreateQueueOperator(task_id="create", queue_name="q", settings={"max_retries": retries}).execute({})
    assert db.queue("q").settings.max_retries == 2


def test_a_sensor_that_may_not_defer_answers_each_poke(hook_on_db, queue):
    sensor = ItemsReadySensor(task_id="two", queue_name="invoices", min_items=2, deferrable=False)
    answers = []
    for _ in range(2):
        queue.add({})
        answers.append(sensor.poke({}).is_done)
    assert answers == [False, True]


def test_export_to_object_storage(hook_on_db, queue, tmp_path):
    queue.add({}, reference="A")
    queue.add({}, reference="B")
    path = ObjectStoragePath(f"file://{tmp_path}/out.csv")
    where = {"reference": "B", "overdue": False}
    assert ExportItemsOperator(task_id="export", queue_name="invoices", path=path, where=where).execute({}) == 1
    assert ",B," in (tmp_path / "out.csv").read_text()


@pytest.mark.parametrize(("repeat_after", "fired_at"), [(300, [3, 6]), (1e-6, [3, 4])])
def test_the_message_trigger_fires_on_news_and_repeats_and_takes_nothing(
    db, queue, monkeypatch, repeat_after, fired_at
):
    looks = []

    async def call(conn_id, action):
        looks.append(conn_id)
        if len(looks) in (1, 3, 6):
            queue.add({})
        return action(db)

    async def two_events():
        trigger = ItemsReadyTrigger("invoices", min_items=2, poll_interval=0.001, repeat_after=repeat_after)
        async with aclosing(trigger.run()) as events:
            return [(await anext(events)) and len(looks) for _ in range(2)]

    monkeypatch.setattr(shared, "call", call)
    assert asyncio.run(two_events()) == fired_at
    assert {item.status for item in queue.items()} == {"new"}
