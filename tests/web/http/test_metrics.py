import socket
from datetime import UTC, datetime, timedelta

from tests.support.airflow import unique

HOUSEKEEPING_ALONE = """
from airflow.sdk.definitions._internal.contextmanager import DagContext
from airflow_queue_trigger import system_dags

[dag] = [dag for dag in system_dags() if dag.dag_id == "queues_housekeeping"]
DagContext.autoregistered_dags.clear()
"""


def test_the_housekeeping_dag_sends_gauges_over_statsd(site, monkeypatch):
    queue, japanese = site.db.create_queue(unique("metered")), site.db.create_queue("請求書 a.b")
    queue.add_and_claim({}).succeed()
    queue.add_and_claim({}).fail("No account")
    now = datetime.now(UTC)
    queue.add({}, risk_deadline=now - timedelta(hours=1), deadline=now + timedelta(hours=1))
    queue.add({}, postpone_until=now + timedelta(hours=1))
    japanese.add({})
    last = f"airflow.queues.a_b__{japanese.id}.jobs.running"

    gauges = {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(90)
        settings = {"on": True, "host": "127.0.0.1", "port": receiver.getsockname()[1]}
        for name, value in settings.items():
            monkeypatch.setitem(site.config, f"metrics.statsd_{name}", value)
        # Only these two, for other tests have left more queues than a socket's buffer may hold.
        monkeypatch.setitem(site.config, "metrics.metrics_allow_list", f"queues.{queue.name},queues.a_b")
        (site.dags_folder / "housekeeping.py").write_text(HOUSEKEEPING_ALONE)
        site.metadata("UPDATE dag SET is_paused = true")
        try:
            site.launch("dag-processor")
            site.launch("scheduler")
            while last not in gauges or f"airflow.queues.{queue.name}.jobs.running" not in gauges:
                name, _, value = receiver.recv(1000).decode().partition(":")
                gauges[name] = float(value.removesuffix("|g"))
        finally:
            site.kill("scheduler")
            site.kill("dag-processor")

    ours = {name.split(".", 3)[3]: value for name, value in gauges.items() if queue.name in name}
    expected = {"items.new": 2, "ready": 1, "items.successful": 1, "items.failed": 1, "at_risk": 1, "overdue": 0}
    assert {name: ours[name] for name in expected} == expected
    assert 0 < ours["oldest_waiting_seconds"] < 600
    assert gauges[f"airflow.queues.a_b__{japanese.id}.ready"] == 1
