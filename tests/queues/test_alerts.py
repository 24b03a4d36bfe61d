import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest

from airflow_queue_trigger import InvalidSetting, NotFound, QueueNotFound


@pytest.fixture
def raise_alert(dsn, queue):
    with psycopg.connect(dsn, autocommit=True) as conn:

        def raise_alert(message, kind="abandoned", severity="error", on=queue):
            conn.execute("SELECT queues.raise_alert(%s, %s, %s, %s)", [on.id, kind, severity, message])

        yield raise_alert


def messages(alerts):
    return [alert.message for alert in alerts]


def refuse(alert):
    raise ConnectionRefusedError("no mail\x00today")


def test_alerts_are_listed_newest_first_with_filters_and_pages(db, raise_alert):
    raise_alert("a")
    raise_alert("b", "at_maximum", "info")
    raise_alert("c", on=db.create_queue("orders"))
    first = db.alerts.list(limit=2)
    assert messages(first) == ["c", "b"]
    assert messages(db.alerts.list(before_id=first[-1].id)) == ["a"]
    assert messages(db.alerts.list(queue="INVOICES", kind="abandoned")) == ["a"]
    assert messages(db.alerts.list(severity="info")) == ["b"]
    assert db.alerts.count(queues=["orders"]) == 1
    assert db.alerts.count(queues=[]) == db.alerts.count(queue="invoices", queues=["orders"]) == 0
    assert db.alerts.get(first[0].id).title == "orders: Abandoned"


def test_mistakes_are_named(db):
    with pytest.raises(NotFound, match="no alert 7"):
        db.alerts.get(7)
    with pytest.raises(QueueNotFound):
        db.alerts.list(queue="nothing")
    with pytest.raises(InvalidSetting, match="info, warning, error"):
        db.alerts.list(severity="bad")
    with pytest.raises(InvalidSetting, match="Did you mean queue"):
        db.alerts.acknowledge_all(qeue="invoices")


def test_acknowledging_keeps_who_was_first_and_stops_the_sending(db, raise_alert):
    raise_alert("a")
    raise_alert("b")
    newest = db.alerts.list()[0].id
    assert db.alerts.acknowledge([newest], by="admin") == 1
    assert db.alerts.acknowledge(newest, by="viewer") == db.alerts.acknowledge([]) == 0
    assert db.alerts.get(newest).acknowledged_by == "admin"
    sent = []
    db.alerts.deliver({"mail": sent.append})
    assert messages(sent) == messages(db.alerts.list(acknowledged=False)) == ["a"]
    assert db.alerts.acknowledge_all(queue="invoices") == 1


def test_a_failed_send_is_tried_again_for_that_sender_alone(db, raise_alert):
    raise_alert("a")
    chat, mail = [], []
    assert db.alerts.deliver({"chat": chat.append, "mail": refuse}) == (0, 1)
    assert db.alerts.list()[0].send_error == "mail: no mail today"
    assert db.alerts.deliver({"chat": chat.append, "mail": mail.append}) == (1, 0)
    assert db.alerts.deliver({"chat": chat.append, "mail": mail.append}) == (0, 0)
    assert messages(chat) == messages(mail) == ["a"]
    assert db.alerts.list()[0].send_error is None


def test_alerts_wait_for_a_first_sender(db, raise_alert):
    raise_alert("a")
    assert db.alerts.deliver({}) == (0, 0)
    assert db.alerts.deliver({"mail": repr}) == (1, 0)


def test_alerts_that_can_never_be_sent_do_not_hold_up_the_rest(db, raise_alert):
    for message in ["bad"] * 4 + ["good"]:
        raise_alert(message)
    senders = {"mail": lambda alert: alert.message == "good" or refuse(alert)}
    assert db.alerts.deliver(senders) == (0, 3)
    assert db.alerts.deliver(senders).sent == 1


def test_racing_senders_send_each_alert_once(db, raise_alert):
    for number in range(20):
        raise_alert(str(number))
    sent = []

    def send(alert):
        time.sleep(0.005)
        sent.append(int(alert.message))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(db.alerts.deliver, [{"mail": send}] * 4))
    assert sorted(sent) == list(range(20))


def test_pruning_keeps_what_nobody_has_dealt_with(db, raise_alert):
    raise_alert("seen")
    db.alerts.acknowledge_all()
    raise_alert("note", "at_maximum", "info")
    raise_alert("open")
    assert db.alerts.prune() == 0
    assert db.alerts.prune(timedelta(0)) == 2
    assert messages(db.alerts.list()) == ["open"]
