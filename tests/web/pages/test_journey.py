"""An operator's day, from an empty Airflow to an export, with real DAG runs."""

import csv

import pytest
from playwright.sync_api import expect

from tests.support.airflow import AirflowUnderTest, unique

DAG = """
from airflow.sdk import dag, task
from airflow_queue_trigger import BusinessError

@dag(dag_id="{name}")
def pay_invoices():
    @task.queue_worker("{name}")
    def pay(item):
        if item.data["amount"] == "0":
            raise BusinessError("The amount must be positive")
        return {{"paid": item.data["amount"]}}

    pay()

pay_invoices()
"""


@pytest.fixture(scope="module")
def under_base_path(tmp_path_factory, postgres):
    with AirflowUnderTest(tmp_path_factory.mktemp("af"), postgres, base_path="/team/af") as af:
        yield af


def journey(new_person, airflow):
    name = unique("pay")
    airflow.deploy_example("queue_system.py")
    airflow.deploy(DAG.format(name=name))
    me = new_person(airflow)

    me.click("New queue")
    me.fill({"Name": name, "Due after": "2h"})
    me.field("Unique references").check()
    me.click("Create")
    me.sees("This queue is empty")
    me.click("New trigger")
    me.fill({"DAG": name})
    me.click("Create")
    me.sees("no item is ready")

    me.click("Open the queue")
    me.click("Upload a file")
    me.choose_file("invoices.csv", b"Reference,amount\nINV-1,10\nINV-2,0\nINV-3,30\n")
    me.sees("3 items will be added")
    assert list(airflow.db.queue(name).items()) == []
    me.click("Add 3 items")
    me.sees_count("successful", 2)
    me.sees_count("failed", 1)

    me.go_to("Review")
    me.click("Not picked up")
    group = me.main.get_by_role("row").filter(has_text=name)
    group.get_by_role("link", name="Assign").click()
    me.sees("Assign 1 item?")
    me.click("Assign")
    me.sees("Done for 1 item.")
    me.click("Mine")
    group.get_by_role("link", name="The amount must be positive").click()
    me.click("Edit")
    me.fill({"Data": '{"amount": "20"}'})
    me.click("Save")
    me.click("Comments")
    me.fill({"Comment": "Corrected from the PDF"})
    me.click("Add a comment")
    expect(me.main.get_by_role("article")).to_contain_text("Corrected from the PDF")
    me.click("Retry")
    me.sees("Retry 1 item?")
    me.click("Retry")
    me.click("Open the latest attempt")
    me.sees('"paid": "20"', timeout=90_000)
    me.click("History")
    expect(me.main.locator("td:nth-child(3)")).to_have_text(
        ["Added", "Started", "Failed", "Assigned", "Edited", "Retried", "Added", "Started", "Successful"]
    )

    run_id = list(airflow.db.queue(name).items())[-1].run_id
    me.click("Details")
    me.sees("DAG run")
    me.click(run_id)
    expect(me.page).to_have_url(f"{airflow.url}/dags/{name}/runs/{run_id}")
    expect(me.page.get_by_text(run_id).first).to_be_visible()
    expect(me.page.locator("iframe")).to_have_count(0)

    me.page.go_back()
    me.click(name)
    me.main.locator("[data-status=successful]").click()
    me.sees("3 items match")
    me.reload_at("status=successful")
    me.sees("3 items match")
    with me.page.expect_download() as download:
        me.click("Export CSV")
    assert download.value.suggested_filename == f"{name}.csv"
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert sorted((row["Reference"], row["Status"]) for row in rows) == [(f"INV-{n}", "Successful") for n in (1, 2, 3)]

    me.click("See the trigger")
    expect(me.main.get_by_role("link", name=run_id).first).to_be_visible()
    me.click("Switch off")
    me.sees("No job starts until the trigger is switched on")
    me.page.close()


def test_from_a_new_queue_to_an_export(new_person, airflow):
    journey(new_person, airflow)


def test_the_same_under_a_base_path(new_person, under_base_path):
    journey(new_person, under_base_path)


def test_with_the_database_down_pages_say_so_and_airflow_stays_up(new_person, under_base_path):
    airflow, database = under_base_path, under_base_path.dsn.rpartition("/")[2]
    me = new_person(airflow)
    airflow.metadata(f"ALTER DATABASE {database} ALLOW_CONNECTIONS false")
    airflow.metadata("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", database)
    expect(me.main.get_by_role("alert")).to_contain_text("The queue database cannot be reached")
    me.go_to("Triggers")
    me.sees("The queue database is not available")
    assert airflow.api.call("GET", "dags")["dags"] is not None

    airflow.metadata(f"ALTER DATABASE {database} ALLOW_CONNECTIONS true")
    me.click("Try again")
    me.sees("New trigger")
