"""What a worker calls: take, heartbeat, progress and result."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from ...model import outcomes
from ...model.errors import AlreadySettled, InvalidInput
from ...model.items import FailureKind, Item, Status
from ...queues.lease import TakenItem
from ...queues.queue import Queue
from ..access import HTTP_LEASE, Access, AccessDep
from ..rights import Right
from .items import ItemToAdd, own_key
from .routing import ITEM, QUEUE, new_router
from .shapes import Body, Duration, Key, Moment, PathId, Reply

router = new_router("Working")


class JobName(Body):
    """The running DAG run that the worker belongs to."""

    dag_id: str
    run_id: str


class Take(Body):
    reference: str | None = None
    prefix: Annotated[str | None, Field(description="The start of the reference")] = None
    add: Annotated[ItemToAdd | None, Field(description="Add this item, and take it before anyone else can")] = None
    lease: Duration | None = None
    worker: Annotated[str | None, Field(description="A name to show with the item", max_length=100)] = None
    job: JobName | None = None
    key: Key = None


class Taken(Reply):
    """With no item to give, `next_due` is when a postponed one falls due."""

    item: Item | None = None
    token: str | None = None
    lease_expires_at: datetime | None = None
    next_due: datetime | None = None
    paused: bool = False


class Held(Body):
    token: Annotated[str, Field(description="From the take", pattern="^[0-9a-f]{32}$")]


class Renewed(Reply):
    lease_expires_at: datetime | None


class Progress(Held):
    progress: str


class Result(Held):
    """`reason`, `kind` and `details` go with "failed"; `until` and `deadline` with "postponed"."""

    outcome: Literal["successful", "failed", "postponed", "released"]
    output: Any = None
    analytics: Any = None
    reason: str | None = None
    kind: FailureKind = FailureKind.BUSINESS
    details: str | None = None
    until: Moment | None = None
    deadline: Moment | None = None


_FIELDS_OF_OUTCOME = {
    "successful": ("output", "analytics"),
    "failed": ("reason", "kind", "details", "output", "analytics"),
    "postponed": ("until", "deadline"),
    "released": (),
}


@router.post(QUEUE + "/take")
def take_item(access: AccessDep, queue_name: str, body: Take | None = None) -> Taken:
    """Takes the next item, under a lease of 24 hours unless you ask for less."""
    body = body or Take()
    lease = HTTP_LEASE if body.lease is None else body.lease
    if lease > HTTP_LEASE:
        raise InvalidInput("A lease is 24 hours at most. For longer work, send heartbeats.", "lease")
    if body.job:
        access.act_for_run(body.job.dag_id, body.job.run_id)
    queue = access.queue(queue_name, Right.EDIT_ITEMS)
    access.require(Right.VIEW_ITEMS, queue)
    worker = f"{body.worker} ({access.name})" if body.worker else access.name
    token = own_key(access, body.key and f"take/{queue.id}/{worker}/{body.key}")
    taken: TakenItem | None
    if body.add is None:
        taken = queue.claim(
            reference=body.reference, prefix=body.prefix, lease=lease, renew=False, worker=worker, token=token
        )
    elif body.reference is not None or body.prefix is not None:
        raise InvalidInput(
            "Either add an item, or choose one by reference. A new item's reference goes in `add`.", "add"
        )
    else:
        access.require(Right.CREATE_ITEMS, queue)
        taken = queue.add_and_claim(body.add.new_item(), lease=lease, renew=False, worker=worker, token=token)
    if taken is None:
        return Taken(next_due=queue.next_due(), paused=queue.settings.paused)
    return Taken(item=queue.item(taken.id), token=taken.token, lease_expires_at=taken.renew())


def _held(access: Access, item_id: int, body: Held) -> tuple[Queue, TakenItem]:
    queue, _ = access.item(item_id, Right.EDIT_ITEMS)
    return queue, queue.held_item(item_id, token=body.token, worker=access.name)


@router.post(ITEM + "/heartbeat")
def renew_lease(access: AccessDep, item_id: PathId, body: Held) -> Renewed:
    """Starts the lease afresh. A 409 means that the item is no longer yours: stop working on it."""
    return Renewed(lease_expires_at=_held(access, item_id, body)[1].renew())


@router.post(ITEM + "/progress", status_code=204)
def report_progress(access: AccessDep, item_id: PathId, body: Progress) -> None:
    _held(access, item_id, body)[1].report(body.progress)


@router.post(ITEM + "/result")
def set_result(access: AccessDep, item_id: PathId, body: Result) -> Item:
    """Sending the same result again changes nothing. Another result, or one after the lease has lapsed, gets 409."""
    given = {name: value for name, value in body.given("token", "outcome").items() if value is not None}
    if stray := sorted(given.keys() - _FIELDS_OF_OUTCOME[body.outcome]):
        raise InvalidInput(f"{stray[0]} does not go with the outcome {body.outcome!r}. Leave it out.", stray[0])
    queue, held = _held(access, item_id, body)
    try:
        _settle(held, body.outcome, given)
    except AlreadySettled:
        if not _is_recorded(queue, item_id, body):
            raise
    return queue.item(item_id)


def _settle(held: TakenItem, outcome: str, given: dict[str, Any]) -> None:
    needed = {"failed": "reason", "postponed": "until"}.get(outcome)
    if needed and needed not in given:
        raise InvalidInput(f"The outcome {outcome!r} needs `{needed}`. Add it.", needed)
    match outcome:
        case "successful":
            held.succeed(**given)
        case "failed":
            held.fail(**given)
        case "postponed":
            held.postpone(**given)
        case _:
            held.release()


def _is_recorded(queue: Queue, item_id: int, result: Result) -> bool:
    if result.outcome in ("postponed", "released"):
        return any((step.item_id, step.kind) == (item_id, result.outcome) for step in queue.history(item_id))
    item = queue.item(item_id)
    stored = item.failure.kind if item.failure else Status.SUCCESSFUL if item.status is Status.SUCCESSFUL else None
    # Output that does not fit its schema turns a success into a failure.
    success = outcomes.success(queue.intake, result.output, result.analytics).kind.decode()
    sent = result.kind if result.outcome == "failed" else success
    return bool((stored, item.output, item.analytics) == (sent, result.output, result.analytics))
