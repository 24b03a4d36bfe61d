"""Running queries on one connection."""

from collections.abc import Iterable, Sequence
from typing import Any

import psycopg
from psycopg.rows import dict_row, tuple_row
from psycopg.sql import SQL, Composed

from .sql import query

Row = dict[str, Any]
Arguments = Sequence[bytes | None]
# The name of a query, or SQL composed from one.
Query = str | SQL | Composed


class Undo(Exception):
    """Leaves a transaction without committing."""


class Session:
    def __init__(self, conn: psycopg.Connection[Any]) -> None:
        self.conn = conn

    def _cursor(self, sql: Query, params: dict[str, Any]) -> psycopg.Cursor[Row]:
        # Made here because a caller's connection may have its own cursor and row types.
        cursor = psycopg.Cursor(self.conn, row_factory=dict_row)
        if isinstance(sql, str):
            return cursor.execute(query(sql), params)
        # Composed SQL varies with its filters, whose values a shared plan would ignore.
        return cursor.execute(sql, params, prepare=False)

    def execute(self, sql: Query, /, **params: Any) -> int:
        """Returns the number of rows affected."""
        return self._cursor(sql, params).rowcount

    def all(self, sql: Query, /, **params: Any) -> list[Row]:
        return self._cursor(sql, params).fetchall()

    def one(self, sql: Query, /, **params: Any) -> Row | None:
        return self._cursor(sql, params).fetchone()

    def value(self, sql: Query, /, **params: Any) -> Any:
        """The first column of the first row, or None."""
        row = self.one(sql, **params)
        return None if row is None else next(iter(row.values()))

    def call(self, name: str, arguments: Arguments) -> list[tuple[Any, ...]]:
        """Runs a query with $n parameters, given as text."""
        text = [None if argument is None else argument.decode() for argument in arguments]
        return psycopg.RawCursor(self.conn, row_factory=tuple_row).execute(query(name), text, binary=True).fetchall()

    def copy(self, statement: str, blocks: Iterable[bytes]) -> None:
        with psycopg.Cursor(self.conn).copy(statement) as copy:
            for block in blocks:
                copy.write(block)
