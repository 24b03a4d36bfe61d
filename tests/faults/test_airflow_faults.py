"""Jobs and Airflow's own parts, stopped and killed. After each fault the trigger must find its way back unaided."""

import time
from collections import Counter
from datetime import timedelta
from functools import partial

import pytest

from airflow_queue_trigger import QueueNotFound
from tests.faults.cluster import running_cluster
from tests.faults.worker import side_by_side
from tests.support.airflow import unique
from tests.support.items import sql
from tests.support.waiting import wait_until

SLOTS = 6
WORKER = """
@task.queue_worker(NAME, {})
def work(item):
    record(item.id)
    if item.data.get("hold"):
        hold_until_released("go")
work()
"""
HELD, QUICK = {"hold": True}, {}


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, postgres):
    """Its own, because its settings differ and its queue database is crashed."""
    with running_cluster(tmp_path_factory.mktemp("faults"), postgres, {"core.parallelism": SLOTS}) as cluster:
        yield cluster


@pytest.fixture
def job(triggered, airflow):
    def make(settings="", worker=""):
        return triggered(WORKER.format(worker), settings, queue_settings="lease=timedelta(seconds=3)")

    yield make
    # A run whose file is deleted never ends, and its job would keep the dispatcher from deferring for five minutes.
    wait_until(lambda: not sql(airflow.db, "SELECT 1 FROM queues.job WHERE ended_at IS NULL"), 60, 0.2)


def holding(dag):
    """Adds two items, and returns the run whose handler has the first."""
    dag.queue.add_many([HELD, QUICK])
    dag.until(lambda: dag.recorded)
    return next(iter(dag.runs))


def ends_with(dag, *statuses):
    dag.until(lambda: [item.status for item in dag.queue.items()] == list(statuses), 150)
    assert max(Counter(dag.recorded).values()) == 1
    created = dag.airflow.created_runs(dag.name)
    jobs = dag.airflow.db.triggers.jobs(dag.name)
    assert len({run_id for run_id, _ in created}) == len(created) <= len(jobs)
    assert max(live for _, live in created) <= dag.airflow.db.triggers.get(dag.name).settings.max_jobs


def test_workers_that_airflow_stops(job, airflow):
    def sigterm_lets_the_item_in_hand_finish():
        dag = job()
        first = holding(dag)
        airflow.running_tasks(dag.name)[first].terminate()
        time.sleep(0.5)
        dag.release()
        ends_with(dag, "successful", "successful")
        assert [item.run_id == first for item in dag.queue.items()] == [True, False]

    def execution_timeout():
        dag = job(worker="execution_timeout=timedelta(seconds=8)")
        holding(dag)
        ends_with(dag, "abandoned", "successful")
        assert "AirflowTaskTimeout" in next(dag.queue.items()).failure.reason

    def run_marked_failed():
        dag = job()
        airflow.api.set_run_state(dag.name, holding(dag), "failed")
        ends_with(dag, "abandoned", "successful")

    def task_cleared():
        dag = job()
        airflow.api.clear_run(dag.name, holding(dag))
        ends_with(dag, "abandoned", "successful")

    side_by_side(sigterm_lets_the_item_in_hand_finish, execution_timeout, run_marked_failed, task_cleared)


def test_dags_runs_and_queues_that_are_taken_away(job, airflow):
    def paused():
        dag = job()
        airflow.api.set_paused(dag.name, True)
        dag.queue.add(QUICK)
        dag.until(lambda: dag.reason == "dag_paused")
        assert dag.runs == {}
        airflow.unpause(dag.name)
        ends_with(dag, "successful")

    def queued_run_deleted():
        pool = unique("shut")
        airflow.api.call("POST", "pools", {"name": pool, "slots": 1})
        airflow.metadata("UPDATE slot_pool SET slots = 0 WHERE pool = %s", pool)
        dag = job(f"pool={pool!r}")
        dag.queue.add(QUICK)
        dag.until(lambda: [job.state for job in airflow.db.triggers.jobs(dag.name)] == ["queued"])
        (deleted,) = dag.runs
        airflow.metadata("DELETE FROM dag_run WHERE run_id = %s", deleted)
        airflow.metadata("UPDATE slot_pool SET slots = 1 WHERE pool = %s", pool)
        ends_with(dag, "successful")
        assert airflow.db.triggers.jobs(dag.name)[-1].state == "vanished"

    def deleted_with_its_history_and_then_restored():
        dag = job()
        airflow.remove(dag.file)
        airflow.api.delete_dag(dag.name)
        dag.queue.add(QUICK)
        dag.until(lambda: dag.reason == "dag_missing")
        airflow.deploy(dag.source, dag.file)
        ends_with(dag, "successful")

    def old_run_cleared():
        dag = job()
        dag.queue.add(QUICK)
        (old,) = airflow.wait_for_runs(dag.name)
        airflow.db.triggers.switch(dag.name, on=False)
        dag.queue.add_many([HELD, QUICK])
        airflow.api.clear_run(dag.name, old)
        dag.until_count("in_progress", 1)
        airflow.db.triggers.switch(dag.name, on=True)
        assert dag.reason == "at_maximum"
        dag.release()
        ends_with(dag, *["successful"] * 3)
        assert list(dag.runs) == [old]

    def renamed():
        dag = job()
        airflow.deploy(dag.source.replace("dag_id=NAME", "dag_id=NAME + '_renamed'"), dag.file)
        # Airflow finds a DAG stale on a later parse of its file.
        stale = "SELECT 1 FROM dag WHERE dag_id = %s AND is_stale"
        wait_until(lambda: airflow.reparse(dag.file) or airflow.metadata(stale, dag.name), 60, 1)
        airflow.reparse(dag.file)
        dag.queue.add(QUICK)
        dag.until_count("successful", 1)
        assert next(dag.queue.items()).dag_id == f"{dag.name}_renamed"

    def queue_deleted_under_a_running_job():
        dag = job()
        holding(dag)
        dag.queue.drop(force=True)
        dag.release()
        assert list(airflow.wait_for_runs(dag.name).values()) == ["failed"]
        # The DAG still declares it, so it comes back, empty.
        wait_until(lambda: any(trigger.queue == dag.name for trigger in airflow.db.triggers.list()), 60, 0.3)
        with pytest.raises(QueueNotFound):
            dag.queue.add(QUICK)
        dag.queue = airflow.db.queue(dag.name)
        dag.queue.add(QUICK)
        dag.until_count("successful", 1)

    side_by_side(
        paused,
        deleted_with_its_history_and_then_restored,
        queued_run_deleted,
        old_run_cleared,
        renamed,
        queue_deleted_under_a_running_job,
    )


def test_the_deferred_dispatcher_outlives_postgres_and_the_triggerer(job, airflow):
    dag = job()
    wait_until(airflow.dispatcher_is_deferred, 90, 0.2)
    untriggered = airflow.db.create_queue(unique("untriggered"))
    untriggered.add({})
    forgotten = untriggered.claim(lease=timedelta(seconds=1), renew=False)
    # Reading an item sweeps nothing.
    wait_until(lambda: untriggered.item(forgotten.id).status == "abandoned", 60, 0.2)
    assert airflow.dispatcher_is_deferred()

    airflow.queue_server.crash()
    airflow.queue_server.start()
    dag.queue.add(QUICK)
    ends_with(dag, "successful")

    wait_until(airflow.dispatcher_is_deferred, 90, 0.2)
    airflow.kill("triggerer")
    dag.queue.add(QUICK)
    airflow.launch("triggerer")
    ends_with(dag, "successful", "successful")


def test_two_schedulers_two_triggerers_and_rechecks_start_each_job_once(job, airflow):
    dag = job("max_jobs=2, items_per_job=1", worker="max_items=2")
    alive = "SELECT count(*) FROM job WHERE state = 'running' AND job_type = %s AND start_date > to_timestamp(%s)"
    for component in ("scheduler", "triggerer"):
        since = time.time()
        airflow.launch_second(component)
        wait_until(partial(airflow.metadata, alive + " HAVING count(*) > 0", f"{component.title()}Job", since), 90, 0.2)
    try:
        for _ in range(4):
            airflow.api.trigger("queues_recheck")
            dag.queue.add_many([QUICK] * 3)
            time.sleep(1)
        ends_with(dag, *["successful"] * 12)
        dag.until_idle()
        assert len(airflow.created_runs(dag.name)) >= 6
        assert set(airflow.wait_for_runs("queues_recheck", 4).values()) == {"success"}
        wait_until(airflow.dispatcher_is_deferred, 90, 0.2)
    finally:
        for component in ("scheduler", "triggerer"):
            airflow.kill(f"second-{component}")


def test_with_every_slot_taken_and_then_the_api_server_and_the_scheduler_killed(job, airflow):
    dag = job(f"max_jobs={SLOTS + 1}, items_per_job=1")
    dag.queue.add_many([HELD] * (SLOTS + 1))
    dag.until(lambda: len(dag.recorded) == SLOTS - 1)
    assert airflow.dispatcher()

    airflow.kill("api-server")
    airflow.restart("api-server")
    assert dag.queue.counts()["in_progress"] == SLOTS - 1

    airflow.kill("scheduler")
    dag.release()
    airflow.launch("scheduler")
    ends_with(dag, *["abandoned"] * (SLOTS - 1), "successful", "successful")
    dag.until_idle()
