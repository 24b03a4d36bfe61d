"""Creating, changing and deleting queues."""

from typing import TYPE_CHECKING, Any

from psycopg.sql import SQL, Composed, Identifier, Placeholder
from psycopg.types.json import Json, Jsonb

from ..model.checks import check_name, name_key
from ..model.errors import Conflict, QueueNotFound
from ..model.settings import QUEUE_SETTINGS, SCHEMA_SETTINGS, QueueDefinition, QueueSettings, RetentionAction
from ..store.session import Row, Session
from ..store.sql import query

if TYPE_CHECKING:
    from .database import Database
    from .queue import Queue

_PLAIN_COLUMNS = tuple(name for name in QUEUE_SETTINGS if name not in (*SCHEMA_SETTINGS, "sla_calendar"))


def settings_from(row: Row) -> QueueSettings:
    stored = {name: row[name] for name in QUEUE_SETTINGS}
    stored["retention_action"] = RetentionAction(row["retention_action"])
    return QueueSettings(**stored)


def with_columns(name: str, columns: dict[str, Any]) -> Composed:
    """Fills a query's {columns} and {values}."""
    return SQL(query(name)).format(
        columns=SQL(", ").join(map(Identifier, columns)), values=SQL(", ").join(map(Placeholder, columns))
    )


def create(db: "Database", name: str, settings: dict[str, Any]) -> None:
    name = check_name(name)
    calendar = _calendar_column(db, QueueSettings().changed(**settings), settings)
    with db.store.transaction() as session:
        if not _insert(session, name):
            raise Conflict(f"A queue named {name!r} already exists. Open it with db.queue(), or choose another name.")
        _change(session, name, settings, calendar)


def create_if_missing(db: "Database", name: str) -> None:
    with db.store.transaction() as session:
        _insert(session, check_name(name))


def update(queue: "Queue", changes: dict[str, Any]) -> None:
    calendar = _calendar_column(queue.db, queue.settings.changed(**changes), changes)
    with queue.db.store.transaction() as session:
        _change(session, queue.name, changes, calendar)


def apply_definition(db: "Database", definition: QueueDefinition) -> None:
    """Writes only when the definition differs from the last one applied, so a restart undoes nobody's change."""
    wanted = definition.to_json()["settings"]
    row = db.store.one("queues/read", id=None, key=name_key(definition.name))
    applied = db.store.value("queues/definition", queue=row["id"]) if row else None
    if applied == wanted:
        return
    changes = dict.fromkeys(applied or ()) | definition.settings
    calendar = _calendar_column(db, QueueSettings().changed(**definition.settings), changes)
    with db.store.transaction() as session:
        _insert(session, definition.name)
        queue_id = _change(session, definition.name, changes, calendar)
        session.execute("queues/save_definition", queue=queue_id, settings=Jsonb(wanted))


def delete(queue: "Queue", force: bool) -> None:
    with queue.db.store.transaction() as session:
        _shut_out_producers(session, queue.id)
        unfinished = session.value("queues/unfinished", queue=queue.id)
        if unfinished and not force:
            raise Conflict(
                f"{queue.name!r} still has {unfinished:,} unfinished items, which would be lost. "
                "Finish or delete them first, or force the deletion."
            )
        session.execute("queues/delete", queue=queue.id)


def _calendar_column(db: "Database", settings: QueueSettings, changes: dict[str, Any]) -> dict[str, Any]:
    if "sla_calendar" not in changes:
        return {}
    return {"sla_calendar_id": settings.sla_calendar and db.calendars.ensure(settings.sla_calendar)}


def _insert(session: Session, name: str) -> bool:
    defaults = {column: getattr(QueueSettings, column) for column in _PLAIN_COLUMNS}
    return session.value(with_columns("queues/insert", defaults), name=name, key=name_key(name), **defaults) is not None


def _change(session: Session, name: str, changes: dict[str, Any], calendar: dict[str, Any]) -> int:
    locked = session.one("queues/lock", key=name_key(name))
    if locked is None:
        raise QueueNotFound.named(name)
    queue_id: int = locked["id"]
    old = settings_from(session.all("queues/read", id=queue_id, key=None)[0])
    new = old.changed(**changes)
    if locked["has_trigger"] and new.dag_id != old.dag_id:
        raise Conflict(
            f"A queue has one DAG, and the trigger of {name!r} starts {old.dag_id!r}. Change the trigger's DAG instead."
        )
    if new.unique_references != old.unique_references:
        _switch_unique_references(session, queue_id, new.unique_references)

    columns = {column: getattr(new, column) for column in _PLAIN_COLUMNS} | calendar
    for setting in SCHEMA_SETTINGS:
        if (schema := getattr(new, setting)) != getattr(old, setting):
            columns[f"{setting}_id"] = (
                None if schema is None else session.value("queues/add_schema", queue=queue_id, body=Json(schema))
            )
    session.execute(with_columns("queues/update", columns), queue=queue_id, **columns)
    if new.paused != old.paused:
        session.execute("wake/trigger", queue=queue_id, cause="queue_paused" if new.paused else "queue_resumed")
    return queue_id


def _switch_unique_references(session: Session, queue_id: int, on: bool) -> None:
    _shut_out_producers(session, queue_id)
    if not on:
        session.execute("queues/free_references", queue=queue_id)
    elif clash := session.one("queues/claim_references", queue=queue_id):
        problem = (
            f"item {clash['first_id']} has no reference"
            if clash["reference"] is None
            else f"{clash['holders']} items share the reference {clash['reference']!r}"
        )
        raise Conflict(f"References cannot be made unique, because {problem}. Edit or delete those items first.")


def _shut_out_producers(session: Session, queue_id: int) -> None:
    session.execute("session/short_lock_wait")
    session.execute("queues/shut_out_producers", queue=queue_id)
