"""Reading a trigger, and the counts that it decides by."""

from dataclasses import replace
from typing import NamedTuple

from psycopg.sql import SQL

from ..model.decisions import Reason, Situation
from ..model.scaling import Load, Strategy
from ..model.triggers import TRIGGER_SETTINGS, Trigger, TriggerSettings
from ..store.session import Row, Session
from ..store.sql import query
from ..store.store import Store

RIVAL = "rival:"
# The rule may need less, but people read these counts too.
_COUNT_AT_LEAST = 1000


class Reading(NamedTuple):
    situation: Situation
    counts: Row


def trigger_from(row: Row) -> Trigger:
    settings = {name: row[name] for name in TRIGGER_SETTINGS}
    settings["strategy"] = Strategy(row["strategy"])
    expired = row["enabled"] and row["disable_at"] is not None and row["disable_at"] <= row["now"]
    return Trigger(
        queue=row["queue"],
        dag_id=row["dag_id"],
        settings=TriggerSettings(**settings),
        zone=row["zone"],
        enabled=row["enabled"] and not expired,
        disabled_because="its disable_at time came" if expired else row["disabled_because"],
        in_code=row["declaration"] is not None,
        lapsed=bool(row["lapsed"]),
        rivals=tuple(episode.removeprefix(RIVAL) for episode in row["episodes"] if episode.startswith(RIVAL)),
    )


def read(reader: Session | Store, row: Row) -> Reading:
    """`row` is from "triggers/read"."""
    trigger = trigger_from(row)
    settings = trigger.settings
    counts = reader.all("triggers/load", queue=row["queue_id"], dag_id=trigger.dag_id, limit=_limit(trigger))[0]
    situation = _situation(trigger, row, counts)
    if 0 < counts["ready"] < _waiting_below(trigger):
        since = reader.value("triggers/waiting_since", queue=row["queue_id"], limit=settings.min_items)
        situation = replace(situation, waiting_since=since)
    return Reading(situation, counts)


def read_many(store: Store, rows: list[Row]) -> list[Situation]:
    """Like `read`, in one query."""
    triggers = [trigger_from(row) for row in rows]
    columns = {"queue": "asked.queue", "dag_id": "asked.dag_id", "limit": "asked.cap"}
    parts = {name: SQL(query(f"triggers/{name}") % columns) for name in ("load", "waiting_since")}
    loads = store.all(
        SQL(query("triggers/loads")).format(**parts),
        queues=[row["queue_id"] for row in rows],
        dag_ids=[trigger.dag_id for trigger in triggers],
        limits=[_limit(trigger) for trigger in triggers],
        waiting_below=[_waiting_below(trigger) for trigger in triggers],
    )
    return [
        replace(_situation(trigger, row, counts), waiting_since=counts["waiting_since"])
        for trigger, row, counts in zip(triggers, rows, loads, strict=True)
    ]


def _limit(trigger: Trigger) -> int:
    return min(max(trigger.settings.rule.saturation, _COUNT_AT_LEAST), 2**31 - 1)


def _waiting_below(trigger: Trigger) -> int:
    """With fewer ready items than this, it matters how long they have waited."""
    return 0 if trigger.settings.max_wait is None else trigger.settings.min_items


def _situation(trigger: Trigger, row: Row, counts: Row) -> Situation:
    return Situation(
        trigger=trigger,
        now=row["now"],
        load=Load(
            **{name: counts[name] for name in ("ready", "pending", "running", "busy", "finishing")},
            added_since_start=counts["added"] - row["added_at_start"],
            ready_at_start=row["ready_at_start"],
        ),
        ready_capped=counts["ready"] == _limit(trigger),
        queue_paused=row["queue_paused"],
        working_from=row["working_from"],
        dag_problem=row["dag_problem"] and Reason(row["dag_problem"]),
        backoff_until=row["backoff_until"],
        outage=row["failed_items"] >= trigger.settings.outage_after,
        next_due=counts["next_due"],
    )
