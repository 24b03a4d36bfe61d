"""What Airflow reads about this provider. It is imported before Airflow's configuration is ready."""

from typing import Any

_PACKAGE = "airflow_queue_trigger.provider"

# The [queues] section: name, then type, default and description.
OPTIONS = {
    "conn_id": ("string", "queues_default", "The Postgres connection whose database holds the queues."),
    "dispatcher_linger": (
        "float",
        "300",
        "Seconds that the dispatcher keeps its worker slot after the last job ends, before it defers. Jobs start "
        "sooner while it lingers. 0 defers at once, and inf never does.",
    ),
    "recheck_minutes": (
        "integer",
        "30",
        "How often the recheck DAG evaluates every trigger; 10 at the least. It is also the longest back-off.",
    ),
    "sla_schedule": ("string", "7,37 * * * *", "When the SLA DAG predicts and alerts, as a cron expression."),
    "sla_horizon": ("string", "24h", "Predictions cover the items that are due within this long."),
    "orchestrator_folders": (
        "string",
        "",
        "For clients of UiPath Orchestrator: a JSON object that maps each folder's path, key or id to a prefix of "
        "queue names. A request that names any other folder is refused.",
    ),
    "file_encoding": ("string", "utf-8", "The encoding of imported text files that have no byte-order mark."),
}


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "airflow-provider-queue-trigger",
        "name": "Queue trigger",
        "description": "Work queues in Postgres, and triggers that start DAG runs from their backlog.",
        "task-decorators": [{"name": "queue_worker", "class-name": f"{_PACKAGE}.decorator.queue_worker"}],
        "cli": ["airflow_queue_trigger.cli.airflow_command.get_commands"],
        "queues": [f"{_PACKAGE}.messaging.QueueMessageProvider"],
        "hooks": [{"integration-name": "Queue trigger", "python-modules": [f"{_PACKAGE}.hook"]}],
        "config": {
            "queues": {
                "description": "Settings of airflow-provider-queue-trigger.",
                "options": {
                    name: {
                        "type": kind,
                        "default": default,
                        "description": text,
                        "example": None,
                        "version_added": None,
                    }
                    for name, (kind, default, text) in OPTIONS.items()
                },
            }
        },
    }
