"""Orchestrator's calls, each turned into one of ours."""

import re
from contextlib import suppress
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import ValidationError

from ...model.errors import AlreadySettled, Conflict, InvalidInput, ItemNotFound, LeaseLost
from ...model.filters import END_OF_IDS, ItemFilter
from ...model.items import BadRow, FailureKind, Item, JsonObject, NewItem, OnError, Status
from ...queues.lease import TakenItem
from ...queues.queue import Queue
from ...queues.search import MAX_PAGE_SIZE
from ..access import HTTP_LEASE, Access, AccessDep
from ..errors import problem_of, refusal_of
from ..json_route import JsonRoute
from ..rights import Right
from . import bodies
from .folders import Folder, FolderDep
from .odata import STATUSES, read_filter
from .replies import EXCEPTION_TYPES, error_code, item_reply

router = APIRouter(route_class=JsonRoute)

_ON_ERROR: dict[str, OnError] = {
    "AllOrNothing": "rollback",
    "StopOnFirstFailure": "stop",
    "ProcessAllIndependently": "skip",
}


def _reply(folder: Folder, queue: Queue, item: Item) -> JsonObject:
    return item_reply(item, queue.id, folder.short_name(queue))


def _find(access: Access, folder: Folder, key: str, right: Right) -> tuple[Queue, Item]:
    """By Id or by Key."""
    try:
        item_id = int(key) if re.fullmatch(r"[0-9]{1,19}", key) else UUID(key.strip("'")).int
    except ValueError:
        raise InvalidInput(f"{key[:50]!r} is neither the Id nor the Key of an item. Send one of those.") from None
    missing = ItemNotFound(f"There is no item {key}. Check its Id, and the folder.")
    if item_id >= END_OF_IDS:
        raise missing
    queue, item = access.item(item_id, right)
    if not folder.holds(queue):
        raise missing
    return queue, item


@router.post("/Queues/UiPathODataSvc.AddQueueItem")
def add_queue_item(access: AccessDep, folder: FolderDep, body: bodies.AddQueueItem) -> Response:
    queue = access.queue(folder.full_name(body.item_data.name), Right.CREATE_ITEMS)
    item = body.item_data.new_item()
    item_id = queue.add(
        item.data,
        reference=item.reference,
        priority=item.priority,
        deadline=item.deadline,
        postpone_until=item.postpone_until,
        risk_deadline=item.risk_deadline,
        progress=item.progress,
    )
    return JSONResponse(_reply(folder, queue, queue.item(item_id)), 201)


def _addable(given: Any) -> NewItem | BadRow:
    try:
        return bodies.ItemData.model_validate(given).new_item()
    except ValidationError as error:
        return BadRow(refusal_of(error.errors()))


@router.post("/Queues/UiPathODataSvc.BulkAddQueueItems")
def bulk_add_queue_items(access: AccessDep, folder: FolderDep, body: bodies.BulkAddQueueItems) -> Response:
    queue = access.queue(folder.full_name(body.queue_name), Right.CREATE_ITEMS)
    result = queue.add_many(map(_addable, body.queue_items), _ON_ERROR[body.commit_type])
    problems = {refused.index: problem_of(refused.error) for refused in result.rejected}
    return JSONResponse(
        {
            "Success": not problems,
            "Message": f"Added {result.added} of {len(body.queue_items)} items.",
            "FailedItems": [
                {"Ordinal": index + 1, "ErrorCode": error_code(problem), "ErrorMessage": problem.message}
                for index, problem in problems.items()
            ],
        }
    )


def _holder(access: Access) -> str:
    """The protocol has no lease tokens, so a transaction belongs to the user who started it."""
    return f"({access.name}, as an Orchestrator client)"


@router.post("/Queues/UiPathODataSvc.StartTransaction")
def start_transaction(access: AccessDep, folder: FolderDep, body: bodies.StartTransaction) -> Response:
    asked = body.transaction_data
    queue = access.queue(folder.full_name(asked.name), Right.EDIT_ITEMS)
    access.require(Right.VIEW_ITEMS, queue)
    terms: dict[str, Any] = {
        "lease": HTTP_LEASE,
        "renew": False,
        "worker": f"{asked.robot_identifier or 'Robot'} {_holder(access)}",
    }
    taken: TakenItem | None
    if asked.specific_content is None:
        terms["prefix" if asked.reference_filter_option == "StartsWith" else "reference"] = asked.reference or None
        taken = queue.claim(**terms)
    else:
        access.require(Right.CREATE_ITEMS, queue)
        taken = queue.add_and_claim(asked.new_item(), **terms)
    return JSONResponse(_reply(folder, queue, queue.item(taken.id))) if taken else Response(status_code=204)


def _transaction(access: Access, folder: Folder, key: str) -> TakenItem:
    queue, item = _find(access, folder, key, Right.EDIT_ITEMS)
    if item.status is Status.NEW:
        raise Conflict(f"Item {item.id} is not in progress. Take it with StartTransaction first.")
    # A result for an abandoned item goes on, to be refused and kept for the reviewer.
    if item.status is not Status.IN_PROGRESS and not (item.failure and item.failure.kind is None):
        raise AlreadySettled(f"Item {item.id} has a final status, {item.status}, which cannot be set again.")
    if not item.worker or not item.worker.endswith(f" {_holder(access)}"):
        raise Conflict(
            f"Item {item.id} was taken by {item.worker}. Only the user who started a transaction can end it."
        )
    return queue.held_item(item.id, worker=item.worker)


@router.post("/Queues({key})/UiPathODataSvc.SetTransactionResult")
def set_transaction_result(
    access: AccessDep, folder: FolderDep, key: str, body: bodies.SetTransactionResult
) -> Response:
    result = body.transaction_result
    if result.is_successful is None and result.processing_exception is None and result.defer_date is None:
        raise InvalidInput("Give IsSuccessful, or a DeferDate to postpone the item.")
    held = _transaction(access, folder, key)
    if result.progress is not None:
        with suppress(LeaseLost):
            held.report(result.progress)
    if result.is_successful:
        held.succeed(result.output, analytics=result.analytics)
    elif result.defer_date and result.processing_exception is None:
        held.postpone(result.defer_date, deadline=result.due_date)
    else:
        exception = result.processing_exception or bodies.ProcessingException()
        kind = next(kind for kind in FailureKind if EXCEPTION_TYPES[kind] == exception.type)
        held.fail(exception.reason, kind, details=exception.details, output=result.output, analytics=result.analytics)
    # The official client reads every reply as JSON.
    return JSONResponse({})


@router.post("/QueueItems({key})/UiPathODataSvc.SetTransactionProgress")
def set_transaction_progress(
    access: AccessDep, folder: FolderDep, key: str, body: bodies.SetTransactionProgress
) -> Response:
    _transaction(access, folder, key).report(body.progress)
    return JSONResponse({})


def _refuse_other_options(request: Request, *supported: str) -> None:
    for name in request.query_params:
        if name not in supported or len(request.query_params.getlist(name)) > 1:
            hint = f"Use {', '.join(supported)}, each once." if supported else "Leave it out."
            raise InvalidInput(f"The option {name[:50]!r} is not supported here. {hint}")


@router.get("/QueueItems({key})")
def get_queue_item(access: AccessDep, folder: FolderDep, request: Request, key: str) -> Response:
    _refuse_other_options(request)
    return JSONResponse(_reply(folder, *_find(access, folder, key, Right.VIEW_ITEMS)))


@router.get("/QueueItems")
def list_queue_items(
    access: AccessDep,
    folder: FolderDep,
    request: Request,
    where: Annotated[str | None, Query(alias="$filter")] = None,
    top: Annotated[int | None, Query(alias="$top", ge=0, le=MAX_PAGE_SIZE)] = None,
    skip: Annotated[int, Query(alias="$skip", ge=0)] = 0,
) -> Response:
    _refuse_other_options(request, "$filter", "$top", "$skip")
    conditions = {} if where is None else read_filter(where)
    if conditions is None:
        return JSONResponse({"value": []})
    if (name := conditions.get("QueueDefinitionName")) is None:
        queues = [queue for queue in access.queues(Right.VIEW_ITEMS) if folder.holds(queue)]
    else:
        queues = [access.queue(folder.full_name(name), Right.VIEW_ITEMS)]
    chosen = ItemFilter(status=STATUSES.get(conditions.get("Status", "")), reference=conditions.get("Reference"))
    items = access.db.search(chosen, queues=queues, offset=skip, limit=MAX_PAGE_SIZE if top is None else top)
    by_name = {queue.name: queue for queue in queues}
    reply: JsonObject = {"value": [_reply(folder, by_name[item.queue], item) for item in items]}
    if top is None and len(items) == MAX_PAGE_SIZE:
        reply["@odata.nextLink"] = str(request.url.include_query_params(**{"$skip": skip + len(items)}))
    return JSONResponse(reply)
