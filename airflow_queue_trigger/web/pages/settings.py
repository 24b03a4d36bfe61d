"""Creating, changing, pausing and deleting a queue."""

from fastapi import APIRouter, Response

from ...model.settings import QUEUE_SETTINGS, QueueSettings
from ...model.typed_settings import read_queue_settings, write_queue_settings
from ...queues.queue import Queue
from ..rights import Right
from .choices import suggestions
from .forms import Form, Posted
from .queue import QueueName
from .view import View, ViewDep

router = APIRouter()


def _form(view: View, form: Form, queue: Queue | None = None) -> Response:
    return view.render("queue_form.html", form, queue=queue, **suggestions(view))


@router.get("/queue/new")
def new_queue(view: ViewDep) -> Response:
    view.access.require(Right.CREATE_QUEUES)
    defaults = write_queue_settings(QueueSettings())
    return _form(view, Form.editing(defaults, timezone=view.locale.zone.key))


@router.post("/queue/new")
def create_queue(view: ViewDep, form: Posted) -> Response:
    view.access.require(Right.CREATE_QUEUES)
    with form.checking():
        queue = view.access.create_queue(form["name"], **read_queue_settings(form.changes(QUEUE_SETTINGS)))
        return view.redirect(view.url("/queue", queue=queue.name), view.say("The queue was created."))
    if form.problem and form.problem.status == 409:
        form.invalid = "name"
    return _form(view, form)


@router.get("/queue/edit")
def edit_queue(view: ViewDep, name: QueueName) -> Response:
    queue = view.access.queue(name, Right.EDIT_QUEUES)
    return _form(view, Form.editing(write_queue_settings(queue.settings)), queue)


@router.post("/queue/edit")
def save_queue(view: ViewDep, name: QueueName, form: Posted) -> Response:
    queue = view.access.queue(name, Right.EDIT_QUEUES)
    with form.checking():
        view.access.update_queue(queue.name, **read_queue_settings(form.changes(QUEUE_SETTINGS)))
        return view.redirect(view.url("/queue", queue=queue.name), view.say("The changes were saved."))
    return _form(view, form, queue)


@router.post("/queue/pause")
def pause_queue(view: ViewDep, name: QueueName, form: Posted) -> Response:
    queue = view.access.update_queue(name, paused=form.ticked("paused"))
    return view.redirect(view.url("/queue", queue=queue.name))


def _confirm_deletion(view: View, queue: Queue, form: Form | None = None) -> Response:
    return view.confirm(
        view.say("Delete the queue {name}?", name=queue.name),
        view.say("Its items, history and trigger go with it. This cannot be undone."),
        view.url("/queue", queue=queue.name),
        form,
        force=view.say("Delete it even if it has unfinished items"),
    )


@router.get("/queue/delete")
def ask_to_delete_queue(view: ViewDep, name: QueueName) -> Response:
    return _confirm_deletion(view, view.access.queue(name, Right.DELETE_QUEUES))


@router.post("/queue/delete")
def delete_queue(view: ViewDep, name: QueueName, form: Posted) -> Response:
    queue = view.access.queue(name, Right.DELETE_QUEUES)
    with form.checking():
        queue.drop(force=form.ticked("force"))
        return view.redirect(view.url("/"), view.say("The queue was deleted."))
    return _confirm_deletion(view, queue, form)
