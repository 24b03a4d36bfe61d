"""Triggers: what they decide and why, and their settings."""

from fastapi import APIRouter, Response

from ...model.checks import name_key
from ...model.scaling import Strategy
from ...model.triggers import TRIGGER_SETTINGS, TriggerSettings
from ...model.typed_settings import read_trigger_settings, write_trigger_settings
from ...queues.queue import Queue
from ..rights import Right
from .choices import suggestions
from .forms import Form, Posted
from .overview import PageNumber, paged
from .queue import QueueName
from .view import View, ViewDep

router = APIRouter()


@router.get("/triggers")
def triggers(view: ViewDep, search: str = "", page: PageNumber = 1) -> Response:
    access = view.access
    visible = {queue.name for queue in access.queues(Right.VIEW_TRIGGERS)}
    names = [
        trigger.queue
        for trigger in access.db.triggers.list()
        if trigger.queue in visible and name_key(search) in name_key(f"{trigger.queue} {trigger.dag_id}")
    ]
    shown = paged(names, page)
    return view.render("triggers.html", search=search, verdicts=access.db.triggers.explain_many(shown["rows"]), **shown)


@router.get("/trigger")
def trigger_page(view: ViewDep, name: QueueName) -> Response:
    queue, stored = view.access.queue(name, Right.VIEW_TRIGGERS), view.access.db.triggers
    if stored.find(queue.name) is None:
        return view.render("no_trigger.html", queue=queue)
    verdict = stored.explain(queue.name)
    return view.render(
        "trigger.html",
        queue=queue,
        verdict=verdict,
        trigger=verdict.situation.trigger,
        decisions=stored.decisions(queue.name),
        jobs=stored.jobs(queue.name, limit=20),
    )


def _form(view: View, form: Form, queue: Queue | None = None) -> Response:
    free = []
    if queue is None:
        taken = {trigger.queue for trigger in view.access.db.triggers.list()}
        free = [
            (other.name, other.name) for other in view.access.queues(Right.CREATE_TRIGGERS) if other.name not in taken
        ]
    return view.render("trigger_form.html", form, queue=queue, free=free, strategies=Strategy, **suggestions(view))


@router.get("/trigger/new")
def new_trigger(view: ViewDep, queue: str = "") -> Response:
    if not view.can_anywhere(Right.CREATE_TRIGGERS):
        view.access.require(Right.CREATE_TRIGGERS)
    dag_id = view.access.queue(queue).settings.dag_id if queue else None
    return _form(view, Form.editing(write_trigger_settings(TriggerSettings(), "UTC"), queue=queue, dag_id=dag_id or ""))


@router.post("/trigger/new")
def create_trigger(view: ViewDep, form: Posted) -> Response:
    with form.checking():
        settings = read_trigger_settings(form.changes(TRIGGER_SETTINGS))
        trigger = view.access.create_trigger(form["queue"], form.text("dag_id"), **settings)
        return view.redirect(view.url("/trigger", queue=trigger.queue), view.say("The trigger was created."))
    return _form(view, form)


@router.get("/trigger/edit")
def edit_trigger(view: ViewDep, name: QueueName) -> Response:
    queue = view.access.queue(name, Right.EDIT_TRIGGERS)
    trigger = view.access.db.triggers.get(queue.name)
    if trigger.in_code:
        return view.redirect(view.url("/trigger", queue=queue.name))
    stored = write_trigger_settings(trigger.settings, trigger.zone) | {"dag_id": trigger.dag_id}
    return _form(view, Form.editing(stored), queue)


@router.post("/trigger/edit")
def save_trigger(view: ViewDep, name: QueueName, form: Posted) -> Response:
    queue = view.access.queue(name, Right.EDIT_TRIGGERS)
    with form.checking():
        dag_id = form.text("dag_id") if form.changes(["dag_id"]) else None
        view.access.update_trigger(queue.name, dag_id, **read_trigger_settings(form.changes(TRIGGER_SETTINGS)))
        return view.redirect(view.url("/trigger", queue=queue.name), view.say("The changes were saved."))
    return _form(view, form, queue)


@router.post("/trigger/switch")
def switch_trigger(view: ViewDep, name: QueueName, form: Posted) -> Response:
    trigger = view.access.switch_trigger(name, form.ticked("on"))
    return view.redirect(view.url("/trigger", queue=trigger.queue))


@router.get("/trigger/delete")
def ask_to_delete_trigger(view: ViewDep, name: QueueName) -> Response:
    queue = view.access.queue(name, Right.DELETE_TRIGGERS)
    return view.confirm(
        view.say("Delete the trigger of {name}?", name=queue.name),
        view.say("The queue keeps its items, and no more jobs start for them."),
        view.url("/trigger", queue=queue.name),
    )


@router.post("/trigger/delete")
def delete_trigger(view: ViewDep, name: QueueName) -> Response:
    view.access.db.triggers.delete(view.access.queue(name, Right.DELETE_TRIGGERS).name)
    return view.redirect(view.url("/triggers"), view.say("The trigger was deleted."))
