"""Brings the `queues` schema up to date.

Tables change through the numbered files in migrations/, each applied once. Functions and views are in routines/, and
are all replaced whenever their text changes.
"""

import hashlib
from functools import cache
from pathlib import Path

from ..model.errors import QueueError, SchemaOutdated
from .session import Session


@cache
def _scripts(folder: str) -> list[str]:
    return [path.read_text(encoding="utf-8") for path in sorted((Path(__file__).parent / folder).glob("*.sql"))]


def _wanted() -> tuple[int, str]:
    return len(_scripts("migrations")), hashlib.sha256("".join(_scripts("routines")).encode()).hexdigest()


def _installed(session: Session) -> tuple[int, str]:
    row = session.one("migrate/version") if session.value("migrate/has_version") else None
    version, routines = (row["version"], row["routines"]) if row else (0, "")
    if version > _wanted()[0]:
        raise SchemaOutdated(
            "The `queues` schema belongs to a later release. Upgrade airflow-provider-queue-trigger on this machine."
        )
    return version, routines


def check(session: Session) -> None:
    installed = _installed(session)
    if installed != _wanted():
        state = "is outdated" if installed[0] else "is missing from this database"
        raise SchemaOutdated(f"The `queues` schema {state}. Run `airflow-queues migrate`, or db.migrate().")


def upgrade(session: Session) -> bool:
    """Run it in a transaction, so that an interrupted upgrade leaves nothing. Returns whether anything changed."""
    session.execute("migrate/lock")
    server = session.all("migrate/server")[0]
    if server["version"] < 140000 or server["encoding"] != "UTF8":
        raise QueueError(
            f"Queues need Postgres 14 or later and a UTF8 database, and this is version {server['version'] // 10000} "
            f"with {server['encoding']}. Point the connection at another database."
        )
    installed = _installed(session)
    if installed == _wanted():
        return False
    if not installed[0]:
        if not server["has_schema"]:
            session.execute("migrate/create_schema")
        session.execute("migrate/create_version")
    for script in _scripts("migrations")[installed[0] :] + _scripts("routines"):
        session.conn.execute(script)
    version, routines = _wanted()
    session.execute("migrate/record", version=version, routines=routines)
    return True
