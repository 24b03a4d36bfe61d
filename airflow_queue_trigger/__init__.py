"""Work queues in Postgres, and triggers that start Airflow DAG runs from their backlog."""
