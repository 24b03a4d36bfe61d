"""What follows when a job ends: the batch that its run held, back-off, and the next evaluation."""

from datetime import timedelta

from ...model.decisions import backoff
from ...model.jobs import JobState
from ...store.session import Row, Session
from ...store.store import Store
from .. import trigger_state

# Only a failed run is known not to have done the work. Nothing is called successful on a guess.
_FATE_OF_BATCH = {
    JobState.FAILED: ("application", "The DAG run that held it failed."),
    JobState.SUCCEEDED: ("abandoned", "The DAG run that held it ended without settling its batch."),
    JobState.VANISHED: ("abandoned", "The DAG run that held it was deleted."),
    JobState.EXPIRED: ("abandoned", "The DAG of the run that held it is gone."),
}


def end_job(store: Store, job: Row, state: JobState, longest_backoff: timedelta, error: str | None = None) -> None:
    """`error` is Airflow's reason for being unable to run the job's DAG."""
    queue_id = job["queue_id"]
    with store.transaction() as session:
        # The trigger is locked first, as it is everywhere else.
        trigger_state.lock(session, queue_id)
        ended = session.one("jobs/end", id=job["id"], entries=job.get("entries", 0), state=state, error=error)
        if ended is None:
            return
        if state in _FATE_OF_BATCH:
            outcome, reason = _FATE_OF_BATCH[state]
            session.execute("jobs/settle_held", id=job["id"], outcome=outcome, reason=reason)
        row = session.one("triggers/read", queue=queue_id)
        if row is None or row["dag_id"] != ended["dag_id"]:
            return
        outage = row["failed_items"] >= row["outage_after"]
        if error is not None:
            session.execute("jobs/cancel_unlaunched", queue=queue_id, keep=0)
            trigger_state.change(session, queue_id, dag_problem="dag_missing")
            trigger_state.alert_missing_dag(session, row, error)
            _back_off(session, row, longest_backoff, None)
        else:
            _judge(session, row, state, outage, ended["anything_taken"], longest_backoff)
        if row["reevaluate_on_completion"] or outage or state not in (JobState.SUCCEEDED, JobState.FAILED):
            session.execute("wake/trigger", queue=queue_id, cause="job_ended")
        else:
            trigger_state.change(session, queue_id, listening=True)


def _judge(session: Session, row: Row, state: JobState, outage: bool, anything_taken: bool, longest: timedelta) -> None:
    queue_id = row["queue_id"]
    if state == JobState.FAILED:
        failed_jobs = row["failed_jobs"] + 1
        trigger_state.change(session, queue_id, failed_jobs=failed_jobs)
        _back_off(session, row, longest, None if outage else "a job failed. See its run's log")
        if row["enabled"] and failed_jobs >= (row["disable_after_failures"] or float("inf")):
            trigger_state.switch_off_with_alert(session, queue_id, f"{failed_jobs} jobs in a row failed", "error")
    elif outage:
        _back_off(session, row, longest, None)
    elif state == JobState.SUCCEEDED:
        trigger_state.change(session, queue_id, failed_jobs=0)
        could_take = not row["queue_paused"] and row["working_from"] == row["now"]
        if anything_taken:
            trigger_state.change(session, queue_id, backoffs=0)
            trigger_state.end_episode(session, row, "backing_off")
        elif could_take and session.value("queues/count_ready", queue=queue_id, limit=1):
            _back_off(
                session,
                row,
                longest,
                "a job ended without taking any of the ready items. Check that its DAG takes them",
            )


def _back_off(session: Session, row: Row, longest: timedelta, alert_because: str | None) -> None:
    # Jobs that fail together are one failure.
    if row["backoff_until"] is None or row["backoff_until"] <= row["now"]:
        # Jobs that get items done before they die, of a timeout or of one bad item, are not broken: start over.
        successes = session.value("triggers/successes", queue=row["queue_id"])
        earlier = 0 if successes > row["successes_at_backoff"] else row["backoffs"]
        until = row["now"] + backoff(earlier, longest)
        trigger_state.change(
            session, row["queue_id"], backoffs=earlier + 1, backoff_until=until, successes_at_backoff=successes
        )
    if alert_because:
        message = f"The trigger is backing off, because {alert_because}."
        trigger_state.alert_once(session, row["queue_id"], "backing_off", "warning", message)
