"""Answer support tickets in Tokyo office hours. Those that arrive at night or on a holiday wait for the morning."""

from datetime import timedelta

from airflow.sdk import task

from airflow_queue_trigger import Calendar, QueueDefinition, queue_dag

office = Calendar(
    "Tokyo office",
    "Asia/Tokyo",
    weekly_days_off=["sat", "sun"],
    country="JP",
    working_hours=["09:00-12:00", "13:00-18:00"],
)

# A ticket added at 17:00 on a Friday is due at 12:00 on Monday.
tickets = QueueDefinition(
    "tickets",
    description="Support tickets, due within four office hours",
    timezone="Asia/Tokyo",
    sla=timedelta(hours=4),
    risk_sla=timedelta(hours=3),
    sla_calendar=office,
)


@queue_dag(
    tickets,
    calendar=office,
    stop_after=timedelta(hours=1),
    kill_after=timedelta(minutes=10),
    disable_after_failures=5,
    tags=["example"],
    doc_md=__doc__,
)
def answer_tickets():
    @task.queue_worker(tickets)
    def answer(item):
        return {"reply": f"We have received: {item.data.get('subject', 'your ticket')}"}

    answer()


answer_tickets()
