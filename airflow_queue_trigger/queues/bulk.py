"""Adding many items in one transaction, a chunk at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import orjson
import psycopg

from ..model.errors import DatabaseUnavailable, DuplicateReference, InvalidInput, InvalidItem, QueueError
from ..model.intake import Encoded
from ..model.items import AddResult, BadRow, ItemsRefused, JsonObject, NewItem, OnError, Rejected
from ..store.link import Link
from ..store.session import Session
from ..store.tokens import new_token
from .adding import check_connection

if TYPE_CHECKING:
    from .queue import Queue

Addable = JsonObject | NewItem | BadRow

_CHUNK_ITEMS = 10_000
_CHUNK_BYTES = 8 * 1024 * 1024
_NULL = b"\\N"


class Options(NamedTuple):
    on_error: OnError
    skip_duplicates: bool
    dry_run: bool
    key: str | None


# An item's index in the input, its line in a file, and its values.
_Entry = tuple[int, int | None, Encoded]


class _Undo(Exception):
    """Leaves the transaction without committing."""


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
                bulk.run(session, items)
        except _Undo:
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


def _text(value: str | None) -> bytes:
    """A value in COPY's text format."""
    if value is None:
        return _NULL
    return value.replace("\\", "\\\\").replace("\t", "\\t").replace("\n", "\\n").replace("\r", "\\r").encode()


class _BulkAdd:
    def __init__(self, queue: "Queue", options: Options) -> None:
        self._queue = queue
        self._options = options
        token = new_token().decode()
        self._receipt = {"queue": queue.id, "key": options.key or token, "token": token}
        self._all_or_nothing = options.on_error in ("raise", "rollback")
        self._stopped = False
        self.result = AddResult()

    def run(self, session: Session, items: Iterable[Addable]) -> None:
        queue, result = self._queue, self.result
        session.execute("add/lock_settings", queue=queue.id)
        if session.value("add/terms", queue=queue.id) != queue.version:
            queue.refresh()
        if queue.settings.unique_references or self._options.skip_duplicates:
            session.execute("add/lock_references", queue=queue.id)
        if not session.execute("add/open_receipt", expires=self._options.key is None, **self._receipt):
            earlier = session.all("add/receipt", **self._receipt)[0]
            result.added, result.skipped_duplicates = earlier["added"], earlier["skipped_duplicates"]
            result.repeated = True
            return
        for chunk in self._chunks(items):
            self._store_chunk(session, chunk)
        result.rejected.sort(key=lambda rejected: rejected.index)
        if self._options.on_error == "stop":
            del result.rejected[1:]
        if self._all_or_nothing and result.rejected:
            result.added = 0
        if self._options.dry_run or not result.added:
            raise _Undo
        session.execute("add/close_receipt", added=result.added, skipped=result.skipped_duplicates, **self._receipt)

    def was_committed(self, link: Link, again: bool) -> bool:
        """After a lost connection. Writing the same receipt waits out the first transaction, if it is still open."""
        with link.conn.transaction(force_rollback=True):
            link.execute("add/open_receipt", expires=True, **self._receipt | {"token": new_token().decode()})
            return bool(link.all("add/receipt", **self._receipt)[0]["ours"])

    def _reject(self, index: int, line: int | None, reference: object, error: QueueError) -> None:
        error.__traceback__ = error.__context__ = None
        self.result.rejected.append(Rejected(index, error, reference if isinstance(reference, str) else None, line))
        self._stopped = self._options.on_error == "stop"

    def _chunks(self, items: Iterable[Addable]) -> Iterator[list[_Entry]]:
        encode = self._queue.intake.item
        chunk: list[_Entry] = []
        size = 0
        for index, given in enumerate(items):
            if isinstance(given, BadRow):
                self._reject(index, given.line, None, given.error)
            else:
                item = given if isinstance(given, NewItem) else NewItem(given)
                try:
                    encoded = encode(item)
                except InvalidItem as error:
                    self._reject(index, item.line, item.reference, error)
                else:
                    chunk.append((index, item.line, encoded))
                    size += len(encoded[0])
                    if len(chunk) == _CHUNK_ITEMS or size > _CHUNK_BYTES:
                        yield chunk
                        chunk, size = [], 0
            if self._stopped:
                break
        if chunk:
            yield chunk

    def _store_chunk(self, session: Session, chunk: list[_Entry]) -> None:
        queue = self._queue
        ids: list[str] = session.value("add/reserve_ids", count=len(chunk)).split(",")
        if queue.settings.unique_references:
            left_out = self._claim_references(session, chunk, ids)
        else:
            left_out = self._already_present(session, chunk) if self._options.skip_duplicates else set()
        if left_out:
            chunk = [entry for position, entry in enumerate(chunk) if position not in left_out]
            ids = [item_id for position, item_id in enumerate(ids) if position not in left_out]
        self.result.added += len(chunk)
        if chunk and not (self._all_or_nothing and self.result.rejected):
            session.copy("add/copy", self._rows(session, chunk, ids))
            session.execute("add/enqueue", queue=queue.id, ids=_array(ids))

    def _rows(self, session: Session, chunk: list[_Entry], ids: list[str]) -> bytes:
        terms = session.all("add/terms", queue=self._queue.id)[0]
        shared = b"%d\t%s\t%s" % (self._queue.id, _text(terms["now"]), _text(self._queue.db.actor))
        # The SLA rule of queues.add_checked(), which COPY goes round.
        sla_priority = b"0" if terms["deadline"] else None
        sla_deadline, sla_risk = _text(terms["deadline"]), _text(terms["risk_deadline"])
        return b"".join(
            [
                b"%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n"
                % (
                    item_id.encode(),
                    shared,
                    _NULL if reference is None else _text(reference),
                    sla_priority or priority,
                    deadline or sla_deadline,
                    risk or (_NULL if deadline else sla_risk),
                    postpone or _NULL,
                    _NULL if progress is None else _text(progress),
                    # JSON has no raw tab or line break.
                    data.replace(b"\\", b"\\\\"),
                )
                for item_id, (_, _, (data, reference, priority, deadline, risk, postpone, progress)) in zip(
                    ids, chunk, strict=True
                )
            ]
        )

    def _claim_references(self, session: Session, chunk: list[_Entry], ids: list[str]) -> set[int]:
        """Returns the positions that must be left out."""
        references = [encoded[1] for _, _, encoded in chunk]
        given = {"queue": self._queue.id, "references": orjson.dumps(references).decode(), "ids": _array(ids)}
        if session.value("add/claim_references", **given) == len(chunk):
            return set()
        skipping = self._options.skip_duplicates
        duplicates = session.all("add/duplicates", **given)
        if skipping:
            self.result.skipped_duplicates += len(duplicates)
            return {duplicate["position"] for duplicate in duplicates}
        # Only what others have committed can be named. Our own ids may yet be rolled back.
        messages = {
            row["holder"]: row["message"]
            for row in self._queue.db.store.all(
                "add/committed_holders", queue=self._queue.id, references=given["references"]
            )
        }
        for duplicate in duplicates:
            position, holder = duplicate["position"], duplicate["holder"]
            index, line, (_, reference, *_) = chunk[position]
            self._reject(index, line, reference, _duplicate_error(reference or "", holder, messages.get(holder)))
            if self._stopped:
                session.execute("add/unclaim_references", **given | {"ids": _array(ids[position:])})
                return set(range(position, len(chunk)))
        return {duplicate["position"] for duplicate in duplicates}

    def _already_present(self, session: Session, chunk: list[_Entry]) -> set[int]:
        references = [encoded[1] for _, _, encoded in chunk]
        rows = session.all("add/present", queue=self._queue.id, references=orjson.dumps(references).decode())
        seen = {row["reference"] for row in rows}
        present = set()
        for position, reference in enumerate(references):
            if reference in seen:
                present.add(position)
            elif reference is not None:
                seen.add(reference)
        self.result.skipped_duplicates += len(present)
        return present


def _array(ids: list[str]) -> str:
    return "{" + ",".join(ids) + "}"


def _duplicate_error(reference: str, holder: int, message: str | None) -> DuplicateReference:
    if message is None:
        return DuplicateReference(
            f"Duplicate Reference: {reference!r} comes twice among these items. Remove one, or skip duplicates.",
            reference,
        )
    return DuplicateReference(message, reference, holder)
