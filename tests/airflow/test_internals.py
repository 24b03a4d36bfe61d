"""The contract with those parts of Airflow that are not public. If an upgrade breaks one, it shows here first."""

from tests.support.airflow import unique


def test_what_a_task_can_ask_of_airflow(airflow, deploy):
    target, stale, asker = unique("target"), unique("stale"), unique("asker")
    idle = """
        from airflow.sdk import DAG
        from airflow.providers.standard.operators.empty import EmptyOperator
        with DAG({!r}, tags=["marked"]):
            EmptyOperator(task_id="nothing")
    """
    deploy(idle.format(target))
    stale_file = deploy(idle.format(stale))
    finished, stale_run = airflow.run(target), airflow.run(stale)
    airflow.api.set_paused(target, True)
    airflow.remove(stale_file)
    deploy(f"""
        import pytest
        from airflow.sdk import DAG, task
        with DAG({asker!r}):
            @task
            def ask(run_id=None):
                from airflow_queue_trigger.provider.internals import TaskScheduler
                from airflow_queue_trigger.queues.dispatch import RunRefused
                airflow = TaskScheduler()
                assert airflow.dag({target!r}) == (True, ["marked"])
                assert airflow.dag("no_such_dag") is None
                for _ in range(2):
                    airflow.create_run({target!r}, "queue__1", {{"queue": "x"}})
                assert airflow.endings({target!r}, ["queue__1", {finished!r}, "gone"]) == {{
                    {finished!r}: "succeeded", "gone": "vanished"}}
                assert airflow.started({target!r}, ["queue__1", {finished!r}]) == [{finished!r}]
                assert airflow.started({asker!r}, [run_id]) == [run_id]
                assert not airflow.is_stale({target!r}, {finished!r})
                assert airflow.is_stale({stale!r}, {stale_run!r})
                with pytest.raises(RunRefused):
                    airflow.create_run({stale!r}, "queue__2", {{}})
            ask()
    """)
    airflow.run(asker)
    assert airflow.run_states(target) == {finished: "success", "queue__1": "queued"}
