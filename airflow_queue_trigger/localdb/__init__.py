"""A private Postgres server in a folder, for the demo, tests and benchmarks."""

from airflow_queue_trigger.localdb.process import Process, free_port
from airflow_queue_trigger.localdb.server import LocalPostgres

__all__ = ["LocalPostgres", "Process", "free_port"]
