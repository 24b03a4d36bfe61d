"""Alerts, and acknowledging them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from ...model.filters import END_OF_IDS
from .overview import ROWS_PER_PAGE
from .view import ViewDep

AlertId = Annotated[int | None, Query(ge=0, lt=END_OF_IDS)]

router = APIRouter()


@router.get("/alerts")
def alerts(view: ViewDep, show: Literal["open", "all"] = "open", queue: str = "", before: AlertId = None) -> Response:
    found = view.access.alerts(
        queue=queue or None, acknowledged=False if show == "open" else None, before_id=before, limit=ROWS_PER_PAGE + 1
    )
    return view.render(
        "alerts.html", rows=found[:ROWS_PER_PAGE], more=len(found) > ROWS_PER_PAGE, show=show, only=queue, before=before
    )


@router.post("/alerts")
def acknowledge(view: ViewDep, queue: str = "", alert: AlertId = None, older_than: AlertId = None) -> Response:
    """One alert, or all up to the newest that the person has seen."""
    if alert is None:
        done = view.access.acknowledge_all(queue=queue or None, before_id=older_than)
    else:
        done = view.access.acknowledge([alert])
    notice = view.say("{n} alert was acknowledged.|{n} alerts were acknowledged.", n=done)
    return view.redirect(view.here(alert=None, older_than=None), notice)
