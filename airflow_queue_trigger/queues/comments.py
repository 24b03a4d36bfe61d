"""Comments on items."""

from typing import TYPE_CHECKING

from ..model.checks import check_text
from ..model.errors import InvalidInput, NotFound, NotPermitted
from ..model.filters import check_id
from ..model.history import Comment
from ..store.session import Session
from . import reading

if TYPE_CHECKING:
    from .queue import Queue

MAX_COMMENT_LENGTH = 10_000


def _checked(text: str) -> str:
    if stripped := check_text(text, "text", MAX_COMMENT_LENGTH, InvalidInput).strip():
        return stripped
    raise InvalidInput("The comment is empty. Write something first.", "text")


class Comments:
    def __init__(self, queue: "Queue") -> None:
        self._queue = queue
        self._db = queue.db

    def list(self, item_id: int) -> list[Comment]:
        """Oldest first, from every attempt of the item."""
        rows = self._db.store.all("comments/list", queue=self._queue.id, ids=reading.chain(self._queue, item_id))
        return [Comment(**row) for row in rows]

    def add(self, item_id: int, text: str) -> Comment:
        with self._db.store.transaction() as session:
            row = session.one(
                "comments/add", queue=self._queue.id, item=check_id(item_id), author=self._db.actor, text=_checked(text)
            )
        if row is None:
            raise reading.missing(self._queue, item_id)
        return Comment(**row)

    def edit(self, comment_id: int, text: str) -> Comment:
        with self._db.store.transaction() as session:
            self._check_author(session, comment_id)
            return Comment(**session.all("comments/edit", id=comment_id, text=_checked(text))[0])

    def delete(self, comment_id: int) -> None:
        with self._db.store.transaction() as session:
            self._check_author(session, comment_id)
            session.execute("comments/delete", id=comment_id)

    def _check_author(self, session: Session, comment_id: int) -> None:
        author = session.value("comments/author", queue=self._queue.id, id=check_id(comment_id))
        if author is None:
            raise NotFound(f"{self._queue.name!r} has no comment {comment_id}. It may have been removed already.")
        if author != self._db.actor:
            raise NotPermitted(f"Only its author, {author}, can change or remove this comment. Add your own instead.")
