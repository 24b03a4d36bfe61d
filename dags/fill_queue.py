"""Fill a queue from another task, a file and a SQL query. However often a task is retried, it adds its items once."""

import tempfile
from pathlib import Path

from airflow.sdk import DAG, task

from airflow_queue_trigger import (
    AddItemsFromFileOperator,
    AddItemsFromSqlOperator,
    AddItemsOperator,
    CreateQueueOperator,
)

SHIPMENTS = "shipments"


@task
def ask_web_shop():
    return [{"order": "WEB-1", "parcels": 2}, {"order": "WEB-2", "parcels": 1}]


@task
def fetch_file():
    """Stands in for a download. With workers on several machines, use a shared folder or an ObjectStoragePath."""
    with tempfile.NamedTemporaryFile("w", suffix=".csv", delete=False) as file:
        file.write("Order No,Priority,parcels\nFAX-1,High,4\nFAX-2,Normal,1\n")
    return file.name


@task
def remove_file(path):
    Path(path).unlink()


# skip_duplicates leaves out the orders that an earlier run has added.
with DAG("fill_queue", default_args={"retries": 1, "skip_duplicates": True}, tags=["example"], doc_md=__doc__):
    create = CreateQueueOperator(task_id="create", queue_name=SHIPMENTS, settings={"unique_references": True})

    from_task = AddItemsOperator(
        task_id="from_task", queue_name=SHIPMENTS, items=ask_web_shop(), columns={"order": "reference"}
    )

    path = fetch_file()
    # A file that an earlier run imported is refused, unless again=True.
    from_file = AddItemsFromFileOperator(
        task_id="from_file", queue_name=SHIPMENTS, path=path, columns={"Order No": "reference"}, again=True
    )
    from_file >> remove_file(path)

    from_sql = AddItemsFromSqlOperator(
        task_id="from_sql",
        queue_name=SHIPMENTS,
        sql_conn_id="queues_default",
        sql="SELECT 'ERP-' || n AS order_no, n AS parcels, %(run)s::text AS run FROM generate_series(1, 3) n",
        parameters={"run": "{{ run_id }}"},
        columns={"order_no": "reference"},
    )

    create >> [from_task, from_file, from_sql]
