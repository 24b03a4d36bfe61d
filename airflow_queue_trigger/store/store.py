"""Connections to the queue database: shared between threads, and remade when they break."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import psycopg
from psycopg import errors

from ..model.errors import QueueError
from . import migrate
from .errors import is_disconnection, translate
from .link import Link, parse_dsn
from .session import Query, Row, Session

T = TypeVar("T")

_MOST_IDLE_LINKS = 4
_RETRY_PAUSE = 0.25


class Store:
    """`patience` is how many seconds a call that is safe to repeat waits for a database that has gone away."""

    def __init__(self, dsn: str, *, listen_dsn: str | None, pooled: bool | None, patience: float) -> None:
        self._parameters = parse_dsn(dsn)
        self._listen_parameters = parse_dsn(listen_dsn) if listen_dsn else None
        self._pooled = pooled
        self.patience = patience
        self.disconnected_at = float("-inf")
        self._idle: list[Link] = []
        self._pid = os.getpid()
        self._schema_checked = False
        self._closed = False

    def open(self) -> None:
        """Fails at once if the database is out of reach."""
        with self._translating():
            self._give_back(self._borrow(check_schema=False))

    def close(self) -> None:
        self._closed = True
        self._drop_idle()

    def migrate(self) -> bool:
        with self.transaction(check_schema=False) as session:
            return migrate.upgrade(session)

    def listening_link(self) -> Link | None:
        """A new connection that can LISTEN, or None behind a pooler with no direct way round it."""
        link = Link(self._listen_parameters, None) if self._listen_parameters else Link(self._parameters, self._pooled)
        if link.pooled:
            link.conn.close()
            return None
        return link

    def repeatable(self, action: Callable[[Link, bool], T], keep_trying: Callable[[], bool] | None = None) -> T:
        """Runs an action that is safe to repeat, and tells it whether it may have run before."""
        give_up_at = None
        while True:
            link = None
            try:
                link = self._borrow()
                return action(link, give_up_at is not None)
            except psycopg.Error as error:
                if is_disconnection(error):
                    self._note_disconnection()
                elif not isinstance(error, errors.DeadlockDetected):
                    raise translate(error) from None
                if give_up_at is None:
                    # Perhaps only an idle connection had died, so the first repeat is immediate.
                    give_up_at = time.monotonic() + self.patience
                elif time.monotonic() < give_up_at or (keep_trying and keep_trying()):
                    time.sleep(_RETRY_PAUSE)
                else:
                    raise translate(error) from None
            finally:
                if link is not None:
                    self._give_back(link)

    # These four run one statement, and may run it twice. Put anything that must not repeat in a transaction.

    def all(self, sql: Query, /, **params: Any) -> list[Row]:
        return self.repeatable(lambda link, _: link.all(sql, **params))

    def one(self, sql: Query, /, **params: Any) -> Row | None:
        return self.repeatable(lambda link, _: link.one(sql, **params))

    def value(self, sql: Query, /, **params: Any) -> Any:
        return self.repeatable(lambda link, _: link.value(sql, **params))

    def execute(self, sql: Query, /, **params: Any) -> int:
        return self.repeatable(lambda link, _: link.execute(sql, **params))

    @contextmanager
    def transaction(self, *, check_schema: bool = True) -> Iterator[Link]:
        """Commits on leaving, and rolls back on an exception."""
        with self._translating():
            link = self._begin(check_schema)
            try:
                yield link
                link.conn.execute("COMMIT")
            except BaseException:
                self._roll_back(link)
                raise
            finally:
                self._give_back(link)

    @contextmanager
    def within(self, conn: psycopg.Connection[Any]) -> Iterator[Session]:
        """Works inside the transaction of a caller's connection. An exception undoes our part alone."""
        try:
            if not conn.autocommit:
                # With no transaction open yet, conn.transaction() would commit on leaving.
                conn.execute("SELECT")
            with conn.transaction():
                yield Session(conn)
        except psycopg.Error as error:
            raise translate(error) from None

    def _begin(self, check_schema: bool) -> Link:
        def begin() -> Link:
            link = self._borrow(check_schema)
            link.conn.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
            return link

        try:
            return begin()
        except psycopg.OperationalError:
            self._note_disconnection()
            return begin()

    @staticmethod
    def _roll_back(link: Link) -> None:
        try:
            link.conn.rollback()
        except psycopg.Error:
            link.conn.close()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            if is_disconnection(error):
                self._note_disconnection()
            raise translate(error) from None

    def _borrow(self, check_schema: bool = True) -> Link:
        if self._pid != os.getpid():
            # A forked child must neither use nor close its parent's sockets.
            self._idle, self._pid = [], os.getpid()
        try:
            link = self._idle.pop()
        except IndexError:
            if self._closed:
                raise QueueError(
                    "This database has been closed. Use it inside its `with connect(...)` block."
                ) from None
            link = Link(self._parameters, self._pooled)
        if check_schema and not self._schema_checked:
            try:
                migrate.check(link)
            except BaseException:
                self._give_back(link)
                raise
            self._schema_checked = True
        return link

    def _give_back(self, link: Link) -> None:
        if link.idle and len(self._idle) < _MOST_IDLE_LINKS and not self._closed:
            self._idle.append(link)
        else:
            link.conn.close()

    def _note_disconnection(self) -> None:
        self.disconnected_at = time.monotonic()
        self._drop_idle()

    def _drop_idle(self) -> None:
        try:
            while self._pid == os.getpid():
                self._idle.pop().conn.close()
        except IndexError:
            return
