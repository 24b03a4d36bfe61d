"""Adding many items in one transaction, a chunk at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import length_hint
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import psycopg

from ..model.errors import DatabaseUnavailable, DuplicateReference, InvalidInput, InvalidItem, QueueError, QueueNotFound
from ..model.items import AddResult, BadRow, ItemsRefused, JsonObject, NewItem, OnError, Rejected
from ..store.item_rows import HEADER, TRAILER, UNSCHEDULED, ItemRows
from ..store.link import Link
from ..store.session import Session, Undo
from ..store.sql import query
from ..store.tokens import new_token
from .adding import check_connection

if TYPE_CHECKING:
    from .queue import Queue

Addable = JsonObject | NewItem | BadRow

_CHUNK_ITEMS = 10_000
_CHUNK_BYTES = 8 * 1024 * 1024
_BLOCK_BYTES = 8 * 1024
# The sizes at which "add/row_by_row" gains more by overlapping than it loses on each row.
_BETTER_ROW_BY_ROW = range(200, 6000)
# For fewer items, starting a second COPY costs more than it saves.
_LEAST_TO_COPY_LINE = 3000


class Options(NamedTuple):
    on_error: OnError
    skip_duplicates: bool
    dry_run: bool
    key: str | None


def add_many(
    queue: "Queue", items: Iterable[Addable], options: Options, conn: psycopg.Connection[Any] | None
) -> AddResult:
    if options.on_error not in get_args(OnError):
        raise InvalidInput(f"on_error must be one of {', '.join(get_args(OnError))}.", "on_error")
    if isinstance(items, Mapping | str | bytes) or not isinstance(items, Iterable):
        raise InvalidItem("add_many takes an iterable of dicts or NewItems. For one item, use add().")
    if conn is not None:
        check_connection(conn)
    result = _commit(queue, items, options, conn)
    if options.on_error == "raise" and result.rejected:
        shown = " ".join(map(str, result.rejected[:5]))
        raise ItemsRefused(
            f"Nothing was added, because {len(result.rejected):,} of the items were refused. {shown} "
            'Correct them, or pass on_error="skip" to add the others.',
            result.rejected,
        )
    return result


def _commit(
    queue: "Queue", items: Iterable[Addable], options: Options, conn: psycopg.Connection[Any] | None
) -> AddResult:
    store = queue.db.store
    for last_try in (False, True):
        bulk = _BulkAdd(queue, options)
        try:
            with store.within(conn) if conn else store.transaction() as session:
                # The items may be coming from a cursor on the caller's connection, which a COPY would block.
                bulk.run(session, items, streaming=conn is None)
        except Undo:
            pass
        except DatabaseUnavailable:
            if conn:
                raise
            if store.repeatable(bulk.was_committed):
                break
            # An iterator is spent, so only its caller can try again.
            if last_try or not isinstance(items, Sequence):
                raise
            continue
        break
    return bulk.result


class _BulkAdd:
    def __init__(self, queue: "Queue", options: Options) -> None:
        self._queue = queue
        self._options = options
        token = new_token().decode()
        self._receipt: dict[str, Any] = {"queue": queue.id, "key": options.key or token, "token": token}
        self._finished = False
        # The current chunk: how many items it has, and where each came from if it may be refused as a duplicate.
        self._count = 0
        self._unscheduled = True
        self._origins: list[tuple[int, int | None]] = []
        self.result = AddResult()

    def run(self, session: Session, items: Iterable[Addable], *, streaming: bool) -> None:
        """With `streaming`, the server stores one block while the next is being encoded."""
        queue, options, result = self._queue, self._options, self.result
        terms = session.call(
            "add/begin_bulk",
            _arguments(
                queue.id, self._receipt["key"], self._receipt["token"], bool(options.key), options.skip_duplicates
            ),
        )
        if not terms:
            raise QueueNotFound.named(queue.name)
        version, fresh, last_id, *times = terms[0]
        if version != queue.version:
            queue.refresh()
        if not fresh:
            earlier = session.all("add/receipt", **self._receipt)[0]
            result.added, result.skipped_duplicates = earlier["added"], earlier["skipped_duplicates"]
            result.repeated = True
            return

        rows, source = ItemRows(queue.id, queue.db.actor, *times), enumerate(items)
        statement = query("add/copy")
        if streaming and length_hint(items) in _BETTER_ROW_BY_ROW:
            statement += "\n" + query("add/row_by_row")
        while not self._finished:
            blocks = self._next_chunk(source, rows)
            session.copy(statement, blocks if streaming else list(blocks))
            if self._count:
                last_id = self._admit(session, rows, last_id)

        result.rejected.sort(key=lambda rejected: rejected.index)
        if options.on_error == "stop":
            del result.rejected[1:]
        elif options.on_error != "skip" and result.rejected:
            result.added = 0
        if options.dry_run or not result.added:
            raise Undo
        if options.key:
            session.execute("add/close_receipt", added=result.added, skipped=result.skipped_duplicates, **self._receipt)

    def was_committed(self, link: Link, again: bool) -> bool:
        """After a lost connection. Writing the same receipt waits out the first transaction, if it is still open."""
        with link.conn.transaction(force_rollback=True):
            link.execute("add/open_receipt", expires=True, **self._receipt | {"token": new_token().decode()})
            return bool(link.all("add/receipt", **self._receipt)[0]["ours"])

    def _reject(self, index: int, line: int | None, reference: object, error: QueueError) -> None:
        error.__traceback__ = error.__context__ = None
        self.result.rejected.append(Rejected(index, error, reference if isinstance(reference, str) else None, line))
        self._finished |= self._options.on_error == "stop"

    def _next_chunk(self, source: Iterator[tuple[int, Addable]], rows: ItemRows) -> Iterator[bytes]:
        intake, unique = self._queue.intake, self._queue.settings.unique_references
        check_data, check_item, plain_row, row = intake.data, intake.item, rows.plain_row, rows.row
        block = bytearray(HEADER)
        count = sent = 0
        self._origins, self._unscheduled = [], True
        for index, given in source:
            try:
                if type(given) is dict and not unique:
                    block += plain_row(check_data(given))
                elif isinstance(given, BadRow):
                    raise given.error
                else:
                    item = given if isinstance(given, NewItem) else NewItem(given)
                    checked = check_item(item)
                    block += row(checked)
                    if checked[2:6] != UNSCHEDULED:
                        self._unscheduled = False
                    if unique:
                        self._origins.append((index, item.line))
            except InvalidItem as error:
                self._reject(index, getattr(given, "line", None), getattr(given, "reference", None), error)
                if self._finished:
                    break
                continue
            count += 1
            if len(block) > _BLOCK_BYTES:
                sent += len(block)
                yield bytes(block)
                block.clear()
                if count > _CHUNK_ITEMS or sent > _CHUNK_BYTES:
                    break
        else:
            self._finished = True
        self._count = count
        yield bytes(block) + TRAILER

    def _admit(self, session: Session, rows: ItemRows, after_id: int) -> int:
        """Returns the chunk's last id."""
        skipping, stopping = self._options.skip_duplicates, self._options.on_error == "stop"
        alike = self._unscheduled and self._count >= _LEAST_TO_COPY_LINE
        answer = session.call("add/admit", _arguments(self._queue.id, after_id, self._count, skipping, stopping, alike))
        last_id: int = answer[0][0]
        if (rank := answer[0][1]) is not None:
            session.copy(query("add/copy_line"), rows.line(rank, range(last_id - self._count + 1, last_id + 1)))
        duplicates = [row[2:] for row in answer if row[2] is not None]
        if skipping:
            self.result.skipped_duplicates += len(duplicates)
        else:
            for position, reference, holder, message in duplicates:
                index, line = self._origins[position]
                self._reject(index, line, reference, _duplicate_error(reference, holder, message))
        stopped_at = duplicates[0][0] if duplicates and stopping and not skipping else None
        self.result.added += self._count - len(duplicates) if stopped_at is None else stopped_at
        return last_id


def _arguments(*values: object) -> list[bytes]:
    return [str(value).encode() for value in values]


def _duplicate_error(reference: str, holder: int, message: str | None) -> DuplicateReference:
    if message is None:
        return DuplicateReference(
            f"Duplicate Reference: {reference!r} comes twice among these items. Remove one, or skip duplicates.",
            reference,
        )
    return DuplicateReference(message, reference, holder)
