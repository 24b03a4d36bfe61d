"""Every use of an Airflow interface that is not public. tests/airflow/test_internals.py holds Airflow to them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from airflow.sdk.exceptions import AirflowRuntimeError
from airflow.sdk.execution_time import task_runner
from airflow.sdk.execution_time.comms import TriggerDagRun

from ..model.items import JsonObject
from ..model.jobs import JobState
from ..queues.dispatch import DagFacts, RunRefused, SchedulerUnavailable

_LIVE = ["queued", "running"]
_ENDINGS = {"success": JobState.SUCCEEDED, "failed": JobState.FAILED}
_NOT_STARTED = (None, "scheduled", "queued", "removed", "skipped")


class _Refused(RunRefused):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except AirflowRuntimeError as error:
        detail: dict[str, Any] = error.error.detail or {}
        status = detail.get("status_code")
        if status == 404:
            raise _Refused(
                "there is no such DAG, or its file is gone. Restore it, or change the trigger.", 404
            ) from None
        if status in (400, 422):
            raise _Refused(f"Airflow answered {detail.get('detail')}.", status) from None
        raise SchedulerUnavailable(f"Airflow's API server did not answer: {detail.get('message', error)}") from None


class TaskScheduler:
    """Airflow, as a running task can reach it."""

    _ti = task_runner.RuntimeTaskInstance

    def dag(self, dag_id: str) -> DagFacts | None:
        try:
            with _asking():
                found = self._ti.get_dag(dag_id)
        except _Refused:
            return None
        return DagFacts(found.is_paused, found.tags)

    def is_stale(self, dag_id: str, existing_run_id: str) -> bool:
        """Nothing tells a task so, but asking for a run that exists is "already exists" for a sound DAG, and 404 otherwise."""
        try:
            self.create_run(dag_id, existing_run_id, {})
        except _Refused as refusal:
            return refusal.status == 404
        return False

    def create_run(self, dag_id: str, run_id: str, conf: JsonObject) -> None:
        # With no logical date, two runs in one moment do not collide.
        with _asking():
            task_runner.SUPERVISOR_COMMS.send(TriggerDagRun(dag_id=dag_id, run_id=run_id, conf=conf, logical_date=None))

    def endings(self, dag_id: str, run_ids: Sequence[str]) -> dict[str, JobState]:
        if len(run_ids) == 1:
            ending = self._ending(dag_id, run_ids[0])
            return {run_ids[0]: ending} if ending else {}
        # One count shows that nothing has ended. Otherwise halve the list. An empty list would count every run.
        with _asking():
            if not run_ids or self._ti.get_dr_count(dag_id, run_ids=list(run_ids), states=_LIVE) == len(run_ids):
                return {}
        half = len(run_ids) // 2
        return self.endings(dag_id, run_ids[:half]) | self.endings(dag_id, run_ids[half:])

    def _ending(self, dag_id: str, run_id: str) -> JobState | None:
        # Counted, because a run id that a person chose may not survive in the path of a URL.
        with _asking():
            if self._ti.get_dr_count(dag_id, run_ids=[run_id], states=_LIVE):
                return None
            for state, ending in _ENDINGS.items():
                if self._ti.get_dr_count(dag_id, run_ids=[run_id], states=[state]):
                    return ending
            # It may have been cleared between those questions.
            return None if self._ti.get_dr_count(dag_id, run_ids=[run_id]) else JobState.VANISHED

    def started(self, dag_id: str, run_ids: Sequence[str]) -> Collection[str]:
        """A run is "running" before any of its tasks is."""
        with _asking():
            states = self._ti.get_task_states(dag_id, run_ids=list(run_ids))
        return [
            run_id for run_id, tasks in states.items() if any(state not in _NOT_STARTED for state in tasks.values())
        ]
