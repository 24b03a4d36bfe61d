"""Load orders a batch at a time. The run holds its batch from the first task to the last, and the items share its fate."""

from airflow.sdk import task

from airflow_queue_trigger import QueueDAG, QueueDefinition, QueueHook, SettleBatchOperator, TakeBatchOperator

orders = QueueDefinition("order batches", max_retries=1)


@task
def load():
    with QueueHook() as hook:
        total = 0
        for item in hook.queue(orders).held_batch():
            if item.data["quantity"] > 0:
                total += item.data["quantity"]
            else:
                # A task may settle single items early. The last task settles the rest.
                item.fail("The quantity must be positive")
    return {"batch_quantity": total}


with QueueDAG("load_orders", orders, tags=["example"], doc_md=__doc__):
    loaded = load()
    TakeBatchOperator(task_id="take", queue_name=orders, size=500) >> loaded
    SettleBatchOperator(task_id="settle", queue_name=orders, item_output=loaded)
