"""The demo, and the private Airflow that it shares with the tests and benchmarks."""

from pathlib import Path


def run(home: Path | str | None = None, port: int | None = None, once: bool = False) -> int:
    """Run the demo until it is interrupted or, with `once`, until its invoices are done. Returns the exit status.

    `home` defaults to ~/airflow-queues-demo, and `port` to 8080, or a free one if that is taken.
    """
    # Imported late, because every process of the private Airflow imports this package.
    from airflow_queue_trigger.demo.session import run_demo

    return run_demo(Path(home or "~/airflow-queues-demo").expanduser().resolve(), port, once)
