"""Editing, cloning, retrying and deleting items."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import orjson

from ..model.checks import check_choice, check_count, check_flag, check_known
from ..model.errors import Conflict, InvalidInput, InvalidItem
from ..model.filters import END_OF_IDS, check_id
from ..model.intake import encode_moment
from ..model.items import Item, JsonObject, Priority, Status
from ..model.pages import ActionResult
from ..model.payload import encode
from ..store.session import Session
from ..store.sql import id_array
from . import reading
from .acting import Action, Which, chunks
from .adding import duplicate_error

if TYPE_CHECKING:
    from .queue import Queue

EDITABLE = (Status.NEW, Status.FAILED, Status.ABANDONED)
RETRIABLE = (Status.FAILED, Status.ABANDONED)
DELETABLE = (*EDITABLE, Status.RETRIED)

_SHARED_FIELDS = ("priority", "deadline", "risk_deadline", "postpone_until")
_FIELDS = ("data", "reference", *_SHARED_FIELDS)


class Actions:
    """An action on one item raises Conflict where it does not apply. One on many skips such items, and counts them."""

    def __init__(self, queue: "Queue") -> None:
        self._queue = queue

    def retry(self, item_id: int) -> int:
        """Makes the next attempt, ready at once, and returns its id."""
        return self._retrying().on_one(item_id)

    def retry_many(self, which: Which) -> ActionResult:
        return self._retrying().on_many(which)

    def _retrying(self) -> Action:
        return Action(self._queue, "retry", RETRIABLE, "Only a failed or abandoned item can be retried, and only once.")

    def delete(self, item_id: int, *, successful: bool = False) -> None:
        """The row stays, with the status `deleted`, and its reference is free again."""
        self._deleting(successful).on_one(item_id)

    def delete_many(self, which: Which, *, successful: bool = False) -> ActionResult:
        return self._deleting(successful).on_many(which)

    def _deleting(self, successful: bool) -> Action:
        check_flag(successful, "successful")
        return Action(
            self._queue,
            "delete",
            (*DELETABLE, Status.SUCCESSFUL) if successful else DELETABLE,
            "An item in progress cannot be deleted until it ends. Deleting a successful one lets its reference be "
            "added and handled again, so it takes the `successful` option.",
        )

    def edit(self, item_id: int, *, revision: int | None = None, **changes: Any) -> Item:
        """Changes data, reference, priority, deadline, risk_deadline or postpone_until. The status stays.

        Give the `revision` that you read, and the edit is refused if someone has made another since.
        """
        check_known(changes, _FIELDS, "An edit")
        if revision is not None:
            check_count(revision, "revision", 0, END_OF_IDS)
        queue, editing = self._queue, self._editing()
        with queue.db.store.transaction() as session:
            if not editing.seize(session, [check_id(item_id)]):
                raise editing.refusal(item_id)
            queue.refresh()
            old = queue.item(item_id)
            if revision not in (None, old.revision):
                raise Conflict(f"Someone has edited item {item_id} since you read it. Read it again, then edit it.")
            values = self._checked(changes, [name for name in changes if self._differs(old, name, changes[name])])
            if "reference" in values and queue.settings.unique_references:
                self._move_reference(session, old, values["reference"])
            editing.apply(session, [item_id], changes=orjson.dumps(values).decode())
        return queue.item(item_id)

    def edit_many(self, which: Which, **changes: Any) -> ActionResult:
        """Gives them all the same priority, deadline, risk_deadline or postpone_until."""
        check_known(changes, _SHARED_FIELDS, "An edit of many items")
        if not changes:
            raise InvalidInput(f"Give something to change: {', '.join(_SHARED_FIELDS)}.")
        return self._editing(changes=orjson.dumps(self._checked(changes, changes)).decode()).on_many(which)

    def _editing(self, **params: Any) -> Action:
        rule = "Only a new, failed or abandoned item can be edited. Clone it instead."
        return Action(self._queue, "edit", EDITABLE, rule, **params)

    def _differs(self, old: Item, name: str, value: Any) -> bool:
        """A form sends every field back, and a schema set since is not applied to data that stays the same."""
        if name == "data":
            limit = self._queue.settings.max_item_bytes
            return encode(value, max(limit, len(stored := orjson.dumps(old.data)))) != stored
        return bool(getattr(old, name) != (None if value == "" else value))

    def _checked(self, changes: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
        intake = self._queue.intake
        values: dict[str, Any] = {}
        for name in names:
            value = changes[name]
            if name == "data":
                values[name] = orjson.loads(intake.data(value))
            elif name == "reference":
                values[name] = intake.reference(value)
            elif name == "priority":
                values[name] = check_choice(Priority.NORMAL if value is None else value, Priority, name, InvalidItem)
            else:
                moment = encode_moment(value, name)
                values[name] = moment and moment.decode()
        return values

    def _move_reference(self, session: Session, old: Item, reference: str) -> None:
        holder = session.value("actions/claim_reference", queue=self._queue.id, id=old.id, reference=reference)
        if holder != old.id:
            raise duplicate_error(self._queue, reference, holder)
        session.execute("actions/free_reference", queue=self._queue.id, id=old.id, reference=old.reference)

    def clone(self, item_id: int, *, reference: str | None = None, data: JsonObject | None = None) -> int:
        """Adds a copy as a new item, with the given reference or data if any, and returns its id."""
        queue = self._queue
        original = queue.item(item_id)
        queue.refresh()
        reference = queue.intake.reference(original.reference if reference in (None, "") else reference)
        outcomes = self._clone(
            [item_id], reference, queue.intake.data(original.data if data is None else data).decode()
        )
        if not outcomes:
            raise reading.missing(queue, item_id)
        if outcomes[0] < 0:
            raise duplicate_error(self._queue, reference or "", -outcomes[0])
        return outcomes[0]

    def clone_many(self, which: Which) -> ActionResult:
        """Skips items whose reference is taken. The copies' data is checked against the schema when they are taken."""
        done = total = 0
        for ids, chosen in chunks(self._queue, which):
            done += sum(outcome > 0 for outcome in self._clone(ids, None, None))
            total += chosen
        return ActionResult(done, total - done)

    def _clone(self, ids: list[int], reference: str | None, data: str | None) -> list[int]:
        db = self._queue.db
        with db.store.transaction() as session:
            outcomes: list[int] = session.value(
                "actions/clone",
                queue=self._queue.id,
                ids=id_array(ids),
                actor=db.actor,
                reference=reference,
                data=data,
            )
        return outcomes
