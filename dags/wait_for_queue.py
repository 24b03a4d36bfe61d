"""Hand refunds to a queue, wait for them without holding a worker slot, and export the results."""

import os
from pathlib import Path

from airflow.sdk import DAG, task

from airflow_queue_trigger import (
    AddItemsOperator,
    ExportItemsOperator,
    ItemsReadySensor,
    NewItem,
    QueueDefinition,
    QueueDrainedSensor,
    QueueHook,
    ReferenceFinishedSensor,
)

refunds = QueueDefinition("refunds", max_retries=1)


@task
def pay_refunds():
    with QueueHook() as hook:
        hook.queue(refunds).work(lambda item: {"refunded": item.data["amount"]})


with DAG("wait_for_queue", default_args={"queue_name": refunds, "timeout": 600}, tags=["example"], doc_md=__doc__):
    # One branch waits until the work is worth starting. It would usually be a DAG of its own.
    ItemsReadySensor(task_id="three_ready", min_items=3) >> pay_refunds()

    add = AddItemsOperator(task_id="add", items=[NewItem({"amount": 10 * n}, reference=f"R-{n}") for n in (1, 2, 3)])
    # It follows the item's retries, and fails if the last one does.
    add >> ReferenceFinishedSensor(task_id="first_refunded", reference="R-1")

    export = ExportItemsOperator(
        task_id="export",
        path=Path(os.environ.get("AIRFLOW_HOME", "~/airflow"), "refunds.csv").expanduser(),
        where={"status": "successful", "added_from": "{{ dag_run.start_date }}"},
    )
    add >> QueueDrainedSensor(task_id="drained") >> export
