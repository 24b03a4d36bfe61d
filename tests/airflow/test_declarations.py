"""Triggers declared in DAG code."""

import subprocess
import sys
import textwrap

import pytest

from airflow_queue_trigger import Conflict
from tests.support.airflow import unique

WORKER = """
@task.queue_worker(NAME)
async def work(item, factor):
    return item.data["n"] * factor
work(10)
"""


def test_a_declaration_follows_its_file_and_a_rival_is_refused_by_name(triggered, airflow, deploy):
    dag = triggered(WORKER, "min_items=5", queue_settings="max_retries=2")
    triggers = airflow.db.triggers
    assert dag.queue.settings.max_retries == 2
    with pytest.raises(Conflict, match="declared in the code"):
        triggers.update(dag.name, min_items=1)

    rival = unique("rival")
    source = dag.source.replace("dag_id=NAME", f"dag_id={rival!r}").replace("max_retries=2", "max_retries=9")
    deploy(source)
    dag.until(lambda: triggers.get(dag.name).rivals == (rival,))
    (alert,) = airflow.db.alerts.list(queue=dag.name)
    assert rival in alert.message
    assert f"declared by the DAG {dag.name!r}" in alert.message

    dag.add(2)
    airflow.deploy(dag.source.replace("min_items=5", "min_items=2"), dag.file)
    dag.until_count("successful", 2)
    assert [item.output for item in dag.queue.items()] == [0, 10]
    assert airflow.db.queue(dag.name).settings.max_retries == 2


def test_a_setting_that_is_wrong_in_itself_is_an_import_error(airflow):
    name = f"{unique('wrong')}.py"
    source = """
        from airflow_queue_trigger import queue_dag
        @queue_dag("invoices", max_jobs=3)
        def wrong(): ...
        wrong()
    """
    try:
        assert "give items_per_job" in airflow.import_error(source, name)
    finally:
        (airflow.dags_folder / name).unlink()


def test_parsing_does_no_io_and_sets_the_execution_target(tmp_path):
    program = """
        import sys
        from airflow.sdk import task
        from airflow_queue_trigger import InvalidSetting, QueueDAG, system_dags
        connections = []
        sys.addaudithook(lambda event, args: event == "socket.connect" and connections.append(args))

        target = {"run_as_user": "robot", "executor_queue": "big", "pool": "p"}
        with QueueDAG("pay", "invoices", max_jobs=40, items_per_job=5, **target) as dag:
            @task.queue_worker("invoices")
            def pay(item, region): ...
            pay("eu")
            pay.override(task_id="mapped").expand(region=["eu", "us"])
        system = {each.dag_id: each for each in system_dags()}

        worker = dag.get_task("pay")
        assert (dag.max_active_runs, worker.run_as_user, worker.queue, worker.pool) == (40, "robot", "big", "p")
        assert {"queues_dispatcher", "queues_recheck", "queues_housekeeping", "queues_sla"} == system.keys()
        assert not any(each.is_paused_upon_creation for each in system.values())
        assert not connections and "airflow_queue_trigger.store.link" not in sys.modules
        for wrong in ({"schedule": "@daily"}, {"max_jobs": 3, "items_per_job": 1, "max_active_runs": 2}, {"min_items": 0}):
            try:
                QueueDAG("wrong", "invoices", **wrong)
            except InvalidSetting as error:
                print(error.field)
    """
    (tmp_path / "parse.py").write_text(textwrap.dedent(program))
    done = subprocess.run(
        [sys.executable, tmp_path / "parse.py"], capture_output=True, text=True, env={"AIRFLOW_HOME": str(tmp_path)}
    )
    assert done.stdout.split()[-3:] == ["schedule", "max_active_runs", "min_items"], done.stderr
