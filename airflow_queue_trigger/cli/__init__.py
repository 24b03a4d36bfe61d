"""The command line: `airflow-queues`, and the same commands as `airflow queues`."""
