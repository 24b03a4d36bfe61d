"""What Airflow reads about this provider. It is imported before Airflow's configuration is ready."""

from typing import Any


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "airflow-provider-queue-trigger",
        "name": "Queue trigger",
        "description": "Work queues in Postgres, and triggers that start DAG runs from their backlog.",
    }
