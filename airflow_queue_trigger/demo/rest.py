"""The few calls to Airflow's REST API that the demo needs."""

from collections.abc import Mapping
from typing import Any

import httpx

from airflow_queue_trigger.model.errors import QueueError

Record = dict[str, Any]


class RestClient:
    """Logs in as one user. `http` makes any other request, with paths relative to Airflow's base URL."""

    def __init__(self, url: str, user: str, password: str) -> None:
        # No keep-alive, so that the client outlasts a restart of the server.
        self.http = httpx.Client(
            base_url=url, timeout=60, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0)
        )
        login = self.http.post("auth/token", json={"username": user, "password": password})
        self.token: str = login.raise_for_status().json()["access_token"]
        self.http.headers["Authorization"] = f"Bearer {self.token}"

    def call(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        """Request `api/v2/<path>`, and return the decoded reply."""
        reply = self.http.request(method, f"api/v2/{path}", json=body, params=query)
        if reply.is_error:
            raise QueueError(f"Airflow answered {method} {path} with {reply.status_code}: {reply.text}")
        return reply.json() if reply.content else None

    def trigger(self, dag_id: str, conf: Mapping[str, object] | None = None) -> str:
        """Start a run, and return its id."""
        run = self.call("POST", f"dags/{dag_id}/dagRuns", {"logical_date": None, "conf": conf or {}})
        return str(run["dag_run_id"])

    def runs(self, dag_id: str) -> list[Record]:
        """Oldest first."""
        return self._listing(f"dags/{dag_id}/dagRuns", "dag_runs", order_by="id")

    def import_errors(self) -> dict[str, str]:
        """File name to traceback."""
        return {error["filename"]: error["stack_trace"] for error in self._listing("importErrors", "import_errors")}

    def close(self) -> None:
        self.http.close()

    def _listing(self, path: str, key: str, **query: Any) -> list[Record]:
        records: list[Record] = []
        while True:
            page = self.call("GET", path, offset=len(records), limit=100, **query)
            records += page[key]
            if not page[key] or len(records) >= page["total_entries"]:
                return records
