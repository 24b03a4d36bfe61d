"""Airflow's own notifier classes, without a running Airflow."""

from datetime import timedelta

import pytest
from airflow.sdk import BaseNotifier

from airflow_queue_trigger import InvalidSetting, QueueError, system_dags
from airflow_queue_trigger.provider.config import sla_horizon
from airflow_queue_trigger.provider.notifiers import send_alerts
from tests.support.clock import from_now


class SlackLike(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, text):
        super().__init__()
        self.text, self.sent = text, []

    def notify(self, context):
        self.sent.append(self.text)


@pytest.fixture
def two_alerts(db):
    for name, reference in [("a", "<!here> {{ 7 * 7 }}"), ("b", "two\nlines")]:
        db.create_queue(name).add({}, reference=reference, deadline=from_now(minutes=-1))
    db.sla.check()


def test_each_alert_gets_the_template_afresh_and_text_stays_text(db, two_alerts):
    first, second, contexts = SlackLike("{{ alert.message }}"), SlackLike("{{ alert.title }}"), []
    send_alerts([first, second, contexts.append], db, {})
    assert first.sent == ["1 item is overdue: 1 (&lt;!here&gt; {{ 7 * 7 }}).", "1 item is overdue: 2 (two lines)."]
    assert second.sent == ["a: Items overdue", "b: Items overdue"]
    assert [context["alert"].queue for context in contexts] == ["a", "b"]


def test_a_failure_fails_the_task_and_its_text_is_not_stored(db, two_alerts):
    def webhook(context):
        raise ConnectionError("https://chat.example/secret-token")

    with pytest.raises(QueueError, match="next run"):
        send_alerts([webhook], db, {})
    error = db.alerts.list()[0].send_error
    assert error.startswith("webhook: ConnectionError") and "secret" not in error


@pytest.mark.parametrize("mistake", ["ops@example.com", [SlackLike]])
def test_what_is_not_a_notifier_is_refused(mistake):
    with pytest.raises(InvalidSetting, match="not a notifier"):
        system_dags(notifiers=mistake)


def test_the_schedule_and_the_horizon_are_settings(monkeypatch):
    def settings():
        return next(dag.schedule for dag in system_dags() if dag.dag_id == "queues_sla"), sla_horizon()

    assert settings() == ("7,37 * * * *", timedelta(hours=24))
    monkeypatch.setenv("AIRFLOW__QUEUES__SLA_SCHEDULE", "*/5 * * * *")
    monkeypatch.setenv("AIRFLOW__QUEUES__SLA_HORIZON", "2d")
    assert settings() == ("*/5 * * * *", timedelta(days=2))
