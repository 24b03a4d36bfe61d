"""Backlog starts the right number of real DAG runs."""

from datetime import UTC, datetime, timedelta

import psutil
import psycopg

from airflow_queue_trigger import NewItem
from tests.support.waiting import wait_until

RECORDING = """
@task.queue_worker(NAME)
def work(item, dag_run=None):
    record(item.id)
    return {"conf": dag_run.conf}
work()
"""
HOLDING = """
@task.queue_worker(NAME)
def work(item):
    record(item.id)
    hold_until_released("go")
work()
"""


def test_sixty_items_at_31_3_10_start_three_runs_and_each_is_handled_once(triggered):
    dag = triggered(RECORDING, "min_items=31, max_jobs=3, items_per_job=10, conf={'region': 'eu'}")
    dag.add(60)
    dag.until_count("successful", 60)
    dag.until_idle()

    items = list(dag.queue.items())
    assert list(dag.runs.values()) == ["success"] * 3
    assert sorted(map(int, dag.recorded)) == [item.id for item in items]
    assert items[0].output == {"conf": {"region": "eu", "queue": dag.name, "reason": "backlog"}}
    assert {item.run_id for item in items} <= dag.runs.keys()
    assert dag.alerts == ["at_maximum"]
    log = dag.airflow.logs(dag.name, items[0].run_id)
    assert "successful in" in log
    assert len(log.splitlines()) < 25


def test_an_item_added_while_the_only_job_is_busy_starts_a_second(triggered):
    dag = triggered(HOLDING, "max_jobs=3, items_per_job=1")
    dag.add(1)
    dag.until_count("in_progress", 1)
    assert len(dag.runs) == 1
    dag.add(1)
    dag.until_count("in_progress", 2)
    dag.release()
    dag.until_idle()
    assert list(dag.runs.values()) == ["success"] * 2


def test_an_item_added_as_the_last_job_ends_is_not_stranded(triggered):
    dag = triggered("""
        @task.queue_worker(NAME)
        def work(item):
            pass
        @task
        def linger():
            record("worker left")
            hold_until_released("go")
        work() >> linger()
    """)
    dag.add(1)
    dag.until(lambda: dag.recorded)
    dag.add(1)
    assert dag.reason == "at_maximum"
    dag.release()
    dag.until_count("successful", 2)
    assert len(dag.runs) == 2


def test_a_postponed_item_starts_a_job_when_it_falls_due(triggered):
    dag = triggered(RECORDING)
    due = datetime.now(UTC) + timedelta(seconds=3)
    dag.queue.add({}, postpone_until=due)
    dag.until_count("successful", 1)
    (job,) = dag.airflow.db.triggers.jobs(dag.name)
    assert job.created_at >= due


def test_a_dag_that_always_fails_backs_off(triggered):
    dag = triggered("""
        @task
        def broken():
            raise RuntimeError("broken")
        broken()
    """)
    dag.add(5)
    dag.until(lambda: list(dag.runs.values()) == ["failed"] * 2 and dag.reason == "backing_off")

    second, first = dag.airflow.db.triggers.jobs(dag.name)
    assert second.created_at - first.ended_at > timedelta(seconds=4.9)
    assert dag.airflow.db.triggers.explain(dag.name).changes_at - second.ended_at > timedelta(seconds=9.9)
    assert dag.alerts == ["backing_off"]


def test_a_handler_that_always_fails_leaves_the_backlog_until_a_probe_succeeds(triggered):
    dag = triggered("""
        @task.queue_worker(NAME, retries=3, retry_delay=timedelta(0))
        def work(item):
            if not (FOLDER / "go").exists():
                raise ConnectionError("the bank is down: " + str(item.data["secret"]))
        work()
    """)
    dag.queue.add_many({"secret": "hunter2"} for _ in range(500))
    dag.until(lambda: list(dag.runs.values()) == ["failed"] * 2)
    assert (dag.queue.counts()["failed"], dag.queue.counts()["new"]) == (11, 489)
    assert "outage" in dag.alerts
    assert "hunter2" not in dag.airflow.logs(dag.name)

    dag.release()
    dag.airflow.db.triggers.switch(dag.name, on=True)
    dag.until_count("successful", 489)


def test_a_batch_succeeds_or_fails_with_its_run_and_a_retried_take_gets_the_same_one(triggered):
    dag = triggered("""
        @task(retries=1, retry_delay=timedelta(0))
        def take(ti=None):
            batch = QueueHook().queue(NAME).take_batch(3)
            record([item.reference for item in batch])
            if ti.try_number == 1 and batch[0].reference == "good0":
                raise RuntimeError("after taking")
        @task
        def transform():
            assert all(item.data["good"] for item in QueueHook().queue(NAME).held_batch())
        take() >> transform() >> SettleBatchOperator(task_id="settle", queue_name=NAME, item_output={"run": "{{ run_id }}"})
    """)
    dag.queue.add_many(NewItem({"good": kind == "good"}, f"{kind}{n}") for kind in ("good", "bad") for n in range(3))
    dag.until_count("failed", 3)

    good_run, bad_run = dag.runs
    assert dag.runs == {good_run: "success", bad_run: "failed"}
    assert dag.recorded == ["['good0', 'good1', 'good2']"] * 2 + ["['bad0', 'bad1', 'bad2']"]
    assert [item.output for item in dag.queue.items(status="successful")] == [{"run": good_run}] * 3
    assert {(item.failure.kind, item.run_id) for item in dag.queue.items(status="failed")} == {("application", bad_run)}


def test_the_batch_example(airflow, deploy):
    airflow.deploy_example("queue_system.py")
    airflow.deploy_example("load_orders.py")
    wait_until(lambda: any(trigger.dag_id == "load_orders" for trigger in airflow.db.triggers.list()), 60)
    orders = airflow.db.queue("order batches")
    orders.add_many({"quantity": quantity} for quantity in (2, 0, 3))
    assert list(airflow.wait_for_runs("load_orders").values()) == ["success"]
    assert [(item.status, item.output) for item in orders.items()] == [
        ("successful", {"batch_quantity": 5}),
        ("failed", None),
        ("successful", {"batch_quantity": 5}),
    ]


def test_a_deleted_dag_does_not_hold_up_other_queues(triggered):
    deleted, sound = triggered(RECORDING), triggered(RECORDING)
    deleted.airflow.remove(deleted.file)
    deleted.add(1)
    sound.add(1)
    sound.until_count("successful", 1)
    deleted.until(lambda: "dag_missing" in deleted.alerts)
    assert (deleted.reason, deleted.queue.counts()["new"]) == ("dag_missing", 1)


def test_with_the_dispatcher_paused_the_recheck_dag_starts_the_job(triggered, airflow):
    dag = triggered(RECORDING)
    airflow.api.set_paused("queues_dispatcher", True)
    try:
        wait_until(lambda: not dispatcher_pids(airflow), 60)
        dag.add(1)
        airflow.run("queues_recheck")
        dag.until_count("successful", 1)
        assert [decision.cause for decision in airflow.db.triggers.decisions(dag.name) if decision.started] == [
            "recheck"
        ]
    finally:
        airflow.api.set_paused("queues_dispatcher", False)


def dispatcher_pids(airflow):
    query = "SELECT pid FROM task_instance WHERE dag_id = 'queues_dispatcher' AND state = 'running' AND pid IS NOT NULL"
    return [pid for (pid,) in airflow.metadata(query)]


def the_dispatcher(airflow):
    query = "SELECT pid FROM task_instance WHERE dag_id = 'queues_dispatcher' AND task_id = %s"
    with psycopg.connect(airflow.dsn) as conn:
        (on_duty,) = conn.execute("SELECT name FROM queues.dispatcher").fetchone()
    process = psutil.Process(airflow.metadata(query, on_duty)[0][0])
    assert airflow.processes["scheduler"].pid in [parent.pid for parent in process.parents()]
    return process


def test_the_standby_takes_over_from_a_dispatcher_that_airflow_believes_alive(triggered, airflow):
    dag = triggered(RECORDING)
    dag.add(1)
    dag.until_count("successful", 1)
    # Otherwise the first job may take the second item, with no dispatcher needed.
    dag.until_idle()
    states = "SELECT state FROM task_instance WHERE dag_id = 'queues_dispatcher' ORDER BY 1"
    wait_until(lambda: airflow.metadata(states) == [("deferred",), ("running",)], 60)
    silent = the_dispatcher(airflow)
    silent.suspend()
    try:
        dag.add(1)
        dag.until_count("successful", 2)
    finally:
        silent.resume()
    wait_until(lambda: silent.pid not in dispatcher_pids(airflow), 60)


def test_with_the_dispatcher_killed_midway_no_run_is_lost_or_doubled(triggered, airflow):
    # An operator that Airflow finishes without a worker keeps 60 runs cheap.
    dag = triggered(
        """
        from airflow.providers.standard.operators.empty import EmptyOperator
        EmptyOperator(task_id="nothing")
        """,
        "max_jobs=60, items_per_job=1, reevaluate_on_completion=False",
    )
    dag.add(60)
    wait_until(lambda: dag.runs, 60, 0.01)
    the_dispatcher(airflow).kill()
    assert len(dag.runs) < 60

    dag.until(lambda: not airflow.db.triggers.jobs(dag.name, live=True))
    assert sorted(dag.runs) == sorted(job.run_id for job in airflow.db.triggers.jobs(dag.name, limit=100))
    assert len(dag.runs) == 60
