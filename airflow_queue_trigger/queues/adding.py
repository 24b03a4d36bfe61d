"""Adding one item."""

from functools import partial
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg import errors

from ..model.errors import DuplicateReference, InvalidInput, InvalidItem
from ..model.intake import moment_text
from ..model.items import NewItem
from ..store.errors import translate
from ..store.link import Link
from ..store.session import Arguments, Session
from ..store.tokens import new_token

if TYPE_CHECKING:
    from .queue import Queue


def check_connection(conn: object) -> None:
    if not isinstance(conn, psycopg.Connection):
        raise InvalidInput(
            f"conn must be a psycopg 3 Connection, not {type(conn).__module__}.{type(conn).__name__}. "
            "From any other driver, run SELECT queues.add(name, data, reference).",
            "conn",
        )


def add(queue: "Queue", item: NewItem, conn: psycopg.Connection[Any] | None, token: bytes | None) -> int:
    if conn is not None:
        check_connection(conn)
    # A caller's transaction is never replayed by us, so it needs no token.
    token = token or (None if conn else new_token())
    while True:
        try:
            arguments = _arguments(queue, item, token)
        except InvalidItem:
            # The settings that refused it may have been relaxed since they were read.
            if queue.refresh():
                continue
            raise
        outcome = _add_within(conn, arguments) if conn else queue.db.store.repeatable(partial(_add_once, arguments))
        if outcome > 0:
            return outcome
        if outcome < 0:
            raise duplicate_error(queue, item.reference or "", -outcome, conn)
        if not queue.refresh():
            raise InvalidInput(
                f"That connection does not see the queue {queue.name!r} as it is now. Check that it is to the same "
                "database, and begin its transaction again.",
                "conn",
            )


def _arguments(queue: "Queue", item: NewItem, token: bytes | None) -> Arguments:
    version = queue.version
    data, reference, priority, deadline, risk_deadline, postpone_until, progress = queue.intake.item(item)
    return (
        b"%d" % queue.id,
        b"%d" % version,
        token,
        queue.db.actor.encode(),
        data,
        None if reference is None else reference.encode(),
        b"%d" % priority,
        None if deadline is None else moment_text(deadline),
        None if risk_deadline is None else moment_text(risk_deadline),
        None if postpone_until is None else moment_text(postpone_until),
        None if progress is None else progress.encode(),
    )


def _add_once(arguments: Arguments, link: Link, again: bool) -> int:
    try:
        rows = link.call("add/one", arguments)
    except errors.UniqueViolation:
        # The token is there: an earlier call committed.
        rows = link.call("add/by_token", (arguments[0], arguments[2]))
    outcome: int = rows[0][0]
    return outcome


def _add_within(conn: psycopg.Connection[Any], arguments: Arguments) -> int:
    session = Session(conn)
    try:
        # A violation of the token's index would abort the caller's transaction, so look first.
        earlier = arguments[2] and session.call("add/by_token", (arguments[0], arguments[2]))
        return int((earlier or session.call("add/one", arguments))[0][0])
    except psycopg.Error as error:
        raise translate(error) from None


def duplicate_error(
    queue: "Queue", reference: str, holder: int, conn: psycopg.Connection[Any] | None = None
) -> DuplicateReference:
    reader = Session(conn) if conn else queue.db.store
    message = reader.value("add/duplicate_message", queue=queue.id, reference=reference, holder=holder)
    return DuplicateReference(message, reference, holder)
