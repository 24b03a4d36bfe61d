"""The operators, the sensors and their examples. The DAGs of one fixture all run at once."""

import csv
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.airflow import unique
from tests.support.waiting import wait_until

DAGS = """
from airflow.sdk import DAG, ObjectStoragePath, task
from airflow_queue_trigger import AddItemsFromFileOperator, AddItemsFromSqlOperator, AddItemsOperator
from airflow_queue_trigger import ItemsReadySensor, QueueDrainedSensor, ReferenceFinishedSensor

class DiesOnce:
    def execute(self, context):
        counts = super().execute(context)
        if context["ti"].try_number == 1:
            raise RuntimeError("Died after the commit")
        return counts

class FromList(DiesOnce, AddItemsOperator): pass
class FromFile(DiesOnce, AddItemsFromFileOperator): pass
class FromSql(DiesOnce, AddItemsFromSqlOperator): pass

@task
def texts():
    return [{"text": "{{ 6 * 7 }}"}]

with DAG("NAME_retried", default_args={"queue_name": "NAME_retried", "retries": 1, "retry_delay": 0}):
    FromList(task_id="list", items=texts())
    FromFile(task_id="file", path=ObjectStoragePath("file://FOLDER/items.csv"))
    sql = "SELECT 7 AS id, timestamp '2027-03-04 09:00' AS due, 1.50 AS amount"
    FromSql(task_id="sql", sql_conn_id="queues_default", sql=sql, columns={"id": "reference", "due": "deadline"})

with DAG("NAME_remade"):
    AddItemsOperator.partial(task_id="add", queue_name="NAME_remade").expand(items=[[{"text": "{{ ds }}"}]] * 2)

with DAG("NAME_sensors", default_args={"queue_name": "NAME_sensors", "poke_interval": 0.3}):
    ItemsReadySensor(task_id="ready", min_items="{{ dag_run.conf.least }}")
    QueueDrainedSensor(task_id="drained")
    ReferenceFinishedSensor(task_id="good", reference="good")
    ReferenceFinishedSensor(task_id="bad", reference="bad", retries=3)
    ReferenceFinishedSensor(task_id="never", reference="never", timeout=1, soft_fail=True)
"""


def states(airflow, dag_id):
    return dict(airflow.metadata("SELECT task_id, state FROM task_instance WHERE dag_id = %s", dag_id))


def data(queue):
    return sorted(json.dumps(item.data) for item in queue.items())


@pytest.fixture(scope="module")
def started(airflow, tmp_path_factory):
    name, folder = unique("operators"), tmp_path_factory.mktemp("operators")
    (folder / "items.csv").write_text("name\nfile\n")
    queues = {
        part: airflow.db.create_queue(
            f"{name}_{part}", timezone="Asia/Tokyo", max_retries=1, retry_delay=timedelta(seconds=1)
        )
        for part in ("retried", "remade", "sensors")
    }
    queues["sensors"].add({}, reference="good")
    file = airflow.deploy(DAGS.replace("NAME", name).replace("FOLDER", str(folder)))
    runs = {part: airflow.api.trigger(f"{name}_{part}", {"least": 2}) for part in queues}
    yield {part: SimpleNamespace(dag_id=f"{name}_{part}", run_id=runs[part], queue=queues[part]) for part in queues}
    (airflow.dags_folder / file).unlink()


@pytest.fixture(scope="module")
def examples(airflow):
    files = [
        airflow.deploy_example(f"{name}.py") for name in ("fill_queue", "wait_for_queue", "check_stock", "on_message")
    ]
    airflow.deploy_example("queue_system.py")
    for dag_id in ("fill_queue", "wait_for_queue"):
        airflow.api.trigger(dag_id)
    yield
    for file in files:
        (airflow.dags_folder / file).unlink()


pytestmark = pytest.mark.usefixtures("started", "examples")


def succeeded(airflow, dag_id):
    assert set(airflow.wait_for_runs(dag_id, timeout=180).values()) == {"success"}, airflow.logs(dag_id)[-4000:]


def declared(airflow, name):
    return wait_until(lambda: next((queue for queue in airflow.db.queues() if queue.name == name), None), 90)


def test_the_message_trigger_and_async_examples(airflow):
    sign_ups, checks = declared(airflow, "sign-ups"), declared(airflow, "stock checks")
    assert airflow.run_states("on_message") == {}
    sign_ups.add_many([{"name": "Aiko"}, {"name": "Ben"}])
    checks.add_many({"article": f"A-{number}"} for number in range(20))
    succeeded(airflow, "on_message")
    assert [item.output["greeting"] for item in sign_ups.items()] == ["Welcome, Aiko", "Welcome, Ben"]
    assert len(airflow.run_states("on_message")) == 1
    succeeded(airflow, "check_stock")
    done = list(checks.items(status="successful"))
    assert len(done) == 20
    assert sum(item.started_at < min(other.ended_at for other in done) for item in done) > 1


def test_the_fill_example(airflow):
    succeeded(airflow, "fill_queue")
    items = {item.reference: item for item in airflow.db.queue("shipments").items()}
    assert sorted(items) == ["ERP-1", "ERP-2", "ERP-3", "FAX-1", "FAX-2", "WEB-1", "WEB-2"]
    assert items["ERP-2"].data == {"parcels": 2, "run": next(iter(airflow.run_states("fill_queue")))}
    assert (items["FAX-1"].priority, items["WEB-1"].data) == ("high", {"parcels": 2})


def test_the_wait_example(airflow):
    succeeded(airflow, "wait_for_queue")
    export = airflow.airflow_home / "refunds.csv"
    rows = list(csv.DictReader(export.read_text("utf-8-sig").splitlines()))
    assert [(row["Reference"], row["Output"]) for row in rows] == [
        (f"R-{n}", f'{{"refunded":{10 * n}}}') for n in (1, 2, 3)
    ]


def test_a_retried_task_adds_once_and_data_is_not_rendered(airflow, started):
    run = started["retried"]
    succeeded(airflow, run.dag_id)
    assert data(run.queue) == ['{"amount": 1.5}', '{"name": "file"}', '{"text": "{{ 6 * 7 }}"}']
    assert next(run.queue.items(reference="7")).deadline == datetime(2027, 3, 4, tzinfo=UTC)
    assert airflow.logs(run.dag_id).count("Nothing more was added") == 3


def test_sensors_wait_deferred_and_follow_retries(airflow, started):
    run = started["sensors"]
    waiting = dict.fromkeys(("ready", "drained", "good", "bad"), "deferred") | {"never": "skipped"}
    wait_until(lambda: states(airflow, run.dag_id) == waiting, 90, 0.2, lambda: states(airflow, run.dag_id))
    run.queue.add({}, reference="bad")
    wait_until(lambda: states(airflow, run.dag_id)["ready"] != "deferred")
    run.queue.claim(reference="good").fail("Timed out", kind="application")
    run.queue.claim(reference="bad").fail("Wrong")
    retry = wait_until(run.queue.claim)
    assert [states(airflow, run.dag_id)[name] for name in ("drained", "good")] == ["deferred", "deferred"]
    retry.succeed()
    airflow.wait_for_runs(run.dag_id)
    assert states(airflow, run.dag_id) == dict.fromkeys(waiting, "success") | {"bad": "failed", "never": "skipped"}
    assert airflow.api.xcom(run.dag_id, run.run_id, "good") == {"id": retry.id, "status": "successful"}


def test_a_cleared_run_adds_nothing_and_a_new_run_under_its_id_does(airflow, started):
    run = started["remade"]
    succeeded(airflow, run.dag_id)
    airflow.api.clear_run(run.dag_id, run.run_id)
    succeeded(airflow, run.dag_id)
    assert airflow.logs(run.dag_id).count("Nothing more was added") == 2
    assert data(run.queue) == ['{"text": "{{ ds }}"}'] * 2
    airflow.api.delete_run(run.dag_id, run.run_id)
    airflow.api.call("POST", f"dags/{run.dag_id}/dagRuns", {"dag_run_id": run.run_id, "logical_date": None})
    succeeded(airflow, run.dag_id)
    assert len(data(run.queue)) == 4


def test_both_commands_use_the_stored_connection_and_doctor_sees_dags(airflow):
    name = airflow.db.create_queue(unique("doctored")).name
    airflow.db.triggers.create(name, "no_such_dag")
    command = [Path(sys.executable).with_name("airflow-queues"), "list", "-o", "json"]
    with subprocess.Popen(command, env=airflow.environment, stdout=subprocess.PIPE) as listing:
        doctor = airflow.cli("queues", "doctor", "--output", "json", check=False)
        assert name in [row["name"] for row in json.load(listing.stdout)]
    airflow.db.triggers.delete(name)
    found = {finding["subject"]: (finding["level"], finding["message"]) for finding in json.loads(doctor.stdout)}
    assert doctor.returncode == 1
    assert (found["Airflow"][0], found["system DAGs"][0]) == ("ok", "ok")
    assert found[f"trigger of {name!r}"] == ("problem", "Airflow has no DAG 'no_such_dag'.")
