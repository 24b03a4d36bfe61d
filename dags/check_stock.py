"""Ask suppliers for their stock. The work waits on the network, so one worker has 20 items in hand at once."""

import asyncio

from airflow.sdk import task

from airflow_queue_trigger import QueueDefinition, queue_dag

stock_checks = QueueDefinition("stock checks", max_retries=2)


@queue_dag(stock_checks, tags=["example"], doc_md=__doc__)
def check_stock():
    @task.queue_worker(stock_checks, concurrency=20)
    async def check(item):
        return {"in_stock": await ask_supplier(item.data["article"])}

    check()


async def ask_supplier(article):
    """Stands in for an HTTP call."""
    await asyncio.sleep(1)
    return not article.startswith("OLD-")


check_stock()
