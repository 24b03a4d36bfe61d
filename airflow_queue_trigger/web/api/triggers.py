"""Triggers, what they would decide now, and what they have decided."""

from datetime import datetime

from pydantic import StrictBool

from ...model.calendars import Calendar
from ...model.decisions import Decision, Reason
from ...model.jobs import Job
from ...model.scaling import Load
from ...model.triggers import Trigger, TriggerSettings
from ..access import AccessDep
from ..rights import Right
from .routing import QUEUE, new_router
from .shapes import Body, Limit, Offset, Reply, body_of, reply_of

router = new_router("Triggers")

TRIGGER = QUEUE + "/trigger"


class TriggerChanges(body_of(TriggerSettings, calendar=str, disable_at=str)):  # type: ignore[misc]
    """A setting that is left out stays as it is, and null restores its default."""

    dag_id: str | None = None


class Switch(Body):
    enabled: StrictBool


class TriggerReply(reply_of(TriggerSettings, calendar=str | None, disable_at=datetime | None)):  # type: ignore[misc]
    """`zone` is the time zone in effect. One that is `in_code` can only be switched off and on."""

    queue: str
    dag_id: str
    zone: str
    enabled: bool
    disabled_because: str | None
    in_code: bool
    lapsed: bool
    rivals: list[str]


class TriggerCollection(Reply):
    triggers: list[TriggerReply]
    total_entries: int


class Explanation(Reply):
    """The `backlog` calls for `level` jobs; `covering` will work on it, and `counted` count against the maximum."""

    start: int
    reason: Reason
    sentence: str
    changes_at: datetime | None
    load: Load
    ready_capped: bool
    backlog: int
    level: int
    covering: int
    counted: int
    falling_behind: bool


class Decisions(Reply):
    decisions: list[Decision]


class Jobs(Reply):
    jobs: list[Job]


def _reply(trigger: Trigger) -> TriggerReply:
    calendar = trigger.settings.calendar
    named = {"calendar": calendar.name if isinstance(calendar, Calendar) else calendar}
    return TriggerReply(**vars(trigger) | vars(trigger.settings) | named)


@router.get("/triggers")
def list_triggers(access: AccessDep, limit: Limit = 100, offset: Offset = 0) -> TriggerCollection:
    visible = {queue.name for queue in access.queues(Right.VIEW_TRIGGERS)}
    triggers = [trigger for trigger in access.db.triggers.list() if trigger.queue in visible]
    return TriggerCollection(triggers=[*map(_reply, triggers[offset : offset + limit])], total_entries=len(triggers))


@router.post(TRIGGER, status_code=201)
def create_trigger(access: AccessDep, queue_name: str, body: TriggerChanges) -> TriggerReply:
    """Without `dag_id`, it starts the DAG that the queue already has."""
    return _reply(access.create_trigger(queue_name, **body.given()))


@router.get(TRIGGER)
def get_trigger(access: AccessDep, queue_name: str) -> TriggerReply:
    return _reply(access.db.triggers.get(access.queue(queue_name, Right.VIEW_TRIGGERS).name))


@router.patch(TRIGGER)
def update_trigger(access: AccessDep, queue_name: str, body: TriggerChanges) -> TriggerReply:
    return _reply(access.update_trigger(queue_name, **body.given()))


@router.post(TRIGGER + "/switch")
def switch_trigger(access: AccessDep, queue_name: str, body: Switch) -> TriggerReply:
    """Switching on also ends any back-off."""
    return _reply(access.switch_trigger(queue_name, body.enabled))


@router.delete(TRIGGER, status_code=204)
def delete_trigger(access: AccessDep, queue_name: str) -> None:
    access.db.triggers.delete(access.queue(queue_name, Right.DELETE_TRIGGERS).name)


@router.get(TRIGGER + "/explain")
def explain_trigger(access: AccessDep, queue_name: str) -> Explanation:
    """What the trigger would decide now, and why. It changes nothing."""
    verdict = access.db.triggers.explain(access.queue(queue_name, Right.VIEW_TRIGGERS).name)
    return Explanation(
        start=verdict.start,
        reason=verdict.reason,
        sentence=verdict.sentence,
        changes_at=verdict.changes_at,
        load=verdict.situation.load,
        ready_capped=verdict.situation.ready_capped,
        **verdict.arithmetic._asdict(),
    )


@router.get(TRIGGER + "/decisions")
def list_decisions(access: AccessDep, queue_name: str, limit: Limit = 20) -> Decisions:
    """Newest first."""
    return Decisions(decisions=access.db.triggers.decisions(access.queue(queue_name, Right.VIEW_TRIGGERS).name, limit))


@router.get(QUEUE + "/jobs")
def list_jobs(access: AccessDep, queue_name: str, live: bool = False, limit: Limit = 50) -> Jobs:
    """Newest first."""
    return Jobs(
        jobs=access.db.triggers.jobs(access.queue(queue_name, Right.VIEW_TRIGGERS).name, live=live, limit=limit)
    )
