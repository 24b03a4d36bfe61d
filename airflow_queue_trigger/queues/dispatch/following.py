"""Following live jobs by polling their runs. No hook of Airflow's fires for every way that a run can end."""

import time
from collections.abc import Iterator
from datetime import timedelta
from itertools import groupby

from ...model.jobs import JobState
from ...store.session import Row
from ...store.store import Store
from .endings import end_job
from .scheduler import Scheduler

# Run ids travel in a URL.
_RUNS_PER_CALL = 50
# Asking about a run that has only just been created would slow its start.
_YOUNGEST = 1.5
_QUIET = 20.0
# A file can be missing for a while during a deployment, and the run may hold a batch.
_STALE_GRACE_AFTER_TAKING = 300.0


class Follower:
    def __init__(self, store: Store, scheduler: Scheduler, longest_backoff: timedelta) -> None:
        self._store = store
        self._scheduler = scheduler
        self._longest_backoff = longest_backoff
        self._staleness_due: dict[str, float] = {}
        self._stale_since: dict[str, float] = {}
        self.any_finishing = False

    def round(self, youngest: float = _YOUNGEST) -> Iterator[None]:
        """Yields after each few calls to Airflow, so that starting jobs never waits for a whole round."""
        jobs = self._store.all("jobs/live")
        self.any_finishing = any(job["finishing"] for job in jobs)
        live_dags = {job["dag_id"] for job in jobs}
        self._stale_since = {dag_id: since for dag_id, since in self._stale_since.items() if dag_id in live_dags}
        asked = (job for job in jobs if job["finishing"] or job["age"] > youngest)
        for dag_id, group in groupby(asked, key=lambda job: job["dag_id"]):
            of_dag, alive = list(group), []
            for start in range(0, len(of_dag), _RUNS_PER_CALL):
                alive += self._follow(dag_id, of_dag[start : start + _RUNS_PER_CALL])
                yield
            self._expire_if_stale(dag_id, alive)

    def _follow(self, dag_id: str, jobs: list[Row]) -> list[Row]:
        endings = self._scheduler.endings(dag_id, sorted({job["run_id"] for job in jobs}))
        for job in jobs:
            if job["run_id"] in endings:
                end_job(self._store, job, endings[job["run_id"]], self._longest_backoff)
        alive = [job for job in jobs if job["run_id"] not in endings]
        queued = {job["run_id"]: job["id"] for job in alive if job["state"] == JobState.QUEUED}
        if queued and (started := self._scheduler.started(dag_id, list(queued))):
            self._store.execute("jobs/started", ids=[queued[run_id] for run_id in started])
        return alive

    def _expire_if_stale(self, dag_id: str, jobs: list[Row]) -> None:
        now = time.monotonic()
        # Asking leaves an error in the API server's log, so it is kept for DAGs whose jobs have all gone quiet.
        quiet_for = min((job["quiet_for"] for job in jobs), default=0)
        if quiet_for < _QUIET:
            self._staleness_due.pop(dag_id, None)
            return
        if now < self._staleness_due.get(dag_id, 0):
            return
        self._staleness_due[dag_id] = now + min(quiet_for / 2, _STALE_GRACE_AFTER_TAKING)
        # The oldest run's existence was checked too long ago if there are many, so ask with the one checked last.
        if not self._scheduler.is_stale(dag_id, jobs[-1]["run_id"]):
            self._stale_since.pop(dag_id, None)
            return
        stale_for = now - self._stale_since.setdefault(dag_id, now)
        for job in jobs:
            if job["took_at"] is None or stale_for > _STALE_GRACE_AFTER_TAKING:
                problem = "its file is gone or has an import error. Restore it, or change the trigger."
                end_job(self._store, job, JobState.EXPIRED, self._longest_backoff, problem)
