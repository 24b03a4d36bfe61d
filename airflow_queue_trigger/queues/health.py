"""What is wrong with a queue database and its triggers, and how to mend it. Nothing here changes anything."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import TYPE_CHECKING

import psycopg

from ..model.decisions import Reason, Verdict
from ..model.durations import format_duration
from ..model.errors import NotFound
from ..store.errors import translate

if TYPE_CHECKING:
    from .database import Database

OLD_SNAPSHOT = timedelta(minutes=10)
_OLD_SNAPSHOT_TRANSACTIONS = 500_000
_SLOW_START = timedelta(minutes=5)
_POLL_SECONDS = 0.25


class Level(StrEnum):
    OK = "ok"
    NOT_CHECKED = "not checked"
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    level: Level
    subject: str
    message: str
    remedy: str | None = None


_RISKS = {
    "fsync": "a power cut can lose items or corrupt the database",
    "full_page_writes": "a power cut can corrupt the database, unless its file system never tears a page",
    "synchronous_commit": "a crash can lose the last items added, and run the last ones finished again",
    "autovacuum": "the tables grow and slow down",
}
_HELD_BACK = {
    Reason.SWITCHED_OFF: (Level.WARNING, "Switch it on with `airflow-queues trigger on`."),
    Reason.QUEUE_PAUSED: (Level.WARNING, "Resume it with `airflow-queues resume`."),
    Reason.DAG_PAUSED: (Level.PROBLEM, "Unpause the DAG."),
    Reason.DAG_MISSING: (Level.PROBLEM, "Restore the DAG, mend its import error, or point the trigger at another."),
    Reason.BACKING_OFF: (Level.WARNING, "Read the last run's log. `airflow-queues trigger on` ends the back-off."),
    Reason.OUTAGE: (Level.PROBLEM, "Mend what the items fail on; `airflow-queues review failures` shows the reasons."),
}


def examine_server(db: "Database") -> Iterator[Finding]:
    """Needs no schema."""
    with db.store.transaction(check_schema=False) as link:
        pooled = link.pooled
        server = link.all("health/server")[0]
        holders = link.all("health/old_snapshots", age=OLD_SNAPSHOT, transactions=_OLD_SNAPSHOT_TRANSACTIONS)
    where = f"Postgres {server['version'].split()[0]}, database {server['database']!r}, role {server['role']!r}"
    if server["read_only"]:
        yield Finding(
            Level.PROBLEM, "connection", f"{where} is read-only.", "Connect to the primary, with write access."
        )
    else:
        yield Finding(Level.OK, "connection", f"{where}.")
    for name, risk in _RISKS.items():
        if not server[name]:
            remedy = f"Turn {name} on in postgresql.conf, or wherever the role or database sets it."
            yield Finding(Level.WARNING, "durability", f"{name} is off, so {risk}.", remedy)
    if all(server[name] for name in _RISKS):
        yield Finding(Level.OK, "durability", "Commits survive a crash.")
    yield _listening(db, pooled)
    for holder in holders:
        message = f"An old snapshot, held by {holder['holder']}, keeps dead rows in the queues and slows taking."
        yield Finding(Level.WARNING, "snapshots", message, f"Let it finish, or if nobody needs it: {holder['release']}")
    if not holders:
        yield Finding(Level.OK, "snapshots", "Nothing holds an old one.")


def _listening(db: "Database", pooled: bool) -> Finding:
    remedy = "Give the Airflow connection the extras listen_host and listen_port, pointing straight at Postgres."
    try:
        link = db.store.listening_link()
    except psycopg.Error as error:
        return Finding(Level.WARNING, "wake-ups", f"They are polled for. {translate(error)}", remedy)
    if link is None:
        return Finding(Level.WARNING, "wake-ups", "A pooler is in between, so new items are polled for.", remedy)
    link.conn.close()
    return Finding(Level.OK, "wake-ups", f"New items are announced at once{', round the pooler' if pooled else ''}.")


def examine_triggers(db: "Database", wait: timedelta, dag_faults: Mapping[str, Finding]) -> Iterator[Finding]:
    """`dag_faults` is what Airflow has against DAGs, by their id. A job that is due is given `wait` to start."""
    verdicts = _verdicts(db, [trigger.queue for trigger in db.triggers.list()])
    ignored = _ignored(db, [queue for queue, verdict in verdicts.items() if verdict.start], wait)
    unstarted = {row["queue"]: row["jobs"] for row in db.store.all("health/unstarted_jobs", age=_SLOW_START)}
    for queue, verdict in verdicts.items():
        subject, trigger = f"trigger of {queue!r}", verdict.situation.trigger
        found = list(_own_faults(subject, verdict, dag_faults.get(trigger.dag_id)))
        if queue in ignored:
            message = f"The backlog is stuck. {verdict.sentence} No dispatcher acted within {format_duration(wait)}."
            remedy = "Check that the DAG queues_dispatcher is unpaused and running, and that a triggerer runs."
            found.append(Finding(Level.PROBLEM, subject, message, remedy))
        if queue in unstarted:
            message = f"{unstarted[queue]:,} of its jobs have waited over {format_duration(_SLOW_START)} to start."
            remedy = "Check the scheduler, the DAG's max_active_runs, its pool and the free worker slots."
            found.append(Finding(Level.WARNING, subject, message, remedy))
        yield from found or [Finding(Level.OK, subject, f"It starts {trigger.dag_id!r}. {verdict.sentence}")]


def _verdicts(db: "Database", queues: list[str]) -> dict[str, Verdict]:
    verdicts = {}
    for queue in queues:
        try:
            verdicts[queue] = db.triggers.explain(queue)
        except NotFound:
            # It was removed a moment ago.
            continue
    return verdicts


def _ignored(db: "Database", queues: list[str], wait: timedelta) -> set[str]:
    """Those that ask to be evaluated, and still have not been after `wait`."""
    give_up_at = time.monotonic() + wait.total_seconds()
    waiting = {str(queue.id): queue.name for queue in db.queues() if queue.name in queues}
    before = {name: db.triggers.decisions(name, 1) for name in waiting.values()}
    while waiting:
        due = db.store.all("triggers/look")[0]["due"]
        waiting = {queue_id: name for queue_id, name in waiting.items() if queue_id in due}
        if not waiting or time.monotonic() >= give_up_at:
            break
        time.sleep(_POLL_SECONDS)
    # A busy queue is due again as soon as it has been evaluated.
    return {name for name in waiting.values() if db.triggers.decisions(name, 1) == before[name]}


def _own_faults(subject: str, verdict: Verdict, dag_fault: Finding | None) -> Iterator[Finding]:
    trigger = verdict.situation.trigger
    if dag_fault:
        yield Finding(dag_fault.level, subject, dag_fault.message, dag_fault.remedy)
    elif trigger.lapsed:
        yield Finding(
            Level.WARNING,
            subject,
            f"The DAG {trigger.dag_id!r} has stopped confirming it, so changes in its code do not arrive.",
            "Check that the DAG is unpaused and that a triggerer runs. If the DAG is gone: `airflow-queues trigger delete`.",
        )
    for rival in trigger.rivals:
        message = f"It starts {trigger.dag_id!r}, so the one that the DAG {rival!r} declares was refused."
        yield Finding(Level.PROBLEM, subject, message, "A queue has one trigger: pause or change one of the two DAGs.")
    if verdict.reason in _HELD_BACK and not (dag_fault and verdict.reason in (Reason.DAG_PAUSED, Reason.DAG_MISSING)):
        level, remedy = _HELD_BACK[verdict.reason]
        yield Finding(level, subject, verdict.sentence, remedy)
