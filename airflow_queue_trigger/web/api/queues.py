"""Queues: their settings, statistics and SLA."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import Query

from ...model.calendars import Calendar
from ...model.errors import InvalidInput
from ...model.items import Status
from ...model.settings import QueueSettings
from ...model.stats import Point, QueueStats
from ...queues.queue import Queue
from ...queues.sla import DEFAULT_HORIZON, Prediction
from ..access import AccessDep
from ..rights import Right
from .routing import QUEUE, new_router
from .shapes import Duration, Limit, Moment, Offset, Reply, body_of, reply_of

router = new_router("Queues")


class QueueChanges(body_of(QueueSettings, sla_calendar=str)):  # type: ignore[misc]
    """A setting that is left out stays as it is, and null restores its default."""


class NewQueue(QueueChanges):
    """Settings that are left out take their defaults."""

    name: str


class QueueReply(reply_of(QueueSettings, sla_calendar=str | None)):  # type: ignore[misc]
    id: int
    name: str
    created_at: datetime


class QueueCollection(Reply):
    queues: list[QueueReply]
    total_entries: int


class QueueFigures(reply_of(QueueStats)):  # type: ignore[misc]
    """`ready` and `postponed` are null when both are too many to count quickly."""


class SeriesPoint(reply_of(Point)):  # type: ignore[misc]
    """What happened in one step of time."""


class Overview(Reply):
    queues: list[QueueFigures]
    total_entries: int


class Counts(Reply):
    counts: dict[Status, int]
    at_risk: int
    overdue: int
    next_due: datetime | None


class Series(Reply):
    points: list[SeriesPoint]


class SlaPrediction(reply_of(Prediction)):  # type: ignore[misc]
    summary: str


def _reply(queue: Queue) -> QueueReply:
    calendar = queue.settings.sla_calendar
    settings = vars(queue.settings) | {"sla_calendar": calendar.name if isinstance(calendar, Calendar) else calendar}
    return QueueReply(id=queue.id, name=queue.name, created_at=queue.created_at, **settings)


@router.get("/queues")
def list_queues(access: AccessDep, limit: Limit = 100, offset: Offset = 0) -> QueueCollection:
    queues = access.queues()
    return QueueCollection(queues=[*map(_reply, queues[offset : offset + limit])], total_entries=len(queues))


@router.post("/queues", status_code=201)
def create_queue(access: AccessDep, body: NewQueue) -> QueueReply:
    return _reply(access.create_queue(body.name, **body.given("name")))


@router.get(QUEUE)
def get_queue(access: AccessDep, queue_name: str) -> QueueReply:
    return _reply(access.queue(queue_name))


@router.patch(QUEUE)
def update_queue(access: AccessDep, queue_name: str, body: QueueChanges) -> QueueReply:
    """Changes settings. `paused` pauses and resumes the queue."""
    return _reply(access.update_queue(queue_name, **body.given()))


@router.delete(QUEUE, status_code=204)
def delete_queue(access: AccessDep, queue_name: str, force: bool = False) -> None:
    """Deletes the queue with its items, history and trigger. Unfinished items need `force`."""
    access.queue(queue_name, Right.DELETE_QUEUES).drop(force=force)


@router.get("/stats")
def get_overview(access: AccessDep, limit: Limit = 100, offset: Offset = 0) -> Overview:
    """Counts, ages, handling time, jobs and the last 24 hours, for each queue."""
    names = [queue.name for queue in access.queues()]
    return Overview.model_validate(
        {"queues": access.db.stats.overview(names[offset : offset + limit]), "total_entries": len(names)}
    )


@router.get(QUEUE + "/counts")
def get_counts(access: AccessDep, queue_name: str) -> Counts:
    queue = access.queue(queue_name)
    return Counts(counts=queue.counts(), next_due=queue.next_due(), **queue.sla.counts()._asdict())


@router.get(QUEUE + "/series")
def get_series(
    access: AccessDep,
    queue_name: str,
    start: Moment | None = None,
    end: Moment | None = None,
    step: Duration | None = None,
) -> Series:
    """Outcomes and backlog over time: by default, the last 24 hours."""
    try:
        start = start or (end or datetime.now(UTC)) - timedelta(days=1)
    except OverflowError:
        raise InvalidInput("That time is too long ago. Give a later one.", "end") from None
    return Series.model_validate({"points": access.db.stats.series(access.queue(queue_name), start, end, step)})


@router.get(QUEUE + "/sla")
def predict_sla(
    access: AccessDep,
    queue_name: str,
    horizon: Duration | None = None,
    workers: Annotated[int | None, Query(description="Predict for this many, rather than the present number")] = None,
) -> SlaPrediction:
    prediction = access.queue(queue_name).sla.predict(DEFAULT_HORIZON if horizon is None else horizon, workers)
    reply: SlaPrediction = SlaPrediction.model_validate(prediction)
    return reply
