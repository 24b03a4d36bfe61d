"""One queue: its charts, its SLA and its items."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from ...model.dates import describe_datetime
from ...model.filters import FILTER_NAMES, ItemFilter
from ...model.items import FailureKind, Priority, ReviewStatus, Status
from ...model.pages import Count
from ...provider.config import sla_horizon
from ...queues.queue import Queue
from ..download import csv_download
from ..rights import Right
from .actions import allowed_actions, filter_in
from .forms import Form
from .view import View, ViewDep

_PERIODS = {"1h": timedelta(hours=1), "24h": timedelta(days=1), "7d": timedelta(days=7), "30d": timedelta(days=30)}
_PREDICTION_LASTS = timedelta(seconds=30)

QueueName = Annotated[str, Query(alias="queue")]

router = APIRouter()


@router.get("/queue")
def queue_page(
    view: ViewDep,
    name: QueueName,
    period: Literal["1h", "24h", "7d", "30d"] = "24h",
    order: Literal["newest", "oldest"] = "newest",
    after: int | None = None,
    before: int | None = None,
) -> Response:
    access, now = view.access, datetime.now(UTC)
    queue = access.queue(name)
    filters = Form({field: ",".join(view.query.get(field, ())) for field in FILTER_NAMES})
    where, page, count = ItemFilter(), None, None
    with filters.checking():
        where = filter_in(view, queue)
        if access.can(Right.VIEW_ITEMS, queue):
            page = queue.search.page(where, after=after, before=before, newest_first=order == "newest")
            # Counting would repeat the whole of a search that found less than a page.
            is_all = not (after or before or page.next)
            count = Count(len(page.items)) if is_all else queue.search.count(where)
    prediction = queue.sla.latest()
    return view.render(
        "queue.html",
        filters,
        queue=queue,
        stats=access.db.stats.overview([queue.name])[0],
        points=access.db.stats.series(queue, now - _PERIODS[period]),
        period=period,
        prediction=prediction,
        predict=now - prediction.predicted_at > _PREDICTION_LASTS if prediction else queue.settings.sla is not None,
        verdict=access.db.triggers.explain(queue.name) if _has_trigger(view, queue) else None,
        where=where,
        page=page,
        count=count,
        order=order,
        now=now,
        actions=allowed_actions(view, queue, where.status or Status),
        choices={"status": Status, "priority": Priority, "failure_kind": FailureKind, "review_status": ReviewStatus},
    )


def _has_trigger(view: View, queue: Queue) -> bool:
    return view.access.can(Right.VIEW_TRIGGERS, queue) and view.access.db.triggers.find(queue.name) is not None


@router.get("/queue/prediction")
def prediction(view: ViewDep, name: QueueName) -> Response:
    """Fetched after the page, which so never waits for a long backlog to be worked through."""
    queue = view.access.queue(name)
    return view.render("prediction.html", queue=queue, prediction=queue.sla.predict(sla_horizon()), predict=False)


@router.get("/queue/export")
def export(view: ViewDep, name: QueueName) -> Response:
    queue = view.access.queue(name, Right.VIEW_ITEMS)
    return csv_download(queue, filter_in(view, queue))


@router.get("/time")
def echo_time(view: ViewDep, field: str, zone: str) -> Response:
    """Says how a typed time will be read."""
    form, readings = Form({field: view.request.query_params.get(field, "")}), []
    with form.checking():
        if moment := form.moment(field, zone):
            readings = [describe_datetime(moment, name) for name in dict.fromkeys((zone, view.locale.zone.key))]
    return view.render("echo.html", readings=readings, problem=form.problem)
