"""The DAGs that keep queues running. Put this file in your Airflow's DAGs folder, once."""

from airflow_queue_trigger import system_dags

system_dags()
