"""Taking items for a caller that settles them itself: one at a time, or as a batch that a DAG run holds."""

import hashlib
import re
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from ..model.checks import check_count, check_duration, check_text
from ..model.errors import Conflict, DatabaseUnavailable, InvalidInput, ItemNotFound, QueueError
from ..model.items import MAX_REFERENCE_LENGTH, NewItem
from ..model.jobs import RunTask
from ..model.outcomes import Outcome
from ..model.work import MAX_BATCH
from ..store.tokens import new_token
from . import adding, jobs
from .lease import Lease, TakenItem
from .taking import ANY_ITEM, NO_ITEM, WHOLE_RUN, Taker, Target, worker_name

if TYPE_CHECKING:
    from .queue import Queue


def token_from(text: str) -> bytes:
    """A token that we gave out stays as it is; any other text that the caller chose is hashed to one."""
    if re.fullmatch(r"[0-9a-f]{32}", text):
        return text.encode()
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32].encode()


def target_of(reference: str | None, prefix: str | None) -> Target:
    if reference is not None and prefix is not None:
        raise InvalidInput("Give a reference or a prefix, not both.", "prefix")
    text = prefix if reference is None else reference
    if text is None:
        return ANY_ITEM
    return Target(check_text(text, "reference", MAX_REFERENCE_LENGTH, InvalidInput).encode(), b"t" if prefix else b"f")


def taker_for(queue: "Queue", lease: timedelta | None, renew: bool, worker: str | None) -> Taker:
    return Taker(
        queue,
        job_id=jobs.enter(queue).id if queue.db.task else None,
        worker=None if worker is None else check_text(worker, "worker", 250, InvalidInput),
        lease=None if lease is None else check_duration(lease, "lease"),
        renew=renew,
    )


def claim(queue: "Queue", taker: Taker, target: Target, token: str | None) -> TakenItem | None:
    given = None if token is None else token_from(token)
    taken = taker.take(1, None, target, given)
    if taken.note == "empty" and queue.db.sweeper.settle_suspects(queue.id):
        taken = taker.take(1, None, target, given)
    return taken.items[0] if taken.items else None


def add_and_claim(queue: "Queue", item: NewItem, taker: Taker, token: str | None) -> TakenItem:
    given = new_token() if token is None else token_from(token)
    try:
        return _add_and_take(queue, item, taker, given)
    except DatabaseUnavailable:
        # This waits for the database, and for the transaction's end. If that committed, the token holds the item.
        held = taker.take(1, None, NO_ITEM, given).items
    return held[0] if held else _add_and_take(queue, item, taker, given)


def _add_and_take(queue: "Queue", item: NewItem, taker: Taker, given: bytes) -> TakenItem:
    with queue.db.store.transaction() as session:
        session.execute("add/lock_token", token=given.decode())
        earlier = session.call("add/by_token", (b"%d" % queue.id, given))
        item_id = earlier[0][0] if earlier else adding.add(queue, item, session.conn, given)
        taken = taker.take_added(session, item_id, given)
        if earlier and not taken.items:
            raise Conflict(
                f"An earlier call added this as item {item_id}, which it no longer holds. Look at that item."
            )
        if not taken.items:
            why = "the queue is paused" if taken.note == "paused" else "this job may take no more"
            raise Conflict(f"The item was not added, because {why}. Add it without taking it.")
    return taken.items[0]


def held_item(queue: "Queue", item_id: int, token: str | None, worker: str | None) -> TakenItem:
    worker = worker or worker_name(queue)
    if token is None:
        holding = queue.db.store.value("take/holding", queue=queue.id, id=item_id, worker=worker)
        token = holding.hex if holding else new_token().decode()
    items = _load(Lease(queue, token_from(token), worker.encode(), [item_id]))
    if not items:
        raise ItemNotFound(f"{queue.name!r} has no item {item_id}. Check the id and the queue.")
    return items[0]


def _load(lease: Lease) -> list[TakenItem]:
    rows = lease.queue.db.store.all("take/rows", queue=lease.queue.id, ids=list(lease.held))
    return [TakenItem(lease, list(row.values())) for row in rows]


def _task_of(queue: "Queue") -> RunTask:
    if queue.db.task is None:
        raise QueueError("A batch is held by a DAG run. Use it in a task, through QueueHook; or use work_batches().")
    return queue.db.task


def take_batch(queue: "Queue", size: int) -> list[TakenItem]:
    check_count(size, "size", 1, MAX_BATCH)
    task = _task_of(queue)
    job = jobs.enter(queue)
    taken = Taker(queue, job_id=job.id, lease=WHOLE_RUN).take(size, token=token_from(f"{job.id}/{task.task}"))
    jobs.leave(queue, job.id)
    return taken.items


def _run_leases(queue: "Queue") -> Sequence[Lease]:
    task = _task_of(queue)
    rows = queue.db.store.all("take/held_by_run", queue=queue.id, dag_id=task.dag_id, run_id=task.run_id)
    return [Lease(queue, row["token"].hex.encode(), worker_name(queue).encode(), row["item_ids"]) for row in rows]


def held_batch(queue: "Queue") -> list[TakenItem]:
    return [item for lease in _run_leases(queue) for item in _load(lease)]


def settle_batch(queue: "Queue", outcome: Outcome) -> int:
    settled = 0
    for lease in _run_leases(queue):
        ids = list(lease.held)
        if lease.settle(ids, outcome) != "lost":
            settled += len(ids)
    return settled
