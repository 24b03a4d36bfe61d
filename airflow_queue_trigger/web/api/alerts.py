"""Alerts."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from ...model.errors import InvalidInput
from ...model.filters import END_OF_IDS
from ...queues.alerts import Alert, Severity
from ..access import AccessDep
from .routing import new_router
from .shapes import Body, Id, Limit, Reply

router = new_router("Alerts")


class AlertCollection(Reply):
    alerts: list[Alert]
    total_entries: int


class Acknowledgement(Body):
    ids: list[Id] | None = None
    all: Annotated[bool, Field(description="Every alert, or every one of `queue`")] = False
    queue: Annotated[str | None, Field(min_length=1)] = None


class Acknowledged(Reply):
    acknowledged: int


@router.get("/alerts")
def list_alerts(
    access: AccessDep,
    queue: str | None = None,
    kind: str | None = None,
    severity: Severity | None = None,
    acknowledged: bool | None = None,
    before_id: Annotated[int | None, Query(ge=0, lt=END_OF_IDS, description="The last id of the page before")] = None,
    limit: Limit = 50,
) -> AlertCollection:
    """Newest first."""
    where = {"queue": queue, "kind": kind, "severity": severity, "acknowledged": acknowledged}
    return AlertCollection(
        alerts=access.alerts(limit=limit, before_id=before_id, **where), total_entries=access.count_alerts(**where)
    )


@router.post("/alerts/acknowledge")
def acknowledge_alerts(access: AccessDep, body: Acknowledgement) -> Acknowledged:
    if body.ids is not None and not body.all and body.queue is None:
        return Acknowledged(acknowledged=access.acknowledge(body.ids))
    if body.ids is None and body.all:
        return Acknowledged(acknowledged=access.acknowledge_all(queue=body.queue))
    raise InvalidInput('Give either `ids`, or "all": true with or without a `queue`.', "ids")
