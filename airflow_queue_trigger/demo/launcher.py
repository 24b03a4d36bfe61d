"""A private Airflow on loopback, with one process for each component."""

import base64
import json
import os
import secrets
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self

import httpx
import psycopg

from airflow_queue_trigger.demo.rest import RestClient
from airflow_queue_trigger.localdb import LocalPostgres, Process, free_port
from airflow_queue_trigger.localdb.process import LOOPBACK
from airflow_queue_trigger.model.errors import QueueError

COMPONENTS = {
    "api-server": ["api-server"],
    # Airflow's log servers bind every interface, and are not needed where all logs are on one disk.
    "scheduler": ["scheduler", "--skip-serve-logs"],
    "dag-processor": ["dag-processor"],
    "triggerer": ["triggerer", "--skip-serve-logs"],
}
ROLES = ("admin", "op", "user", "viewer")

_AIRFLOW = [sys.executable, "-P", "-m", "airflow"]
_START_SECONDS = 300
_CONFIG = {
    "core.executor": "LocalExecutor",
    "core.parallelism": 16,
    "core.load_examples": False,
    "core.dags_are_paused_at_creation": False,
    "core.min_serialized_dag_update_interval": 0,
    "core.hostname_callable": "airflow_queue_trigger.demo.hostname.loopback",
    "core.auth_manager": "airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager",
    "core.simple_auth_manager_users": ",".join(f"{role}:{role}" for role in ROLES),
    "api.host": LOOPBACK,
    "api.workers": 1,
    "workers.execution_api_timeout": 30,
    "dag_processor.refresh_interval": 1,
    "dag_processor.bundle_refresh_check_interval": 1,
    "logging.colored_console_log": False,
}
if sys.platform == "linux":
    # Python 3.14 no longer forks by default, and each worker would then import Airflow anew.
    _CONFIG["core.mp_start_method"] = "fork"


class LocalAirflow:
    """Reads DAGs from `home/dags`, and keeps its files in `home/airflow` and its tables in `postgres`.

    `config` maps "section.key" to a value, and `env` adds environment variables; changes to either apply
    to components started afterwards. The connection `queues_default` leads to `dsn`, a database that the
    caller migrates. Each of Airflow's roles has a user of the same name, with a password in `passwords`.
    """

    def __init__(
        self,
        home: Path,
        postgres: LocalPostgres,
        *,
        port: int | None = None,
        base_path: str = "",
        components: Iterable[str] = COMPONENTS,
        config: Mapping[str, object] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.home = Path(home).resolve()
        self.dags_folder = self.home / "dags"
        self.airflow_home = self.home / "airflow"
        self.port = port or free_port()
        self.url = f"http://{LOOPBACK}:{self.port}/{base_path.strip('/')}".rstrip("/")
        self.env = dict(env or {})
        self.processes: dict[str, Process] = {}
        self._components = set(components)

        self.dags_folder.mkdir(parents=True, exist_ok=True)
        self.airflow_home.mkdir(mode=0o700, exist_ok=True)
        self.passwords = self._lasting_secrets("passwords.json", {role: secrets.token_hex(8) for role in ROLES})
        fernet_key = base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()
        keys = self._lasting_secrets(
            "keys.json",
            {
                "core.fernet_key": fernet_key,
                "api.secret_key": secrets.token_hex(32),
                "api_auth.jwt_secret": secrets.token_hex(64),
            },
        )
        # The suffix lets several Airflows share one server.
        suffix = self._lasting_secrets("databases.json", {"suffix": secrets.token_hex(4)})["suffix"]
        self.metadata_dsn = postgres.create_database(f"airflow_{suffix}")
        self.dsn = postgres.create_database(f"queues_{suffix}")
        self.config: dict[str, object] = {
            **_CONFIG,
            **keys,
            "core.dags_folder": self.dags_folder,
            "core.simple_auth_manager_passwords_file": self.airflow_home / "passwords.json",
            "core.execution_api_server_url": f"{self.url}/execution/",
            "database.sql_alchemy_conn": self.metadata_dsn.replace("postgresql:", "postgresql+psycopg:", 1),
            "api.port": self.port,
            "api.base_url": self.url,
            # Unused ports, so that a search for a missing log never reaches another Airflow's log server.
            "logging.worker_log_server_port": free_port(),
            "logging.trigger_log_server_port": free_port(),
            **(config or {}),
        }

    @property
    def environment(self) -> dict[str, str]:
        """What a process needs to be part of this Airflow. Settings meant for any other are left out."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "PG"))}
        config = {f"AIRFLOW__{key.replace('.', '__').upper()}": str(value) for key, value in self.config.items()}
        return {
            **inherited,
            **config,
            "AIRFLOW_HOME": str(self.airflow_home),
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),
            "no_proxy": ",".join(filter(None, [LOOPBACK, "localhost", os.environ.get("no_proxy")])),
            **self.env,
        }

    @cached_property
    def api(self) -> RestClient:
        return self.login("admin")

    def login(self, user: str) -> RestClient:
        return RestClient(self.url, user, self.passwords[user])

    def cli(self, *arguments: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Run an `airflow` command to its end."""
        result = subprocess.run(
            [*_AIRFLOW, *arguments], env=self.environment, cwd=self.airflow_home, capture_output=True, text=True
        )
        if check and result.returncode:
            raise QueueError(f"`airflow {arguments[0]}` failed:\n{result.stdout[-2000:]}{result.stderr[-2000:]}")
        return result

    def start(self) -> Self:
        """Prepare the database, start the components, and wait until each reports that it is healthy."""
        try:
            self.cli("db", "migrate")
            connections = write_private_json(self.airflow_home / "connections.json", {"queues_default": self.dsn})
            self.cli("connections", "import", "--overwrite", connections)
            self._end_earlier_jobs()
            # The scheduler goes last: a task that starts before the API server answers fails.
            for names in (self._components - {"scheduler"}, self._components & {"scheduler"}):
                for name in names:
                    self.launch(name)
                self.wait_until_healthy()
        except BaseException:
            self.stop()
            raise
        return self

    def launch(self, name: str, *arguments: str) -> Process:
        """Start a component without waiting for it, in place of any of that name.

        With `arguments`, it runs that `airflow` command under a name of your choice, such as a second scheduler.
        """
        if name in self.processes:
            self.processes.pop(name).stop()
        self.processes[name] = Process(
            [*_AIRFLOW, *(arguments or COMPONENTS[name])],
            self.airflow_home / f"{name}.log",
            env=self.environment,
            cwd=self.airflow_home,
            grace=3,
        )
        return self.processes[name]

    def kill(self, name: str) -> None:
        """SIGKILL a component and its children, as when its machine is lost."""
        self.processes.pop(name).kill()

    def restart(self, name: str) -> None:
        self.launch(name)
        self.wait_until_healthy()

    def check_running(self) -> None:
        for name, process in self.processes.items():
            if not process.running:
                raise QueueError(f"Airflow's {name} has stopped. {process.last_words()}")

    def wait_until_healthy(self) -> None:
        """Airflow reports health through its API server, so without one there is nothing to wait for."""
        deadline = time.monotonic() + _START_SECONDS
        while "api-server" in self.processes and (waiting_for := self._unhealthy()):
            self.check_running()
            if time.monotonic() > deadline:
                raise QueueError(f"Airflow's {waiting_for} did not start. {self.processes[waiting_for].last_words()}")
            time.sleep(0.25)

    def stop(self) -> None:
        # The API server goes last, so that tasks can report how they ended.
        for names in (self.processes.keys() - {"api-server"}, self.processes.keys() & {"api-server"}):
            for name in names:
                self.processes[name].ask_to_stop()
            for name in names:
                self.processes.pop(name).stop()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _end_earlier_jobs(self) -> None:
        """Without this, Airflow waits for minutes before it takes over the tasks that a killed scheduler left."""
        with psycopg.connect(self.metadata_dsn) as connection:
            connection.execute("UPDATE job SET state = 'failed', end_date = now() WHERE state = 'running'")

    def _unhealthy(self) -> str | None:
        try:
            # The tasks' own API takes seconds over its first request, which would time a task out on a busy machine.
            httpx.get(f"{self.url}/execution/health", trust_env=False)
            health = httpx.get(f"{self.url}/api/v2/monitor/health", trust_env=False).raise_for_status().json()
        except httpx.HTTPError:
            return "api-server"
        for name, process in self.processes.items():
            # A component that has just been killed still counts as healthy, so look at the heartbeat itself.
            if part := health.get(key := name.replace("-", "_")):
                heartbeat = part[f"latest_{key}_heartbeat"]
                if not heartbeat or datetime.fromisoformat(heartbeat) < process.started_at:
                    return name
        return None

    def _lasting_secrets(self, name: str, fresh: dict[str, str]) -> dict[str, str]:
        path = self.airflow_home / name
        if not path.exists():
            write_private_json(path, fresh)
        return dict(json.loads(path.read_text()))


def write_private_json(path: Path, content: object) -> Path:
    """Write a file that only its owner can read, and that is never seen half written."""
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    draft.touch(mode=0o600)
    draft.write_text(json.dumps(content, indent=2) + "\n")
    return draft.replace(path)
