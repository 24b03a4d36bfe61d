"""The job ledger on real Postgres, with Airflow's part played by hand. tests/airflow has the same on a real one."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from airflow_queue_trigger import BusinessError, Conflict, NotFound, Outage
from airflow_queue_trigger.queues.dispatch import Dispatcher, SchedulerUnavailable, Watch
from tests.support.scheduler import Rig
from tests.support.waiting import wait_until


@pytest.fixture
def rig(db, queue):
    return Rig(db)


@pytest.fixture
def sql(dsn):
    with psycopg.connect(dsn, autocommit=True) as conn:
        yield conn.execute


def add(queue, count):
    queue.add_many({} for _ in range(count))


def reason(db):
    return db.triggers.explain("invoices").reason


def alerts(db):
    return [alert.kind for alert in reversed(db.alerts.list())]


def end_backoff(sql):
    sql("UPDATE queues.trigger SET backoff_until = now(), wake_at = now()")


def test_a_bulk_add_is_one_decision_which_keeps_its_counts_and_runs(db, queue, rig):
    db.triggers.create("invoices", "pay", min_items=31, max_jobs=3, items_per_job=10, conf={"region": "eu"})
    add(queue, 30)
    assert rig.step() == []
    assert "30 ready items, below the minimum of 31" in db.triggers.explain("invoices").sentence
    add(queue, 30)
    runs = rig.step()
    assert [rig.confs[run] for run in runs] == [{"region": "eu", "queue": "invoices", "reason": "backlog"}] * 3
    latest, earlier = db.triggers.decisions("invoices")
    assert (latest.cause, latest.started, latest.load.ready, earlier.reason) == ("items_added", 3, 60, "below_minimum")
    assert [job.run_id for job in latest.jobs] == runs
    add(queue, 100)
    assert (rig.step(), reason(db), alerts(db)) == ([], "at_maximum", ["at_maximum"])


def test_one_trigger_for_each_queue(db, queue):
    with pytest.raises(NotFound, match="no trigger"):
        db.triggers.get("invoices")
    db.triggers.create("invoices", "pay")
    for second in (
        lambda: db.triggers.create("INVOICES", "other"),
        lambda: db.triggers.declare("invoices", "other", {}, take_over=True),
    ):
        with pytest.raises(Conflict, match="'pay'"):
            second()
    db.triggers.delete("invoices")
    assert db.triggers.create("invoices", "other").dag_id == "other"


def test_tracked_knows_which_jobs_are_idle_busy_and_finishing(db, queue, rig):
    db.triggers.create("invoices", "pay", max_jobs=5, items_per_job=1)
    add(queue, 1)
    (first,) = rig.step()
    held = rig.inside(first).claim()
    add(queue, 1)
    (second,) = rig.step()
    rig.inside(second).work(lambda item: None)
    add(queue, 1)
    assert len(rig.step()) == 1
    load = db.triggers.explain("invoices").situation.load
    assert (load.ready, load.pending, load.running, load.busy, load.finishing) == (1, 1, 2, 1, 1)
    held.succeed()
    assert queue.item(held.id).run_id == first


def test_jobs_that_fall_behind_get_another(db, queue, rig):
    db.triggers.create("invoices", "pay", max_jobs=3, items_per_job=10, strategy="active")
    add(queue, 2)
    (run,) = rig.step()
    add(queue, 4)
    rig.inside(run).work(lambda item: None, max_items=5)
    add(queue, 5)
    assert rig.step() == []
    add(queue, 1)
    assert [rig.confs[run]["reason"] for run in rig.step()] == ["falling_behind"]


@pytest.mark.parametrize("reevaluate", [True, False])
def test_reevaluating_when_a_job_ends_is_a_setting_and_the_recheck_always_evaluates(db, queue, rig, reevaluate):
    db.triggers.create("invoices", "pay", reevaluate_on_completion=reevaluate)
    add(queue, 2)
    (run,) = rig.step()
    rig.inside(run).work(lambda item: None, max_items=1)
    assert len(rig.end(run)) == reevaluate
    rig.dispatcher.recheck()
    assert len(rig.runs) == 2


def test_max_wait_starts_one_job_below_the_minimum(db, queue, rig):
    db.triggers.create("invoices", "pay", min_items=10, max_jobs=3, items_per_job=1, max_wait=timedelta(seconds=1))
    item = queue.item(queue.add({}))
    assert rig.step() == []
    assert db.triggers.explain("invoices").changes_at == item.created_at + timedelta(seconds=1)
    assert [rig.confs[run]["reason"] for run in wait_until(rig.step)] == ["max_wait"]
    rig.dispatcher.recheck()
    assert len(rig.runs) == 1


def test_postponed_items_count_only_once_they_are_due(db, queue, rig):
    db.triggers.create("invoices", "pay")
    queue.add({}, postpone_until=datetime.now(UTC) + timedelta(seconds=1))
    assert (rig.step(), reason(db)) == ([], "nothing_ready")
    assert len(wait_until(rig.step)) == 1


def test_each_obstacle_is_named_and_its_end_starts_the_job(db, queue, rig, sql):
    db.triggers.create("invoices", "pay")
    db.triggers.switch("invoices", on=False)
    queue.pause()
    rig.missing.add("pay")
    add(queue, 1)
    steps = [
        ("switched_off", lambda: db.triggers.switch("invoices", on=True)),
        ("queue_paused", queue.resume),
        ("dag_missing", lambda: (rig.missing.clear(), rig.paused.add("pay"), end_backoff(sql))),
        ("dag_paused", lambda: (rig.paused.clear(), end_backoff(sql))),
    ]
    for expected, clear in steps:
        assert (rig.step(), reason(db)) == ([], expected)
        clear()
    assert len(rig.step()) == 1
    assert alerts(db) == ["dag_missing"]


@pytest.mark.parametrize("ending", ["failed", "succeeded"])
def test_a_job_that_fails_or_takes_nothing_backs_off_until_one_does_its_work(db, queue, rig, sql, ending):
    db.triggers.create("invoices", "pay")
    add(queue, 3)
    waits = []
    for _ in range(3):
        assert rig.end(*rig.step(), ending) == []
        verdict = db.triggers.explain("invoices")
        waits.append(
            (verdict.reason, round((verdict.changes_at - db.triggers.jobs("invoices")[0].ended_at).total_seconds()))
        )
        end_backoff(sql)
    assert waits == [("backing_off", 5), ("backing_off", 10), ("backing_off", 20)]
    (run,) = rig.step()
    rig.inside(run).work(lambda item: None, max_items=1)
    assert len(rig.end(run)) == 1
    assert alerts(db) == ["backing_off"]


def test_a_job_that_found_nothing_because_another_took_it_is_no_failure(db, queue, rig):
    db.triggers.create("invoices", "pay", max_jobs=2, items_per_job=1)
    add(queue, 2)
    busy, idle = rig.step()
    held = [rig.inside(busy).claim() for _ in range(2)]
    add(queue, 1)
    assert len(rig.end(idle)) == 1
    assert len(held) == 2


def test_an_outage_stops_every_job_and_one_item_is_tried_after_each_backoff(db, queue, rig, sql):
    def down(item):
        raise ConnectionError

    def refuse(item):
        raise BusinessError("the bank answers")

    db.triggers.create("invoices", "pay", max_jobs=2, items_per_job=1, outage_after=4)
    add(queue, 50)
    first, second = rig.step()
    rig.inside(first).work(down, max_items=3)
    rig.inside(first).work(refuse, max_items=1)
    rig.inside(first).work(down, max_items=2)
    # The last of these is a retry of the task.
    for run in (second, first, second):
        with pytest.raises(Outage):
            rig.inside(run).work(down)
    assert queue.counts()["failed"] == 8
    assert rig.end(first, "failed") == rig.end(second, "failed") == []
    assert reason(db) == "outage"

    end_backoff(sql)
    (probe,) = rig.step()
    with pytest.raises(Outage):
        rig.inside(probe).work_batches(down, concurrency=4)
    assert (queue.counts()["failed"], rig.end(probe, "failed")) == (9, [])

    end_backoff(sql)
    (probe,) = rig.step()
    rig.inside(probe).work(lambda item: None, max_items=5)
    assert len(rig.step()) == 1
    assert alerts(db).count("outage") == 1


def test_a_manual_or_cleared_run_counts_as_a_job_and_another_dags_does_not(db, queue, rig):
    db.triggers.create("invoices", "pay")
    add(queue, 3)
    rig.inside("manual", dag_id="pay").claim().succeed()
    rig.inside("other", dag_id="report").claim().succeed()
    assert (rig.step(), db.triggers.explain("invoices").situation.load.running) == ([], 1)
    assert len(rig.end("manual")) == 1
    rig.inside("manual", dag_id="pay").claim().succeed()
    assert db.triggers.explain("invoices").situation.load.running == 1


def test_a_task_that_outlives_its_run_gets_no_more_items(db, queue, rig):
    db.triggers.create("invoices", "pay")
    add(queue, 3)
    (run,) = rig.step()
    summary = rig.inside(run).work(lambda item: rig.end(run, "failed"))
    assert (summary.successful, summary.stopped_because) == (1, "stopped")


@pytest.mark.parametrize(
    ("ending", "status"), [("failed", "retried"), ("vanished", "abandoned"), ("succeeded", "abandoned")]
)
def test_a_batch_is_held_as_long_as_its_run_and_shares_its_fate(db, queue, rig, ending, status):
    queue.update(lease=timedelta(milliseconds=1), max_retries=1)
    add(queue, 4)
    inside = rig.inside("run", dag_id="any")
    batch = inside.take_batch(3)
    assert [item.id for item in inside.take_batch(3)] == [item.id for item in batch]
    rig.inside("run", dag_id="any", task="later").held_batch()[0].succeed()
    assert db.store.value("sweep/leases") == []
    rig.end("run", ending)
    assert [queue.item(item.id).status for item in batch] == ["successful", status, status]

    cleared = rig.inside("run", dag_id="any")
    assert cleared.held_batch() == []
    assert not {item.id for item in cleared.take_batch(3)} & {item.id for item in batch}
    assert cleared.succeed_batch() == (3 if ending == "failed" else 1)


def test_racing_dispatchers_make_each_job_one_run(db, queue, rig):
    db.triggers.create("invoices", "pay", max_jobs=50, items_per_job=1)
    add(queue, 500)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: Dispatcher(db, rig).recheck(), range(3)))
    assert sorted(rig.runs) == sorted(job.run_id for job in db.triggers.jobs("invoices", limit=100))
    assert len(rig.runs) == 50


def test_runs_are_created_in_turn_and_a_bad_dag_holds_up_nobody(db, rig):
    class Upset(Rig):
        def create_run(self, dag_id, run_id, conf):
            if dag_id == "upsetting":
                raise SchedulerUnavailable("500")
            super().create_run(dag_id, run_id, conf)

    rig = Upset(db)
    rig.stale.add("stale")
    for name, items in (("big", 20), ("stale", 5), ("upsetting", 5), ("small", 1)):
        add(db.create_queue(name), items)
        db.triggers.create(name, name, max_jobs=20, items_per_job=1)
    started = [rig.dag_of[run] for run in rig.step()]
    assert sorted(started[:2]) == ["big", "small"]
    assert len(started) == 21
    assert (db.triggers.explain("stale").reason, db.triggers.jobs("stale", live=True)) == ("dag_missing", [])

    # Of the jobs that got no run, only the one whose run may exist is kept when they are no longer needed.
    db.queue("upsetting").work(lambda item: None)
    rig.dispatcher.recheck()
    assert [job.state for job in db.triggers.jobs("upsetting", live=True)] == ["launching"]


def test_jobs_of_a_dag_whose_file_is_gone_expire(db, queue, rig, sql):
    db.triggers.create("invoices", "pay")
    add(queue, 1)
    rig.step()
    rig.stale.add("pay")
    sql("UPDATE queues.job SET created_at = created_at - interval '1 minute'")
    assert rig.step() == []
    assert ([job.state for job in db.triggers.jobs("invoices")], reason(db)) == (["expired"], "dag_missing")


def test_a_lapsed_declaration_works_on_until_it_is_taken_over_or_withdrawn(db, queue, rig, sql):
    triggers = db.triggers
    triggers.declare("invoices", "old", {})
    triggers.switch("invoices", on=False)
    triggers.declare("invoices", "old", {"max_wait": timedelta(1)})
    assert not triggers.get("invoices").enabled
    triggers.switch("invoices", on=True)
    with pytest.raises(Conflict, match="declared in the code"):
        triggers.delete("invoices")

    sql("UPDATE queues.trigger SET declared_at = now() - interval '1 hour'")
    rig.tags["old"] = ["queue: INVOICES"]
    add(queue, 1)
    assert len(rig.step()) == 1
    triggers.declare("invoices", "new", {}, take_over=True)
    assert triggers.renew([("invoices", "old"), ("Invoices", "new")]) == {("Invoices", "new")}
    (run,) = rig.step()
    assert rig.dag_of[run] == "new"

    sql("UPDATE queues.trigger SET declared_at = now() - interval '1 hour'")
    assert rig.end(run, "vanished") == []
    assert triggers.find("invoices") is None


def test_the_watch_asks_for_airflow_only_when_a_job_should_start(db, queue):
    db.triggers.create("invoices", "pay", min_items=2)
    with closing(Watch(db)) as watch:
        add(queue, 1)
        assert not any(watch.needs_airflow() for _ in range(2))
        assert db.triggers.decisions("invoices")[0].reason == "below_minimum"
        add(queue, 1)
        wait_until(watch.needs_airflow)


def test_the_dispatcher_lingers_while_a_job_is_live(db, queue, rig):
    db.triggers.create("invoices", "pay")
    add(queue, 1)
    serving = threading.Thread(target=rig.dispatcher.serve, args=(0, lambda: True), daemon=True)
    serving.start()
    (run,) = wait_until(lambda: list(rig.runs))
    rig.inside(run).work(lambda item: None)
    time.sleep(0.5)
    assert serving.is_alive()
    rig.runs[run] = "succeeded"
    serving.join(20)
    assert not serving.is_alive()
