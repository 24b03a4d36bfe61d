"""A bulk add that happens once for a key, however often its caller is run again."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import psycopg

from ..model.errors import Conflict
from ..model.items import AddResult
from ..store.session import Undo
from ..store.tokens import new_token

if TYPE_CHECKING:
    from .queue import Queue


def add_once(
    queue: "Queue",
    key: str,
    content: str,
    add: Callable[[psycopg.Connection[Any]], AddResult],
    *,
    dry_run: bool = False,
) -> AddResult:
    """`content` stands for what is added. If a repeat brings other content, neither adding nor skipping it is safe."""
    token = new_token().decode()
    of_key, of_content = (
        {"queue": queue.id, "token": token, "key": "once:" + hashlib.sha256(repr(parts).encode()).hexdigest()}
        for parts in ([key], [key, content])
    )
    with suppress(Undo), queue.db.store.transaction() as session:
        if not session.execute("add/open_receipt", expires=False, **of_key):
            earlier = session.all("add/receipt", **of_key)[0]
            if not session.all("add/receipt", **of_content):
                raise Conflict(
                    f"An earlier try added {earlier['added']:,} item(s) to {queue.name!r}, and this try has different "
                    "ones, so nothing was added. Add them in a new run or under another key, skipping duplicates."
                )
            return AddResult(earlier["added"], skipped_duplicates=earlier["skipped_duplicates"], repeated=True)
        result = add(session.conn)
        if dry_run or not result.added:
            raise Undo
        session.execute("add/open_receipt", expires=False, **of_content)
        session.execute("add/close_receipt", added=result.added, skipped=result.skipped_duplicates, **of_key)
    return result
