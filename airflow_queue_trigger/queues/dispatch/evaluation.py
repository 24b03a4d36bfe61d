"""One evaluation of one trigger: the decision and its job rows, in one transaction."""

from dataclasses import asdict, replace
from typing import NamedTuple

from psycopg.types.json import Jsonb

from ...model.checks import name_key
from ...model.decisions import HELD_BACK, Reason, Verdict, decide
from ...model.triggers import dag_tag
from ...store.session import Row, Session
from ...store.store import Store
from .. import situation, trigger_state
from .scheduler import DagFacts


class DagCheck(NamedTuple):
    """What Airflow has just said of a DAG. `facts` is None if it has no such DAG."""

    dag_id: str
    facts: DagFacts | None


class Evaluated(NamedTuple):
    """`ask_about` is a DAG that must be checked first, in which case nothing was decided."""

    started: int = 0
    ask_about: str | None = None


def evaluate(store: Store, queue_id: int, cause: str, check: DagCheck | None = None) -> Evaluated:
    """Airflow is asked between two calls, so that its slowness never holds the trigger's lock."""
    with store.transaction() as session:
        row = trigger_state.lock(session, queue_id)
        if row is None:
            return Evaluated()
        session.execute("triggers/promote", queue=queue_id)
        now, counts = situation.read(session, row)
        if decide(replace(now, dag_problem=None)).start:
            if check is None or check.dag_id != row["dag_id"]:
                return Evaluated(ask_about=row["dag_id"])
            if _no_longer_declared(row, check.facts):
                _withdraw(session, row)
                return Evaluated()
            now = replace(now, dag_problem=_dag_problem(check.facts))
        verdict = decide(now)
        _record(session, row, counts, cause, verdict)
        _raise_alerts(session, row, verdict)
        return Evaluated(verdict.start)


def _dag_problem(facts: DagFacts | None) -> Reason | None:
    if facts is None:
        return Reason.DAG_MISSING
    return Reason.DAG_PAUSED if facts.paused else None


def _no_longer_declared(row: Row, facts: DagFacts | None) -> bool:
    """A lapse alone proves nothing: the triggerer may be down."""
    return bool(row["lapsed"] and facts and name_key(dag_tag(row["queue"])) not in map(name_key, facts.tags))


def _withdraw(session: Session, row: Row) -> None:
    trigger_state.remove(session, row["queue_id"])
    message = f"The trigger was removed, because the DAG {row['dag_id']!r} no longer declares it. Items are waiting."
    session.execute("triggers/alert", queue=row["queue_id"], kind="switched_off", severity="warning", message=message)


def _record(session: Session, row: Row, counts: Row, cause: str, verdict: Verdict) -> None:
    queue_id, load = row["queue_id"], verdict.situation.load
    held_back = verdict.reason in HELD_BACK
    decision = session.value(
        "triggers/record_decision",
        queue=queue_id,
        cause=cause,
        reason=verdict.reason,
        started=verdict.start,
        load=Jsonb(asdict(load)),
    )
    if verdict.start:
        session.execute(
            "jobs/decide",
            queue=queue_id,
            dag_id=row["dag_id"],
            decision=decision,
            reason=verdict.reason,
            probe=verdict.reason == Reason.PROBE,
            count=verdict.start,
        )
    elif counts["unlaunched"]:
        is_probe = verdict.reason == Reason.OUTAGE and verdict.changes_at is None and load.pending + load.running == 1
        session.execute("jobs/cancel_unlaunched", queue=queue_id, keep=0 if held_back and not is_probe else load.ready)
    session.execute(
        "triggers/evaluated",
        queue=queue_id,
        wake_at=verdict.wake_at,
        listening=not (held_back or verdict.at_maximum),
        dag_problem=verdict.situation.dag_problem,
        started=verdict.start > 0,
        **{name: counts[name] for name in ("arrivals", "added", "ready")},
    )


def _raise_alerts(session: Session, row: Row, verdict: Verdict) -> None:
    trigger = verdict.situation.trigger
    if row["enabled"] and not trigger.enabled:
        trigger_state.switch_off_with_alert(session, row["queue_id"], str(trigger.disabled_because), "info")
    if verdict.reason == Reason.DAG_MISSING:
        trigger_state.alert_missing_dag(session, row, "there is no such DAG. Restore it, or change the trigger.")
    if not verdict.at_maximum:
        trigger_state.end_episode(session, row, "at_maximum")
    # Where the maximum is one, every job reaches it, so only a backlog that keeps growing is news.
    elif "at_maximum" not in row["episodes"] and (
        trigger.settings.max_jobs > 1 or (verdict.reason == Reason.AT_MAXIMUM and verdict.situation.load.busy)
    ):
        message = f"The trigger has reached its maximum of {trigger.settings.max_jobs:,} jobs at once."
        trigger_state.alert_once(session, row["queue_id"], "at_maximum", "info", message)
