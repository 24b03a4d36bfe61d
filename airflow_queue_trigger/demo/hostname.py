"""Airflow's `hostname_callable`, in a module of its own because every Airflow process imports it."""


def loopback() -> str:
    """Keeps the API server on this machine when it looks for a task's log, and spares it a DNS lookup."""
    return "localhost"
