"""Failures that wait for a person, grouped by their reason."""

from typing import Literal

from fastapi import APIRouter, Response

from ..rights import Right
from .actions import allowed_actions
from .view import ViewDep

_MOST_GROUPS = 100

router = APIRouter()


@router.get("/review")
def review(view: ViewDep, whose: Literal["mine", "all", "unassigned"] = "mine") -> Response:
    access = view.access
    queues = {queue.name: queue for queue in access.queues(Right.VIEW_ITEMS)}
    groups = access.db.reviews.groups(
        reviewer=access.name if whose == "mine" else None,
        queues=list(queues),
        unassigned=whose == "unassigned",
        limit=_MOST_GROUPS,
    )
    rows = [(group, allowed_actions(view, queues[group.queue], [group.status])) for group in groups]
    return view.render("review.html", whose=whose, rows=rows, more=len(rows) == _MOST_GROUPS)
