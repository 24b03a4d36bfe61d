import email
import email.policy
import json
from contextlib import contextmanager
from datetime import timedelta

import pytest
from aiosmtpd.controller import Controller

from airflow_queue_trigger.localdb import free_port
from tests.support.airflow import unique
from tests.support.clock import from_now, hours_from
from tests.support.waiting import wait_until


def test_jobs_and_a_deferred_sensor_start_when_working_time_does(airflow, deploy):
    name, db = unique("hours"), airflow.db
    db.calendars.save(hours_from(from_now(hours=5), name=name))
    airflow.deploy_example("queue_system.py")
    deploy(f"""
        from airflow.sdk import DAG, task
        from airflow_queue_trigger import Calendar, WorkingTimeSensor, queue_dag

        @queue_dag("{name}", calendar="{name}", max_jobs=2, items_per_job=1)
        def {name}():
            @task.queue_worker("{name}")
            def work(item):
                pass

            work()

        {name}()

        with DAG("{name}_sensor"):
            WorkingTimeSensor(task_id="shut", calendar="{name}")
            WorkingTimeSensor(task_id="open", calendar=Calendar("{name}_always"))
    """)
    wait_until(lambda: any(trigger.queue == name for trigger in db.triggers.list()), 60)
    db.queue(name).add_many([{}] * 2)
    wait_until(lambda: [decision.reason for decision in db.triggers.decisions(name)] == ["non_working_time"], 60)

    opens = from_now(seconds=15).replace(microsecond=0)
    db.calendars.save(hours_from(opens, name=name))
    airflow.api.trigger(f"{name}_sensor")
    assert list(airflow.wait_for_runs(name, 2).values()) == ["success"] * 2
    for (created,) in airflow.metadata("SELECT queued_at FROM dag_run WHERE dag_id = %s", name):
        assert opens <= created < opens + timedelta(seconds=20)
    assert db.queue(name).counts()["successful"] == 2

    assert list(airflow.wait_for_runs(f"{name}_sensor").values()) == ["success"]
    ended = dict(airflow.metadata("SELECT task_id, end_date FROM task_instance WHERE dag_id = %s", f"{name}_sensor"))
    assert ended["open"] < opens <= ended["shut"]
    assert "Pausing task as DEFERRED" in airflow.logs(f"{name}_sensor", task_id="shut")


class Mailbox:
    def __init__(self):
        self.port, self.messages = free_port(), []

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    @contextmanager
    def running(self):
        server = Controller(self, hostname="127.0.0.1", port=self.port)
        server.start()
        try:
            yield
        finally:
            server.stop()

    def about(self, queue):
        return [message for message in self.messages if queue in message["Subject"]]


@pytest.fixture
def mailbox(airflow):
    """The system DAGs send their alerts here."""
    mailbox, conn_id = Mailbox(), unique("smtp")
    extra = json.dumps({"disable_ssl": True, "disable_tls": True, "retry_limit": 1})
    connection = {"connection_id": conn_id, "conn_type": "smtp", "host": "127.0.0.1", "port": mailbox.port}
    airflow.api.call("POST", "connections", connection | {"extra": extra})
    airflow.db.alerts.acknowledge_all()
    airflow.deploy(
        f"""
        from airflow.providers.smtp.notifications.smtp import SmtpNotifier
        from airflow_queue_trigger import system_dags

        system_dags(notifiers=[SmtpNotifier("ops@example.com", "airflow@example.com", smtp_conn_id="{conn_id}")])
        """,
        "queue_system.py",
    )
    # The parse that ended last may have begun before the file was replaced.
    wait_until(lambda: airflow.api.call("GET", "dags/queues_housekeeping/tasks")["total_entries"] == 2, 60, 0.2)
    yield mailbox
    airflow.deploy_example("queue_system.py")


def test_an_overdue_item_is_mailed_once_after_a_failed_send_and_a_restart(airflow, mailbox):
    name, orphan = unique("請求書<b>"), unique("orphan")
    queue = airflow.db.create_queue(name)
    queue.add({}, reference="<i>{{ 7 * 7 }}", deadline=from_now(minutes=-1))
    airflow.run("queues_sla", expect="failed")
    (alert,) = airflow.db.alerts.list(queue=name)
    assert alert.sent_at is None and alert.send_error.startswith("SmtpNotifier")

    with mailbox.running():
        airflow.db.create_queue(orphan, dag_id=orphan)
        airflow.run("queues_sla")
        (mail,) = wait_until(lambda: mailbox.about(name))
        # A task that died with the scheduler would look alive to later tests for five minutes.
        airflow.api.set_paused("queues_dispatcher", True)
        wait_until(lambda: not airflow.metadata("SELECT 1 FROM task_instance WHERE state IN ('queued', 'running')"), 60)
        airflow.restart("scheduler")
        airflow.api.set_paused("queues_dispatcher", False)
        airflow.run("queues_sla")
    assert mailbox.about(name) == [mail]
    assert mail["Subject"] == f"{name}: Items overdue"
    assert "(&lt;i&gt;{{ 7 * 7 }})" in mail.get_body().get_content()
    assert [message["Subject"] for message in mailbox.about(orphan)] == [f"{orphan}: DAG missing"]
    assert airflow.db.alerts.count(queue=name) == 1


def test_housekeeping_sends_alerts_too(airflow, mailbox):
    name = unique("abandoned")
    queue = airflow.db.create_queue(name)
    queue.add({})

    def crash(item):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        queue.work(crash)
    with mailbox.running():
        airflow.run("queues_housekeeping")
        assert wait_until(lambda: mailbox.about(name))[0]["Subject"] == f"{name}: Abandoned"
