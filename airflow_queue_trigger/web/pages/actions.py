"""Acting on the ticked items, or on all that match, after confirmation."""

from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Query, Response

from ...model.errors import InvalidInput
from ...model.filters import FILTER_NAMES, ItemFilter
from ...model.items import Priority, Status
from ...model.pages import ActionResult
from ...queues.actions import DELETABLE, EDITABLE, RETRIABLE
from ...queues.queue import Queue
from ..rights import Right
from .forms import Form, Posted
from .view import View, ViewDep

_ITEMS_SHOWN = 8

ActionName = Literal["retry", "assign", "verify", "edit", "clone", "delete"]

router = APIRouter()


class Action(NamedTuple):
    """`offered_for` only keeps useless buttons off the pages. The action itself decides what it applies to."""

    right: Right
    offered_for: Collection[Status]
    run: Callable[[Queue, ItemFilter, Form], ActionResult]


def _edit(queue: Queue, where: ItemFilter, form: Form) -> ActionResult:
    typed: dict[str, Any] = {"priority": form.text("priority")}
    typed |= {name: form.moment(name, queue.settings.timezone) for name in ("deadline", "postpone_until")}
    changes = {name: value for name, value in typed.items() if value is not None}
    if not changes:
        raise InvalidInput("Fill in at least one field to change.", "priority")
    return queue.actions.edit_many(where, **changes)


ACTIONS = {
    "retry": Action(Right.CREATE_ITEMS, RETRIABLE, lambda queue, where, _: queue.review.retry(where)),
    "assign": Action(
        Right.EDIT_ITEMS, RETRIABLE, lambda queue, where, form: queue.review.assign(where, form.text("assignee"))
    ),
    "verify": Action(Right.EDIT_ITEMS, RETRIABLE, lambda queue, where, _: queue.review.verify(where)),
    "edit": Action(Right.EDIT_ITEMS, EDITABLE, _edit),
    "clone": Action(Right.CREATE_ITEMS, tuple(Status), lambda queue, where, _: queue.actions.clone_many(where)),
    "delete": Action(
        Right.DELETE_ITEMS,
        (*DELETABLE, Status.SUCCESSFUL),
        lambda queue, where, form: queue.actions.delete_many(where, successful=form.ticked("successful")),
    ),
}


def allowed_actions(view: View, queue: Queue, statuses: Iterable[Status]) -> list[str]:
    present = set(statuses)
    return [
        name
        for name, action in ACTIONS.items()
        if present.intersection(action.offered_for) and view.access.can(action.right, queue)
    ]


def filter_in(view: View, queue: Queue) -> ItemFilter:
    """From the page's address. Ticked rows narrow it."""
    typed = {name: values for name, values in view.query.items() if name in FILTER_NAMES}
    if "id" in view.query:
        typed["ids"] = view.query["id"]
    return ItemFilter.from_strings(typed, queue.settings.timezone)


def _targets(view: View, queue: Queue, action: str) -> ItemFilter:
    """So that "Retry" on a whole queue asks about its failures, and not about every item."""
    where = filter_in(view, queue)
    statuses = [status for status in where.status or Status if status in ACTIONS[action].offered_for]
    return where if where.ids or not statuses or len(statuses) == len(Status) else where.changed(status=statuses)


def _back(view: View, queue: Queue, back: str) -> str:
    return back if back.startswith(view.url("/")) else view.url("/queue", queue=queue.name)


def _confirmation(view: View, queue: Queue, action: str, back: str, form: Form) -> Response:
    where = _targets(view, queue, action)
    return view.render(
        "action.html",
        form,
        queue=queue,
        action=action,
        where=where,
        whole_queue=not filter_in(view, queue),
        count=queue.search.count(where),
        sample=queue.search.page(where, limit=_ITEMS_SHOWN, newest_first=True).items,
        back=_back(view, queue, back),
        priorities=Priority,
    )


@router.get("/queue/act")
def ask(view: ViewDep, name: Annotated[str, Query(alias="queue")], action: ActionName, back: str = "") -> Response:
    queue = view.access.queue(name, Right.VIEW_ITEMS)
    view.access.require(ACTIONS[action].right, queue)
    form = Form({"assignee": view.access.name, "asked_at": datetime.now(UTC).isoformat()})
    return _confirmation(view, queue, action, back, form)


@router.post("/queue/act")
def act(
    view: ViewDep, name: Annotated[str, Query(alias="queue")], action: ActionName, form: Posted, back: str = ""
) -> Response:
    queue = view.access.queue(name, Right.VIEW_ITEMS)
    view.access.require(ACTIONS[action].right, queue)
    with form.checking():
        where = _targets(view, queue, action)
        # What was added while the question stood on the screen is not part of the answer.
        if where.ids is None and (asked_at := form.moment("asked_at", "UTC")):
            where = where.changed(added_before=min(asked_at, where.added_before or asked_at))
        result = ACTIONS[action].run(queue, where, form)
        notice = view.say("Done for {n} item.|Done for {n} items.", n=result.done)
        if result.skipped:
            notice += " " + view.say("It did not apply to {n} other.|It did not apply to {n} others.", n=result.skipped)
        return view.redirect(_back(view, queue, back), notice)
    return _confirmation(view, queue, action, back, form)
