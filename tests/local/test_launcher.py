import psutil

from tests.support.airflow import unique


def test_a_plain_dag_runs_and_finds_the_queue_database(airflow, deploy):
    dag_id = unique("plain")
    deploy(f"""
        from airflow.sdk import BaseHook, dag, task

        @dag(dag_id="{dag_id}")
        def plain():
            @task
            def look():
                print("looking")
                return BaseHook.get_connection("queues_default").schema

            look()

        plain()
    """)
    run_id = airflow.run(dag_id)
    assert airflow.dsn.endswith("/" + airflow.api.xcom(dag_id, run_id, "look"))
    assert "looking" in airflow.logs(dag_id, run_id)


def test_an_import_error_is_reported(airflow):
    name = f"{unique('broken')}.py"
    assert "ZeroDivisionError" in airflow.import_error("1 / 0", name)
    assert name in airflow.api.import_errors()
    airflow.remove(name)


def test_only_the_api_server_listens_and_only_on_loopback(airflow):
    listening = {
        tuple(connection.laddr)
        for component in airflow.processes.values()
        for process in component.family()
        for connection in connections_of(process)
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == {("127.0.0.1", airflow.port)}


def connections_of(process):
    try:
        return process.net_connections()
    except psutil.NoSuchProcess:
        return []
