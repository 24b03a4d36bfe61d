from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest

from airflow_queue_trigger import NewItem, connect
from tests.support.clock import from_now, hours_from


@pytest.fixture
def history(dsn, queue):
    """Items of the queue have taken ten minutes each."""
    with psycopg.connect(dsn) as conn:
        conn.execute(
            "INSERT INTO queues.tally (at, queue_id, kind, items, handled, seconds)"
            " VALUES (now(), %s, 'successful', 0, 2, 1200)",
            [queue.id],
        )


def add(queue, count, **times):
    moments = {name: from_now(minutes=minutes) for name, minutes in times.items()}
    queue.add_many(NewItem({}, **moments) for _ in range(count))


def outcome(prediction):
    return prediction.in_sla, prediction.at_risk, prediction.late


def alerts(db):
    return [(alert.kind, alert.message) for alert in reversed(db.alerts.list())]


def test_a_prediction_counts_outcomes_and_workers_and_is_kept(db, queue, history):
    add(queue, 10, deadline=65, risk_deadline=35)
    prediction = queue.sla.predict()
    assert prediction.summary == (
        "Late: of 10 items due within 24h, 3 will be in SLA, 3 at risk and 4 late with 1 worker. "
        "2 workers would meet every deadline, and 4 every risk deadline."
    )
    assert outcome(queue.sla.predict(workers=4)) == (10, 0, 0)
    assert queue.sla.latest() == prediction
    assert db.sla.latest() == {"invoices": prediction}


def test_handling_time_comes_from_finished_items(queue):
    add(queue, 2, deadline=60)
    assert queue.sla.predict().summary.startswith("No history")
    queue.claim().succeed()
    assert outcome(queue.sla.predict()) == (1, 0, 0)


def test_only_items_due_within_the_horizon_are_covered_but_others_may_go_first(queue, history):
    queue.add_many(NewItem({}, priority="high", deadline=from_now(hours=30)) for _ in range(3))
    add(queue, 1, deadline=25)
    add(queue, 50)
    prediction = queue.sla.predict()
    assert (prediction.due, prediction.late, prediction.workers_needed) == (1, 1, 2)
    assert queue.sla.predict(timedelta(hours=31)).due == 4


def test_an_overdue_item_means_over_capacity_and_no_figure(queue, history):
    add(queue, 1, deadline=-1)
    prediction = queue.sla.predict()
    assert (prediction.state, prediction.workers_needed) == ("over_capacity", None)
    assert prediction.summary == "Over capacity: 1 item is already overdue."


def test_postponed_items_cannot_start_early(queue, history):
    add(queue, 4, deadline=125, postpone_until=100)
    prediction = queue.sla.predict()
    assert (outcome(prediction), prediction.workers_needed) == ((2, 0, 2), 2)


def test_nothing_starts_outside_the_working_time_of_the_trigger(db, queue, history):
    db.triggers.create("invoices", dag_id="pay", calendar=hours_from(from_now(minutes=100)))
    add(queue, 4, deadline=125)
    assert outcome(queue.sla.predict()) == (2, 0, 2)


def test_workers_are_those_at_work_or_those_the_trigger_would_start(db, queue, history):
    add(queue, 25, deadline=600)
    queue.claim(worker="a"), queue.claim(worker="b")
    assert (queue.sla.predict().workers, queue.sla.predict().due) == (2, 25)
    db.triggers.create("invoices", dag_id="pay", max_jobs=9, items_per_job=10)
    assert queue.sla.predict().workers == 3
    queue.pause()
    assert outcome(queue.sla.predict()) == (2, 0, 23)


def test_unfinished_items_are_at_risk_and_then_overdue(queue):
    add(queue, 3, deadline=-1, risk_deadline=-2)
    add(queue, 1, deadline=9, risk_deadline=-2)
    add(queue, 1, deadline=9, risk_deadline=-2, postpone_until=5)
    add(queue, 1, deadline=9, risk_deadline=5)
    queue.claim().succeed()
    queue.claim()
    assert queue.sla.counts()._asdict() == {"at_risk": 2, "overdue": 2}


def test_one_alert_for_each_kind_counts_items_taken_or_not(db, queue, history):
    add(queue, 7, deadline=-1)
    add(queue, 1, deadline=600, risk_deadline=-1)
    add(queue, 3, deadline=85)
    queue.claim()
    assert db.sla.check() == 3
    assert alerts(db) == [
        ("overdue", "7 items are overdue: 1, 2, 3, 4, 5 and 2 more."),
        ("at_risk", "1 item is at risk, being past the risk deadline: 8."),
        (
            "predicted_miss",
            "2 items are predicted to be late: 10, 11. The queue has 1 worker. "
            "No number of workers would meet every deadline.",
        ),
    ]


def test_an_item_in_progress_can_be_a_predicted_miss(db, queue, history):
    add(queue, 1, deadline=5)
    queue.claim()
    db.sla.check()
    assert [kind for kind, _ in alerts(db)] == ["predicted_miss"]


def test_each_item_is_alerted_once_across_restarts_races_and_retries(db, dsn, queue):
    queue.update(max_retries=1)
    queue.add({}, reference="INV-1", deadline=from_now(minutes=-1))

    def check(_=None):
        with connect(dsn) as restarted:
            return restarted.sla.check()

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(check, range(4))) == 1
    queue.claim().fail("The bank is down", kind="application")
    assert check() == check() == 0
    later = queue.add({}, deadline=from_now(minutes=-1))
    assert check() == 1
    assert alerts(db) == [("overdue", "1 item is overdue: 1 (INV-1)."), ("overdue", f"1 item is overdue: {later}.")]


def test_nothing_is_kept_about_finished_items_or_queues_without_deadlines(db, dsn, queue):
    add(queue, 1, deadline=-1)
    db.create_queue("plain").add({})
    db.sla.check()
    assert list(db.sla.latest()) == ["invoices"]
    queue.claim().succeed()
    db.sla.check()
    assert db.sla.latest() == {}
    with psycopg.connect(dsn) as conn:
        assert conn.execute("SELECT count(*) FROM queues.sla_alerted").fetchone() == (0,)


@pytest.mark.parametrize("with_trigger", [False, True])
def test_a_missing_dag_raises_one_alert_each_time_it_goes(db, queue, with_trigger):
    queue.update(dag_id="pay")
    if with_trigger:
        db.triggers.create("invoices")
    present = [False, False, True, False]
    assert [db.sla.check(dag_exists={"pay": exists}.get) for exists in present] == [1, 0, 0, 1]
    assert alerts(db)[0] == ("dag_missing", "Airflow has no DAG 'pay'. Restore it, or give the queue another DAG.")
