"""The dispatcher: evaluates due triggers, creates a run for each job, and follows the runs.

Any number may run at once, and any may be killed at any point. A job's row is committed before its run is created, and
the run's id comes from the row, so a job becomes exactly one run.
"""

import logging
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

from ...model.jobs import JobState
from ...store.session import Row
from .endings import end_job
from .evaluation import DagCheck, evaluate
from .following import Follower
from .scheduler import RunRefused, Scheduler, SchedulerUnavailable
from .watch import POLL, Watch

if TYPE_CHECKING:
    from ..database import Database

log = logging.getLogger("airflow_queue_trigger.dispatcher")

# How long launching, and then following, may each keep the dispatcher from looking for new work.
_SLICE = 0.25
_POLL_WHILE_FINISHING = 0.3
_RETRY_LAUNCH_AFTER = 5.0


class Dispatcher:
    def __init__(
        self, db: "Database", scheduler: Scheduler, longest_backoff: timedelta = timedelta(minutes=30)
    ) -> None:
        self._db = db
        self._store = db.store
        self._scheduler = scheduler
        self._longest_backoff = longest_backoff
        self._follower = Follower(db.store, scheduler, longest_backoff)
        self._round: Iterator[None] | None = None
        self._next_round = 0.0
        self._launch_after: dict[int, float] = {}

    def recheck(self) -> None:
        """Brings every job up to date, evaluates every trigger, and creates the runs."""
        self._db.sweeper.sweep()
        self.follow_all()
        self._store.execute("triggers/wake_all")
        self.dispatch_due()

    def follow_all(self) -> None:
        for _ in self._follower.round(youngest=0):
            pass

    def dispatch_due(self) -> None:
        for queue_id, cause in self._store.all("triggers/look")[0]["due"].items():
            self._decide(int(queue_id), cause, evaluate(self._store, int(queue_id), cause).ask_about)
        while self._launch_some():
            pass

    def serve(self, linger: float, going_on: Callable[[], bool]) -> None:
        """Returns when no job has been live for `linger` seconds."""
        watch = Watch(self._db)
        idle_since = time.monotonic()
        try:
            while going_on():
                look = watch.look()
                started = sum(
                    self._decide(queue_id, cause, watch.evaluate(queue_id, cause).ask_about)
                    for queue_id, cause in look.due.items()
                )
                if look.any_live or started:
                    launching = self._launch_some()
                    self._follow_some()
                    idle_since = time.monotonic()
                    watch.wait(0 if launching or self._round else self._next_round - time.monotonic())
                elif time.monotonic() - idle_since >= linger and not look.due:
                    return
                else:
                    watch.wait()
        finally:
            watch.close()

    def _decide(self, queue_id: int, cause: str, dag_id: str | None) -> int:
        if dag_id is None:
            return 0
        return evaluate(self._store, queue_id, cause, DagCheck(dag_id, self._scheduler.dag(dag_id))).started

    def _launch_some(self) -> bool:
        """Returns whether more may be left."""
        until = time.monotonic() + _SLICE
        while time.monotonic() < until:
            jobs = [job for job in self._store.all("jobs/next_to_launch") if self._may_launch(job)]
            if not jobs:
                return False
            for job in jobs:
                self._launch(job)
        return True

    def _may_launch(self, job: Row) -> bool:
        return time.monotonic() >= self._launch_after.get(job["queue_id"], 0)

    def _launch(self, job: Row) -> None:
        if not self._store.execute("jobs/begin_launch", id=job["id"]):
            return
        conf = (job["conf"] or {}) | {"queue": job["queue"], "reason": job["reason"]}
        try:
            self._scheduler.create_run(job["dag_id"], job["run_id"], conf)
        except RunRefused as refusal:
            log.warning("%s: Airflow refused a run of %s: %s", job["queue"], job["dag_id"], refusal)
            end_job(self._store, job, JobState.CANCELLED, self._longest_backoff, str(refusal))
        except SchedulerUnavailable as error:
            # It may be this one DAG that upsets Airflow, so the other queues get their turn.
            log.warning("%s: could not create a run of %s, and will try again: %s", job["queue"], job["dag_id"], error)
            self._launch_after[job["queue_id"]] = time.monotonic() + _RETRY_LAUNCH_AFTER
        else:
            log.info("%s: started %s, run %s (%s)", job["queue"], job["dag_id"], job["run_id"], job["reason"])
            self._store.execute("jobs/launched", id=job["id"])
            self._store.execute("triggers/dag_found", queue=job["queue_id"])

    def _follow_some(self) -> None:
        if self._round is None and time.monotonic() < self._next_round:
            return
        current, self._round = self._round or self._follower.round(), None
        until = time.monotonic() + _SLICE
        for _ in current:
            if time.monotonic() > until:
                self._round = current
                return
        self._next_round = time.monotonic() + (_POLL_WHILE_FINISHING if self._follower.any_finishing else POLL)
