"""One connection of our own, with a fast path for the few statements that run once per item."""

from datetime import timedelta
from typing import Any

import orjson
import psycopg
from psycopg import abc, errors, generators, pq
from psycopg.adapt import Dumper, Transformer
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq.abc import PGresult
from psycopg.types.json import set_json_dumps, set_json_loads

from ..model.errors import InvalidSetting
from .session import Arguments, Session
from .sql import query

# A dead network must be noticed well within a lease.
_DEFAULTS: dict[str, Any] = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 3,
    "keepalives_count": 3,
    "tcp_user_timeout": 20_000,
    "fallback_application_name": "airflow-queues",
}


class _SecondsDumper(Dumper):
    """Writes no days, which Postgres would stretch or shrink across a daylight-saving change."""

    oid = psycopg.postgres.types["interval"].oid

    def dump(self, obj: timedelta) -> bytes:
        return b"%.6f seconds" % obj.total_seconds()


def parse_dsn(dsn: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(dsn)
    except (psycopg.ProgrammingError, TypeError, AttributeError):
        # The driver's message can quote the password.
        given = None
    if given is None or _has_spilled_password(dsn, given):
        raise InvalidSetting(
            "That is not a Postgres connection string. Write it as postgresql://user:password@host:5432/database, "
            "with special characters percent-encoded.",
            "dsn",
        )
    return {**_DEFAULTS, **given, "client_encoding": "utf8"}


def _has_spilled_password(dsn: str, given: dict[str, Any]) -> bool:
    """A bare @ or / in a URL's password makes libpq take the rest for the host or port, which its errors quote."""
    address = dsn.partition("?")[0] if dsn.startswith(("postgres://", "postgresql://")) else ""
    return address.count("@") > ("user" in given or "password" in given)


class Link(Session):
    def __init__(self, parameters: dict[str, Any], pooled: bool | None) -> None:
        super().__init__(psycopg.connect(**parameters, autocommit=True, prepare_threshold=None))
        self.conn.adapters.register_dumper(timedelta, _SecondsDumper)
        set_json_dumps(orjson.dumps, self.conn)
        set_json_loads(orjson.loads, self.conn)
        # A pooler such as PgBouncer gives each client a made-up process id.
        self.pooled: bool = self.value("session/pid") != self.conn.info.backend_pid if pooled is None else pooled
        if not self.pooled:
            self.conn.prepare_threshold = 2
            self.execute("session/configure")
        self._prepared: dict[str, bytes] = {}
        self._loaders: dict[str, abc.Transformer] = {}

    def call(self, name: str, arguments: Arguments) -> list[tuple[Any, ...]]:
        """Goes straight to libpq, past the cost of a cursor."""
        pgconn = self.conn.pgconn
        # In a transaction, a statement that turns out to be deallocated could not be tried again.
        if self.pooled or not self.idle:
            pgconn.send_query_params(query(name).encode(), arguments, result_format=pq.Format.BINARY)
        else:
            statement = self._prepared.get(name) or self._prepare(name)
            pgconn.send_query_prepared(statement, arguments, result_format=pq.Format.BINARY)
        try:
            result = self._result()
        except errors.InvalidSqlStatementName:
            # psycopg deallocates every statement, ours too, when it rolls back.
            del self._prepared[name]
            return self.call(name, arguments)
        loader = self._loaders.get(name)
        if loader is None:
            loader = self._loaders[name] = Transformer(self.conn)
            loader.set_pgresult(result)
        else:
            loader.set_pgresult(result, set_loaders=False)
        return loader.load_rows(0, result.ntuples, tuple)

    def _prepare(self, name: str) -> bytes:
        self.conn.pgconn.send_prepare(name.encode(), query(name).encode())
        self._result()
        self._prepared[name] = name.encode()
        return name.encode()

    def _result(self) -> PGresult:
        result: PGresult = self.conn.wait(generators.execute(self.conn.pgconn))[-1]
        if result.status == pq.ExecStatus.FATAL_ERROR:
            error = errors.error_from_result(result)
            # libpq's own reports of a broken connection have no SQLSTATE.
            raise error if error.sqlstate else psycopg.OperationalError(str(error))
        return result

    @property
    def idle(self) -> bool:
        return self.conn.pgconn.transaction_status == pq.TransactionStatus.IDLE
