import io
from datetime import UTC, datetime, timedelta

import pytest

from airflow_queue_trigger import Status
from airflow_queue_trigger.cli.options import _FILTERS
from airflow_queue_trigger.cli.queues import QUEUE_OPTIONS
from airflow_queue_trigger.cli.triggers import TRIGGER_OPTIONS
from airflow_queue_trigger.model.filters import FILTER_NAMES
from airflow_queue_trigger.model.settings import QUEUE_SETTINGS
from airflow_queue_trigger.model.triggers import TRIGGER_SETTINGS


def test_every_setting_and_filter_has_an_option():
    assert (*QUEUE_OPTIONS,) == QUEUE_SETTINGS
    assert (*TRIGGER_OPTIONS,) == TRIGGER_SETTINGS
    assert (*_FILTERS,) == FILTER_NAMES


def test_migrate_says_whether_it_did_anything(cli, empty_dsn):
    assert "airflow-queues migrate" in cli.error("list", "--dsn", empty_dsn)
    assert "has been brought up to date" in cli("--dsn", empty_dsn, "migrate")
    assert "is up to date" in cli("migrate", "--dsn", empty_dsn)


def test_a_queues_life(cli, db, tmp_path):
    schema = tmp_path / "schema.json"
    schema.write_text('{"required": ["金額"]}', encoding="utf-16")
    cli("create", "請求書", "--unique-references", "--retry-delay", "1h30m", "--data-schema", f"@{schema}")
    settings = db.queue("請求書").settings
    assert (settings.unique_references, settings.retry_delay) == (True, timedelta(minutes=90))
    assert settings.data_schema == {"required": ["金額"]}
    assert "already exists" in cli.error("create", "請求書")

    cli("update", "請求書", "--no-unique-references", "--data-schema", "none", "--max-retries", "3")
    info = cli.json("info", "請求書")
    assert [info[name] for name in ("unique_references", "data_schema", "max_retries", "retry_delay")] == [
        False,
        None,
        3,
        "1h30m",
    ]

    cli("add", "請求書", "{}")
    cli("pause", "請求書")
    assert [(row["name"], row["new"], row["paused"]) for row in cli.json("list")] == [("請求書", 1, True)]
    cli("resume", "請求書")
    assert not db.queue("請求書").settings.paused

    assert "--yes" in cli.error("drop", "請求書")
    assert "1 unfinished" in cli.error("drop", "請求書", "--yes")
    cli("drop", "請求書", "--yes", "--force")
    assert cli.json("list") == []


def test_add_echoes_typed_dates(cli, db):
    queue = db.create_queue("q", timezone="Asia/Tokyo")
    out = cli("add", "q", '{"a": 1}', "--reference", "007", "--priority", "High", "--deadline", "12 10 2019 9:0")
    [item] = queue.items()
    assert out == f"Added item {item.id} to 'q'.\nDeadline: 10 December 2019 09:00 (Asia/Tokyo)\n"
    assert (item.reference, item.priority, item.deadline) == ("007", "high", datetime(2019, 12, 10, tzinfo=UTC))


def test_add_reads_standard_input_and_repeats_safely(cli, queue, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b'{"a": 1}')))
    first = cli.json("add", "invoices", "-", "--key", "k")
    assert cli.json("add", "invoices", '{"a": 1}', "--key", "k")["id"] == first["id"]
    assert [item.data for item in queue.items()] == [{"a": 1}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["add", "invoices", "{a: 1}"], "not valid JSON"),
        (["add", "invoices", "[1]"], "JSON object"),
        (["add", "invoices", '{"a": NaN}'], "NaN"),
        (["add", "invoices", '{"a": 0.12345678901234567890}'], "lose digits"),
        (["add", "invoices", '{"a": 1, "a": 2}'], "twice"),
        (["add", "invoices", "item.json"], "@item.json"),
        (["add", "invoices", "@missing"], "Cannot read missing"),
        (["add", "invoices", "{}", "--deadline", "soon"], "soon"),
        (["add", "invoices", "{}", "--reference", "\udcff"], "surrogate"),
        (["add", "nope", "{}"], "no queue named"),
        (["update", "invoices"], "Say what to change"),
        (["update", "invoices", "--lease", "5"], "not a duration"),
        (["items", "invoices", "--status", "done"], "must be one of"),
        (["items", "invoices", "--limit", "-1"], "whole number"),
        (["show", "999"], "no item 999"),
        (["delete", "invoices"], "filter or --all"),
        (["delete", "invoices", "--reference", ""], "is empty"),
        (["delete", "invoices", "1", "--all"], "no ids"),
        (["list", "--dsn", ""], "is empty"),
        (["import", "invoices", "missing.csv"], "missing.csv"),
        (["export", "invoices", "no/such/folder.csv"], "Cannot write"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_nothing(cli, queue, arguments, message):
    queue.add({})
    assert message in cli.error(*arguments)
    assert [item.status for item in queue.items()] == ["new"]


def test_items_filters_and_says_when_it_leaves_some_out(cli, queue, failed):
    queue.add_many({"n": number} for number in range(3, 110))
    assert [row["id"] for row in cli.json("items", "invoices", "--reason-contains", "IBAN")] == failed[:2]
    assert [row["data"] for row in cli.json("items", "invoices", "--data", "n=7", "--added-from", "-7d")] == [{"n": 7}]
    assert len(cli.json("items", "invoices")) == 110
    assert len(cli("items", "invoices", "-o", "plain", "--limit", "5").splitlines()) == 6
    assert "first 100 of 110" in cli.run("items", "invoices").err


def test_edit_clone_and_delete(cli, queue):
    first = queue.add({"n": 1}, reference="A", deadline=datetime.now(UTC))
    cli("edit", first, "--data", '{"n": 2}', "--deadline", "none")
    assert (queue.item(first).data, queue.item(first).deadline) == ({"n": 2}, None)
    cli("clone", first, "--reference", "B")
    assert "--where-reference" in cli.error("edit", "invoices", "--all", "--reference", "B")
    assert cli("edit", "invoices", "--where-reference", "B", "--priority", "low") == "Edited 1 item.\n"
    assert [(item.reference, item.priority) for item in queue.items()] == [("A", "normal"), ("B", "low")]
    assert "2 items chosen" in cli("delete", "invoices", "--all", "--dry-run")
    cli("delete", first, "--dry-run")
    assert queue.counts()[Status.DELETED] == 0
    assert "no item 999" in cli.error("delete", "999", first)
    assert [item.status for item in queue.items()] == ["deleted", "new"]


def test_retry_one_or_all_that_match(cli, queue, failed):
    assert f"Retried item {failed[2]} as item" in cli("retry", failed[2])
    assert str(failed[2]) in cli.error("retry", failed[2])
    assert cli("retry", "invoices", "--status", "failed", "--reason", "Bad IBAN") == "Retried 2 items.\n"
    assert queue.counts()[Status.NEW] == 3


def test_review(cli, queue, failed):
    assert [(row["reason"], row["count"]) for row in cli.json("review", "failures")] == [
        ("Bad IBAN", 2),
        ("Timeout", 1),
    ]
    cli("review", "assign", "invoices", "--reason", "Bad IBAN", "--to", "aiko")
    assert {row["id"] for row in cli.json("review", "list", "--reviewer", "aiko")} == set(failed[:2])
    assert "Bad IBAN" in cli("review", "list", "invoices")
    cli("review", "verify", failed[0])
    cli("review", "retry", failed[1])
    cli("review", "start", failed[2])
    assert [queue.item(item).review_status for item in failed] == ["verified", "retried", "in_review"]
    cli("review", "reopen", failed[0])
    cli("review", "unassign", failed[0])
    assert queue.item(failed[0]).reviewer is None


def test_comments_and_history_show_with_the_item(cli, db, failed):
    item = failed[0]
    cli("comment", "add", item, "Asked")
    theirs = db.acting_as("ben").queue("invoices").comments.add(item, "Me too").id
    mine = cli.json("comment", "list", item)[0]["id"]
    cli("comment", "edit", item, mine, "Asked\nand answered")
    assert "ben" in cli.error("comment", "delete", item, theirs)
    assert "has no comment" in cli.error("comment", "delete", failed[1], mine)
    shown = cli("show", item)
    assert all(text in shown for text in ("Bad IBAN", "History", "  and answered", "Me too"))
    cli("comment", "delete", item, mine)
    record = cli.json("show", item)
    assert [entry["kind"] for entry in record["history"]] == ["added", "started", "failed"]
    assert [comment["text"] for comment in record["comments"]] == ["Me too"]
