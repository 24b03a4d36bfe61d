"""Airflows with only an API server, and clients for what the plugin serves."""

import json
import subprocess
import sys
from functools import cached_property
from urllib.parse import quote

import httpx

from airflow_queue_trigger.demo.rest import RestClient
from tests.support.airflow import AirflowUnderTest

FAB = "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"
# With access_control, the FAB auth manager learns of each DAG as it is parsed.
DAGS = """
from airflow.sdk import DAG, BaseOperator
for name in ("sales", "payroll"):
    with DAG(name, access_control={"Admin": {"can_read"}}) as globals()[name]:
        BaseOperator(task_id="work")
"""
# FastAPI's later releases keep included routers nested, and have a function that flattens them.
_LIST_ROUTES = """
import json, fastapi.routing
from airflow_queue_trigger.web.app import create_app
routes = getattr(fastapi.routing, "iter_route_contexts", list)(create_app().routes)
print(json.dumps([(method, route.path) for route in routes for method in route.methods]))
"""


def at(queue):
    return f"api/v1/queues/{quote(queue.name, safe='')}"


def ok(reply, status=200):
    assert reply.status_code == status, reply.text
    return reply.json() if reply.content else None


class Site(AirflowUnderTest):
    """It knows the DAGs `sales` and `payroll`."""

    def __init__(self, home, postgres, **options):
        super().__init__(home, postgres, components=["api-server"], **options)
        self._tokens = {}
        self._transport = httpx.HTTPTransport(limits=httpx.Limits(max_keepalive_connections=0))

    def start(self):
        (self.dags_folder / "dags.py").write_text(DAGS)
        super().start()
        self.cli("dags", "reserialize")
        return self

    def token(self, user):
        if user not in self._tokens:
            self._tokens[user] = RestClient(self.url, user, self.passwords[user]).token
        return self._tokens[user]

    def client(self, user=None, **headers):
        """Its paths are relative to /queues/."""
        if user:
            headers["Authorization"] = f"Bearer {self.token(user)}"
        return httpx.Client(
            base_url=f"{self.url}/queues/", headers=headers, timeout=60, trust_env=False, transport=self._transport
        )

    def browser(self, user):
        return self.client(Cookie=f"_token={self.token(user)}")

    @cached_property
    def routes(self):
        """(method, path) for every route of the app."""
        listing = subprocess.run(
            [sys.executable, "-c", _LIST_ROUTES], env=self.environment, capture_output=True, text=True
        )
        assert listing.returncode == 0, listing.stderr
        return [tuple(route) for route in json.loads(listing.stdout.splitlines()[-1])]


class FabSite(Site):
    def __init__(self, home, postgres, **options):
        super().__init__(home, postgres, config={"core.auth_manager": FAB, "fab.auth_rate_limited": False}, **options)

    def start(self):
        super().start()
        details = ["-f", "A", "-l", "A", "-e", "admin@example.com", "-p", self.passwords["admin"]]
        self.cli("users", "create", "-u", "admin", "-r", "Admin", *details)
        for name in ("op", "user", "viewer"):
            self.add_user(name, name.title())
        return self

    def add_user(self, name, *roles, rights=()):
        """`rights` are (action, resource) pairs, given through a role of the user's own."""
        if rights:
            actions = [{"action": {"name": action}, "resource": {"name": resource}} for action, resource in rights]
            self.api.http.post(
                "auth/fab/v1/roles", json={"name": f"{name}_role", "actions": actions}
            ).raise_for_status()
            roles = (*roles, f"{name}_role")
        person = {
            "username": name,
            "password": self.passwords.setdefault(name, self.passwords["viewer"]),
            "email": f"{name}@example.com",
            "first_name": name,
            "last_name": name,
            "roles": [{"name": role} for role in roles],
        }
        self.api.http.post("auth/fab/v1/users", json=person).raise_for_status()
        return self.client(name)
