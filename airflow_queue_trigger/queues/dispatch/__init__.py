"""Turning backlog into DAG runs, and following those runs to their end. Airflow is behind `Scheduler`."""

from .dispatcher import Dispatcher
from .scheduler import DagFacts, RunRefused, Scheduler, SchedulerUnavailable
from .watch import Watch

__all__ = ["DagFacts", "Dispatcher", "RunRefused", "Scheduler", "SchedulerUnavailable", "Watch"]
