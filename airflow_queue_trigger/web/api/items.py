"""Adding and reading items."""

from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response
from pydantic import Field, SkipValidation, ValidationError

from ...model.history import HistoryEntry
from ...model.items import BadRow, Item, ItemSummary, JsonObject, NewItem, Priority
from ..access import Access, AccessDep
from ..errors import refusal_of
from ..json_route import MOST_ITEMS_IN_A_BODY
from ..rights import Right
from .filters import FILTER_PARAMETERS, filter_in_url
from .routing import ITEM, QUEUE, new_router
from .shapes import Added, Body, Key, Limit, Moment, PathId, Reply, reply_of

router = new_router("Items")


class ItemToAdd(Body):
    data: JsonObject
    reference: str | None = None
    priority: Priority = Priority.NORMAL
    deadline: Moment | None = None
    risk_deadline: Moment | None = None
    postpone_until: Moment | None = None
    progress: str | None = None

    def new_item(self) -> NewItem:
        return NewItem(**self.given())


class OneItemToAdd(ItemToAdd):
    key: Key = None


class ItemsToAdd(Body):
    # Each is checked by itself, so that `on_error` decides what a bad one does.
    items: Annotated[list[SkipValidation[ItemToAdd]], Field(max_length=MOST_ITEMS_IN_A_BODY)]
    on_error: Literal["rollback", "stop", "skip"] = "rollback"
    skip_duplicates: bool = False
    dry_run: bool = False
    key: Key = None


class ItemCollection(Reply):
    """For the following page, send `next` as `after`; for the one before, `previous` as `before`."""

    items: list[ItemSummary] | list[Item]
    total_entries: int
    total_is_capped: Annotated[bool, Field(description="Counting stopped: more than `total_entries` match")]
    next: int | None
    previous: int | None


class Attempts(Reply):
    items: list[ItemSummary]


class Step(reply_of(HistoryEntry)):  # type: ignore[misc]
    summary: str


class History(Reply):
    history: list[Step]


def own_key(access: Access, key: str | None) -> str | None:
    """Keeps one user's keys apart from another's, and from those that DAGs use."""
    return None if key is None else f"http/{access.name}/{key}"


def addable(given: Any) -> NewItem | BadRow:
    try:
        return ItemToAdd.model_validate(given).new_item()
    except ValidationError as error:
        return BadRow(refusal_of(error.errors()))


def status_of_adding(added: int, rejected: list[Any], on_error: str) -> int:
    return 422 if rejected and on_error == "rollback" and not added else 200


@router.post(QUEUE + "/items", status_code=201)
def add_item(access: AccessDep, queue_name: str, body: OneItemToAdd) -> Item:
    queue = access.queue(queue_name, Right.CREATE_ITEMS)
    return queue.item(queue.add(**body.given("key"), key=own_key(access, body.key)))


@router.post(QUEUE + "/items/bulk", responses={422: {"model": Added, "description": "Nothing was added"}})
def add_items(access: AccessDep, queue_name: str, body: ItemsToAdd, response: Response) -> Added:
    """If any item is refused, "rollback" adds none, "stop" adds those before it, and "skip" adds the others."""
    result = access.queue(queue_name, Right.CREATE_ITEMS).add_many(
        map(addable, body.items),
        body.on_error,
        skip_duplicates=body.skip_duplicates,
        dry_run=body.dry_run,
        key=own_key(access, body.key),
    )
    response.status_code = status_of_adding(result.added, result.rejected, body.on_error)
    return Added.of(result)


@router.get(QUEUE + "/items", openapi_extra=FILTER_PARAMETERS)
def list_items(
    access: AccessDep,
    request: Request,
    queue_name: str,
    limit: Limit = 50,
    after: int | None = None,
    before: int | None = None,
    newest_first: bool = False,
    full: Annotated[bool, Query(description="Include data, output, analytics and failure details")] = False,
) -> ItemCollection:
    queue = access.queue(queue_name, Right.VIEW_ITEMS)
    where = filter_in_url(request, queue)
    read = queue.search.full_page if full else queue.search.page
    page = read(where, after=after, before=before, limit=limit, newest_first=newest_first)
    count = queue.search.count(where)
    return ItemCollection(
        items=page.items,
        total_entries=count.value,
        total_is_capped=count.capped,
        next=page.next,
        previous=page.previous,
    )


@router.get(ITEM)
def get_item(access: AccessDep, item_id: PathId) -> Item:
    return access.item(item_id)[1]


@router.get(ITEM + "/attempts")
def list_attempts(access: AccessDep, item_id: PathId) -> Attempts:
    """The whole retry chain, oldest first."""
    return Attempts(items=access.item(item_id)[0].attempts(item_id))


@router.get(ITEM + "/history")
def get_history(access: AccessDep, item_id: PathId) -> History:
    """Every step of the whole retry chain, oldest first."""
    return History.model_validate({"history": access.item(item_id)[0].history(item_id)})
