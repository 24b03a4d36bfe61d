"""Each queue's figures, as gauges in Airflow's own metrics system."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from airflow.sdk.configuration import conf
from airflow.sdk.observability.stats import Stats

from ..model.errors import QueueNotFound

if TYPE_CHECKING:
    from ..model.stats import QueueStats
    from ..queues.database import Database

_MOST_READY_COUNTED = 100_000


def emit_metrics(db: "Database") -> None:
    """Does nothing unless Airflow sends metrics somewhere."""
    datadog, statsd, otel, influx = (
        conf.getboolean("metrics", option, fallback=False)
        for option in ("statsd_datadog_enabled", "statsd_on", "otel_on", "statsd_influxdb_enabled")
    )
    if not (datadog or statsd or otel):
        return
    for stats in db.stats.overview():
        label = _label(stats) if datadog or statsd else stats.queue
        for figure, value in _figures(db, stats):
            # Plain StatsD drops tags, so there the name must say which queue it is.
            if statsd and not (datadog or influx):
                Stats.gauge(f"queues.{label}.{figure}", value)
            else:
                Stats.gauge(f"queues.{figure}", value, tags={"queue": label})


def _label(stats: "QueueStats") -> str:
    """StatsD takes few characters. The id keeps apart the names that differ only in others."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", stats.queue)
    return plain if plain == stats.queue else f"{plain.strip('_') or 'queue'}__{stats.queue_id}"


def _figures(db: "Database", stats: "QueueStats") -> Iterator[tuple[str, float]]:
    try:
        queue = db.queue(stats.queue)
    except QueueNotFound:
        return
    for status, count in stats.counts.items():
        yield f"items.{status}", count
    yield "ready", queue.count_ready(_MOST_READY_COUNTED) if stats.ready is None else stats.ready
    yield "oldest_waiting_seconds", stats.oldest_waiting.total_seconds() if stats.oldest_waiting else 0
    if stats.handling_time is not None:
        yield "handling_seconds", stats.handling_time.total_seconds()
    yield from queue.sla.counts()._asdict().items()
    yield "jobs.pending", stats.pending_jobs
    yield "jobs.running", stats.running_jobs
