import json
from datetime import UTC, datetime, timedelta

import psycopg

from airflow_queue_trigger.queues import health
from airflow_queue_trigger.queues.dispatch import Dispatcher
from tests.support.scheduler import FakeScheduler


def test_a_triggers_life(cli, db, queue):
    assert "items_per_job" in cli.error("trigger", "create", "invoices", "--dag-id", "pay", "--max-jobs", "3")
    cli("trigger", "create", "invoices", "--dag-id", "pay", "--min-items", "2", "--conf", '{"region": "eu"}')
    out = cli("trigger", "update", "invoices", "--timezone", "Asia/Tokyo", "--disable-at", "3/4/2090 9:00")
    assert "4 March 2090 09:00 (Asia/Tokyo)" in out
    shown = cli.json("trigger", "show", "invoices")
    assert (shown["dag_id"], shown["conf"], shown["disable_at"]) == (
        "pay",
        {"region": "eu"},
        "2090-03-04T09:00:00+09:00",
    )

    queue.add({})
    assert "below the minimum of 2" in cli("trigger", "explain", "invoices")
    queue.add({})
    assert cli.json("trigger", "explain", "invoices")["start"] == 1
    Dispatcher(db, FakeScheduler()).dispatch_due()
    [decision] = cli.json("trigger", "decisions", "invoices")
    assert (decision["reason"], decision["ready"]) == ("backlog", 2)
    assert decision["runs"][0] in cli("trigger", "jobs", "invoices")
    assert "backlog" in cli("trigger", "decisions", "invoices")

    cli("trigger", "off", "invoices")
    assert [row["enabled"] for row in cli.json("trigger", "list")] == [False]
    cli("trigger", "on", "invoices")
    assert db.triggers.get("invoices").enabled
    cli("trigger", "delete", "invoices")
    assert "No queue has a trigger" in cli("trigger", "list")


def test_sla_and_its_alerts(cli, db, queue):
    assert "shorter" in cli.error("sla", "invoices", "--sla", "1h", "--risk-sla", "2h")
    assert "has an SLA of 2h. Nothing is due" in cli("sla", "invoices", "--sla", "2h", "--risk-sla", "1h")
    queue.add({}, deadline=datetime.now(UTC) - timedelta(minutes=1))
    assert cli.json("sla", "invoices")["state"] == "over_capacity"
    cli("sla", "invoices", "--sla", "none")
    assert db.queue("invoices").settings.risk_sla is None

    db.sla.check()
    [alert] = cli.json("alerts", "invoices", "--kind", "overdue")
    assert "no alert 999" in cli.error("alerts", "--acknowledge", "999")
    assert cli("alerts", "--acknowledge", alert["id"]) == "Acknowledged 1 alert.\n"
    cli("alerts", "--acknowledge-all")
    assert cli("alerts") == "No alert is open.\n"
    assert "overdue" in cli("alerts", "--all")


def findings(cli, *arguments):
    result = cli.run("doctor", "--wait", "0", "-o", "json", *arguments)
    found = json.loads(result.out)
    assert result.status == any(finding["level"] == "problem" for finding in found)
    return [(finding["level"], finding["subject"], f"{finding['message']} {finding['remedy']}") for finding in found]


def about(found, subject):
    [(level, text)] = [(level, text) for level, its_subject, text in found if its_subject == subject]
    return f"{level}: {text}"


def test_doctor_says_what_it_could_not_check(cli):
    found = findings(cli)
    assert about(found, "schema").startswith("ok")
    assert about(found, "Airflow").startswith("not checked")
    # The tests' server runs without fsync.
    assert any(level == "warning" and "fsync is off" in text for level, _, text in found)
    assert "0 problems" in cli("doctor")


def test_doctor_finds_a_missing_schema_or_database(cli, empty_dsn):
    assert "migrate" in about(findings(cli, "--dsn", empty_dsn), "schema")
    missing = psycopg.conninfo.make_conninfo(empty_dsn, dbname="missing")
    assert about(findings(cli, "--dsn", missing), "connection").startswith("problem")


def test_doctor_finds_a_read_only_connection(cli, dsn):
    read_only = psycopg.conninfo.make_conninfo(dsn, options="-c default_transaction_read_only=on")
    assert "Connect to the primary" in about(findings(cli, "--dsn", read_only), "connection")


def test_doctor_finds_an_old_snapshot(cli, dsn, monkeypatch):
    with psycopg.connect(dsn) as reader:
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        assert about(findings(cli), "snapshots").startswith("ok")
        monkeypatch.setattr(health, "OLD_SNAPSHOT", timedelta(0))
        assert f"pg_terminate_backend({reader.info.backend_pid})" in about(findings(cli), "snapshots")


def test_doctor_finds_a_stuck_backlog(cli, db, queue):
    db.triggers.create("invoices", "pay")
    queue.add({})
    assert about(findings(cli), "trigger of 'invoices'").startswith("problem: The backlog is stuck")
    Dispatcher(db, FakeScheduler()).dispatch_due()
    assert about(findings(cli), "trigger of 'invoices'").startswith("ok")
    db.triggers.switch("invoices", False)
    assert "trigger on" in about(findings(cli), "trigger of 'invoices'")


def test_doctor_finds_rival_and_lapsed_declarations(cli, db, dsn, queue):
    db.triggers.declare("invoices", "pay", {})
    db.triggers.report_refusal("invoices", "pay_too", "Taken.")
    assert "'pay_too' declares was refused" in about(findings(cli), "trigger of 'invoices'")
    db.triggers.withdraw_rival("invoices", "pay_too")
    with psycopg.connect(dsn) as connection:
        connection.execute("UPDATE queues.trigger SET declared_at = now() - interval '1 hour'")
    assert "stopped confirming" in about(findings(cli), "trigger of 'invoices'")
