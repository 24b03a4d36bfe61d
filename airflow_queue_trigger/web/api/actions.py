"""Editing, cloning, retrying and deleting items: one, or all that match a filter."""

from typing import Annotated

from pydantic import Field, StrictInt

from ...model.items import Item, JsonObject, Priority
from ...model.pages import ActionResult
from ..access import AccessDep
from ..rights import Right
from .filters import Selection
from .routing import ITEM, QUEUE, new_router
from .shapes import Body, Moment, PathId

router = new_router("Actions")


class Scheduling(Body):
    """A field that is left out stays as it is, and null clears it."""

    priority: Priority = Priority.NORMAL
    deadline: Moment | None = None
    risk_deadline: Moment | None = None
    postpone_until: Moment | None = None


class ItemChanges(Scheduling):
    """A field that is left out stays as it is, and null clears it."""

    revision: Annotated[StrictInt, Field(description="As you read it. If someone has edited the item since, 409.")]
    data: JsonObject = Field(default_factory=dict)
    reference: str | None = None


class Clone(Body):
    reference: str | None = None
    data: JsonObject | None = None


class EditSelection(Selection):
    changes: Scheduling


class DeleteSelection(Selection):
    successful: Annotated[bool, Field(description="Delete successful items too, which frees their references")] = False


@router.patch(ITEM)
def edit_item(access: AccessDep, item_id: PathId, body: ItemChanges) -> Item:
    return access.item(item_id, Right.EDIT_ITEMS)[0].actions.edit(item_id, **body.given())


@router.delete(ITEM, status_code=204)
def delete_item(access: AccessDep, item_id: PathId, successful: bool = False) -> None:
    """The item stays, with the status `deleted`. A successful one needs `successful=true`."""
    access.item(item_id, Right.DELETE_ITEMS)[0].actions.delete(item_id, successful=successful)


@router.post(ITEM + "/clone", status_code=201)
def clone_item(access: AccessDep, item_id: PathId, body: Clone | None = None) -> Item:
    queue, _ = access.item(item_id, Right.CREATE_ITEMS)
    return queue.item(queue.actions.clone(item_id, **(body.given() if body else {})))


@router.post(ITEM + "/retry", status_code=201)
def retry_item(access: AccessDep, item_id: PathId) -> Item:
    """Returns the new attempt."""
    queue, _ = access.item(item_id, Right.CREATE_ITEMS)
    return queue.item(queue.actions.retry(item_id))


@router.post(QUEUE + "/items/edit")
def edit_items(access: AccessDep, queue_name: str, body: EditSelection) -> ActionResult:
    return access.queue(queue_name, Right.EDIT_ITEMS).actions.edit_many(body.where(), **body.changes.given())


@router.post(QUEUE + "/items/clone")
def clone_items(access: AccessDep, queue_name: str, body: Selection) -> ActionResult:
    return access.queue(queue_name, Right.CREATE_ITEMS).actions.clone_many(body.where())


@router.post(QUEUE + "/items/retry")
def retry_items(access: AccessDep, queue_name: str, body: Selection) -> ActionResult:
    return access.queue(queue_name, Right.CREATE_ITEMS).actions.retry_many(body.where())


@router.post(QUEUE + "/items/delete")
def delete_items(access: AccessDep, queue_name: str, body: DeleteSelection) -> ActionResult:
    return access.queue(queue_name, Right.DELETE_ITEMS).actions.delete_many(body.where(), successful=body.successful)
