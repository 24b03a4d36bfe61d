"""Jobs on the Celery executor, with the commands and settings of docker/compose.yaml run outside containers."""

import getpass
import re
import runpy
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from airflow_queue_trigger.localdb import Process, free_port
from tests.support.airflow import AirflowUnderTest
from tests.support.other_user import python_for_everyone
from tests.support.waiting import wait_until

pytestmark = pytest.mark.xdist_group("celery")

DOCKER = Path(__file__).parents[2] / "docker"
SERVICES = ("api-server", "scheduler", "dag-processor", "triggerer")
# No --celery-hostname: with it, a worker of Airflow 3.2.0 receives tasks and never runs them.
WORKERS = {"usual": [], "finance": ["--queues", "finance"]}
DAG = """
import os, pwd, sys
from airflow.sdk import task
from airflow_queue_trigger import QueueDefinition, queue_dag

# What Airflow hands to sudo.
sys.executable = {python!r}
orders = QueueDefinition({name!r})

@queue_dag(orders, dag_id={name!r}, is_paused_upon_creation=False, {target})
def handle_orders():
    @task.queue_worker(orders)
    def handle(item):
        return {{"machine": os.environ["MACHINE"], "user": pwd.getpwuid(os.geteuid()).pw_name}}

    handle()

handle_orders()
"""


@pytest.fixture(scope="module")
def folder():
    """Unlike pytest's own folders, this one is open to the user that a job runs as."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o711)
        yield Path(name)


@pytest.fixture(scope="module")
def compose(folder):
    """The compose file's services, with its variables filled in from a new .env file."""
    runpy.run_path(shutil.copy(DOCKER / "make-env.py", folder))
    variables = dict(line.split("=", 1) for line in (folder / ".env").read_text().splitlines())
    variables["WORKER_CONCURRENCY"] = "4"

    def value(match):
        return "$" if match[0] == "$$" else variables.get(match[1]) or match[2]

    text = re.sub(r"\$\$|\$\{(\w+)(?::-([^}]*)|:\?[^}]*)\}", value, (DOCKER / "compose.yaml").read_text())
    return yaml.safe_load(text)["services"]


@pytest.fixture(scope="module")
def cluster(folder, compose, postgres):
    with ExitStack() as stack:
        port = free_port()
        redis = [*compose["redis"]["command"], "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        stack.enter_context(Process(redis, folder / "redis.log", cwd=folder))
        airflow = AirflowUnderTest(folder, postgres)
        stack.push(airflow)
        # Only the addresses differ from the compose file's.
        airflow.env = compose["init"]["environment"] | {
            name: airflow.environment[name]
            for name in compose["init"]["environment"]
            if name.endswith(("__BASE_URL", "__PORT", "__EXECUTION_API_SERVER_URL", "__SQL_ALCHEMY_CONN"))
        }
        broker = airflow.env["AIRFLOW__CELERY__BROKER_URL"].replace("redis:6379", f"127.0.0.1:{port}")
        airflow.env |= {"AIRFLOW__CELERY__BROKER_URL": broker, "AIRFLOW_CONN_QUEUES_DEFAULT": airflow.dsn}

        run(airflow, compose["init"]["command"])
        for name in SERVICES:
            airflow.launch(name, *compose[name]["command"][1:])
        for machine, options in WORKERS.items():
            # A home of its own, as on another machine, which the job's user may write in.
            home = folder / machine
            home.mkdir()
            home.chmod(0o777)
            (home / "airflow.cfg").touch(0o644)
            own = {"MACHINE": machine, "AIRFLOW_HOME": str(home)}
            logs = {"AIRFLOW__LOGGING__BASE_LOG_FOLDER": str(home / "logs")}
            command = [*compose["worker"]["command"], *options]
            stack.enter_context(Process(command, home / "worker.log", env=airflow.environment | own | logs, grace=1))
        airflow.wait_until_healthy()
        airflow.deploy_example("queue_system.py")
        yield airflow


def run(airflow, command):
    result = subprocess.run(command, env=airflow.environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def handled_by(airflow, name, python, target):
    """Where, and as whom, the one item of a new queue is handled."""
    airflow.deploy(DAG.format(name=name, python=str(python), target=target))
    wait_until(lambda: name in [queue.name for queue in airflow.db.queues()], 60)
    queue = airflow.db.queue(name)
    queue.add({"order": 1})

    def worker_logs():
        logs = [*airflow.home.glob("*/worker.log"), *airflow.home.glob(f"*/logs/dag_id={name}/**/*.log")]
        return "\n".join([str(airflow.run_states(name)), *(f"{log}\n{log.read_text()[-2000:]}" for log in logs)])

    wait_until(lambda: queue.counts()["successful"], 90, 0.2, worker_logs)
    assert list(airflow.wait_for_runs(name).values()) == ["success"]
    return next(iter(queue.items())).output


def test_a_job_without_a_target_runs_on_the_default_queue(cluster):
    assert handled_by(cluster, "plain", "", "") == {"machine": "usual", "user": getpass.getuser()}


def test_an_execution_target_picks_the_machine_and_the_account(cluster, folder):
    if subprocess.run(["sudo", "-n", "-u", "nobody", "true"], capture_output=True).returncode:
        pytest.skip("run_as_user needs sudo without a password")
    target = 'executor_queue="finance", run_as_user="nobody"'
    output = handled_by(cluster, "targeted", python_for_everyone(folder), target)
    assert output == {"machine": "finance", "user": "nobody"}


def test_the_health_checks_pass(cluster, compose):
    for name in (*SERVICES, "worker"):
        run(cluster, ["sh", "-c", compose[name]["healthcheck"]["test"][1]])


def test_the_admin_logs_in_with_the_generated_password(cluster, compose):
    cluster.passwords["admin"] = compose["init"]["environment"]["ADMIN_PASSWORD"]
    assert cluster.login("admin").dags()


def test_ports_are_published_on_loopback_only(compose):
    ports = [port for service in compose.values() for port in service.get("ports", [])]
    assert [port.split(":")[0] for port in ports] == ["127.0.0.1", "127.0.0.1"]
