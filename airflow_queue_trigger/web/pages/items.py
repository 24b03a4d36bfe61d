"""One item: its details, comments and history, and the forms that add, edit and clone it."""

from datetime import UTC, datetime
from typing import Any, Literal

from fastapi import APIRouter, Response

from ...model.dates import time_zone
from ...model.items import Item, Priority
from ...model.typed_settings import read_count, read_typed_json
from ...queues.queue import Queue
from ..rights import Right
from .actions import allowed_actions
from .forms import Form, Posted
from .queue import QueueName
from .view import View, ViewDep, json_text

_TIMES = ("deadline", "risk_deadline", "postpone_until")
_FIELDS = ("data", "reference", "priority", *_TIMES)

router = APIRouter()


def _read(form: Form, name: str, queue: Queue) -> Any:
    if name == "data":
        return read_typed_json(form[name], name)
    if name == "priority":
        return form.text(name) or Priority.NORMAL
    return form.moment(name, queue.settings.timezone) if name in _TIMES else form.text(name)


def _written(item: Item, queue: Queue) -> dict[str, str]:
    zone = time_zone(queue.settings.timezone)
    times = {name: getattr(item, name) for name in _TIMES}
    return {
        "data": json_text(item.data),
        "reference": item.reference or "",
        "priority": item.priority,
        **{name: moment.astimezone(zone).isoformat(" ", "seconds") if moment else "" for name, moment in times.items()},
    }


def _form(view: View, form: Form, queue: Queue, purpose: str, item: Item | None = None) -> Response:
    return view.render("item_form.html", form, queue=queue, item=item, purpose=purpose, priorities=Priority)


@router.get("/queue/add")
def new_item(view: ViewDep, name: QueueName) -> Response:
    queue = view.access.queue(name, Right.CREATE_ITEMS)
    outline = dict.fromkeys((queue.settings.data_schema or {}).get("properties", ()))
    return _form(view, Form({"data": json_text(outline), "priority": Priority.NORMAL}), queue, "add")


@router.post("/queue/add")
def add_item(view: ViewDep, name: QueueName, form: Posted) -> Response:
    queue = view.access.queue(name, Right.CREATE_ITEMS)
    with form.checking("data"):
        item_id = queue.add(**{name: _read(form, name, queue) for name in _FIELDS})
        notice = view.say("{n} item was added.|{n} items were added.", n=1)
        may_see = view.access.can(Right.VIEW_ITEMS, queue)
        return view.redirect(view.url(f"/items/{item_id}") if may_see else view.url("/queue", queue=name), notice)
    return _form(view, form, queue, "add")


def _page(view: View, item_id: int, tab: str, form: Form, editing: int | None = None) -> Response:
    queue, item = view.access.item(item_id)
    return view.render(
        f"item_{tab}.html",
        form,
        queue=queue,
        item=item,
        tab=tab,
        editing=editing,
        now=datetime.now(UTC),
        actions=allowed_actions(view, queue, [item.status]),
        comments=queue.comments.list(item.id),
        attempts=queue.attempts(item.id),
        history=queue.history(item.id) if tab == "history" else [],
    )


@router.get("/items/{item_id}")
def item_page(
    view: ViewDep, item_id: int, tab: Literal["details", "comments", "history"] = "details", editing: int | None = None
) -> Response:
    return _page(view, item_id, tab, Form(), editing)


@router.get("/items/{item_id}/edit")
def edit_item(view: ViewDep, item_id: int) -> Response:
    queue, item = view.access.item(item_id, Right.EDIT_ITEMS)
    return _form(view, Form.editing(_written(item, queue), revision=str(item.revision)), queue, "edit", item)


@router.post("/items/{item_id}/edit")
def save_item(view: ViewDep, item_id: int, form: Posted) -> Response:
    queue, item = view.access.item(item_id, Right.EDIT_ITEMS)
    with form.checking("data"):
        if changes := {name: _read(form, name, queue) for name in form.changes(_FIELDS)}:
            queue.actions.edit(item.id, revision=read_count(form["revision"], "revision"), **changes)
        return view.redirect(view.url(f"/items/{item.id}"), view.say("The changes were saved."))
    return _form(view, form, queue, "edit", item)


@router.get("/items/{item_id}/clone")
def copy_item(view: ViewDep, item_id: int) -> Response:
    queue, item = view.access.item(item_id)
    view.access.require(Right.CREATE_ITEMS, queue)
    return _form(view, Form(_written(item, queue)), queue, "clone", item)


@router.post("/items/{item_id}/clone")
def clone_item(view: ViewDep, item_id: int, form: Posted) -> Response:
    queue, item = view.access.item(item_id)
    view.access.require(Right.CREATE_ITEMS, queue)
    with form.checking("data"):
        clone_id = queue.actions.clone(item.id, reference=form.text("reference"), data=_read(form, "data", queue))
        notice = view.say("{n} item was added.|{n} items were added.", n=1)
        return view.redirect(view.url(f"/items/{clone_id}"), notice)
    return _form(view, form, queue, "clone", item)


@router.post("/items/{item_id}/review")
def review_item(view: ViewDep, item_id: int, step: Literal["start", "verify", "reopen"]) -> Response:
    queue, item = view.access.item(item_id, Right.EDIT_ITEMS)
    getattr(queue.review, step)(item.id)
    return view.redirect(view.url(f"/items/{item.id}"))


@router.post("/items/{item_id}")
def comment(view: ViewDep, item_id: int, form: Posted, editing: int | None = None) -> Response:
    queue, item = view.access.item(item_id, Right.EDIT_ITEMS)
    with form.checking("text"):
        if editing is None:
            queue.comments.add(item.id, form["text"])
        elif form.ticked("delete"):
            queue.comments.delete(editing)
        else:
            queue.comments.edit(editing, form["text"])
        return view.redirect(view.url(f"/items/{item.id}", tab="comments"))
    return _page(view, item.id, "comments", form, editing)
