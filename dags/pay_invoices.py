"""Pay supplier invoices as they arrive: Airflow starts one DAG run for every 10 that wait, up to 3 at once."""

import hashlib
import time
from datetime import timedelta

from airflow.sdk import task

from airflow_queue_trigger import BusinessError, Calendar, QueueDefinition, queue_dag

APPROVAL_LIMIT = 10_000

office = Calendar(
    "Frankfurt office",
    "Europe/Berlin",
    weekly_days_off=["sat", "sun"],
    country="DE",
    subdivision="HE",
    working_hours="09:00-17:00",
)

invoices = QueueDefinition(
    "invoices",
    description="Supplier invoices that are waiting to be paid",
    unique_references=True,
    max_retries=2,
    # Each invoice is due within 8 office hours. Giving queue_dag the calendar too would also stop jobs outside them.
    sla=timedelta(hours=8),
    risk_sla=timedelta(hours=6),
    sla_calendar=office,
    data_schema={
        "type": "object",
        "properties": {
            "supplier": {"type": "string"},
            "amount": {"type": "number"},
            "currency": {"type": "string"},
            "bank": {"type": "string"},
        },
        "required": ["amount"],
    },
)


@queue_dag(invoices, max_jobs=3, items_per_job=10, tags=["example"], doc_md=__doc__)
def pay_invoices():
    @task.queue_worker(invoices)
    def pay(item):
        # A BusinessError is final. Any other exception is retried, up to the queue's max_retries.
        if item.data["amount"] <= 0:
            raise BusinessError("The amount must be positive")
        if item.data["amount"] > APPROVAL_LIMIT:
            raise BusinessError(f"Amounts above {APPROVAL_LIMIT:,} need approval")
        return {"receipt": send_to_bank(item.data, key=item.reference, attempt=item.retry_number)}

    pay()


def send_to_bank(invoice, key, attempt):
    """Stands in for a bank's API. Southern Savings always needs a second try, and Harbour Trust is down."""
    time.sleep(0.4)
    if invoice.get("bank") == "Southern Savings" and attempt == 0:
        raise TimeoutError("Southern Savings did not answer in time")
    if invoice.get("bank") == "Harbour Trust":
        raise ConnectionError("Harbour Trust refused the connection")
    return "PAY-" + hashlib.sha256(key.encode()).hexdigest()[:8].upper()


pay_invoices()
