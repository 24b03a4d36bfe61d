"""What tests do to Airflow through its REST API."""

from urllib.parse import quote

from airflow_queue_trigger.demo.rest import RestClient


class AirflowApi(RestClient):
    def dags(self):
        return self._listing("dags", "dags")

    def set_paused(self, dag_id, paused):
        self.call("PATCH", f"dags/{dag_id}", {"is_paused": paused})

    def set_run_state(self, dag_id, run_id, state):
        self.call("PATCH", _run_path(dag_id, run_id), {"state": state})

    def clear_run(self, dag_id, run_id):
        self.call("POST", f"{_run_path(dag_id, run_id)}/clear", {"dry_run": False})

    def delete_run(self, dag_id, run_id):
        self.call("DELETE", _run_path(dag_id, run_id))

    def delete_dag(self, dag_id):
        self.call("DELETE", f"dags/{dag_id}")

    def xcom(self, dag_id, run_id, task_id, key="return_value"):
        return self.call("GET", f"{_run_path(dag_id, run_id)}/taskInstances/{task_id}/xcomEntries/{key}")["value"]


def _run_path(dag_id, run_id):
    return f"dags/{dag_id}/dagRuns/{quote(run_id, safe='')}"
