"""Schedule a DAG on a queue with Airflow's MessageQueueTrigger. The event only says that items are ready; the DAG takes them."""

from airflow.providers.common.messaging.triggers.msg_queue import MessageQueueTrigger
from airflow.sdk import Asset, AssetWatcher, dag, task

from airflow_queue_trigger import QueueDefinition

sign_ups = QueueDefinition("sign-ups")

trigger = MessageQueueTrigger(scheme="queues", queue_name=sign_ups)
new_sign_ups = Asset("new sign-ups", watchers=[AssetWatcher(name="sign_ups_ready", trigger=trigger)])


@dag(schedule=[new_sign_ups], max_active_runs=1, tags=["example"], doc_md=__doc__)
def on_message():
    @task.queue_worker(sign_ups)
    def welcome(item):
        return {"greeting": f"Welcome, {item.data['name']}"}

    welcome()


on_message()
