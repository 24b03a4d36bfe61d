"""Creating, changing and looking at triggers. Each is known by its queue."""

import builtins
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from psycopg.types.json import Json, Jsonb

from ..model import codec
from ..model.checks import check_dag_id, name_key
from ..model.decisions import Decision, Reason, Verdict, decide
from ..model.errors import Conflict, InvalidSetting, NotFound, QueueNotFound
from ..model.jobs import Job, JobState
from ..model.scaling import Load
from ..model.settings import QueueDefinition
from ..model.triggers import TRIGGER_SETTINGS, Trigger, TriggerSettings
from ..store.session import Row, Session
from . import admin, situation, trigger_state
from .admin import with_columns
from .situation import RIVAL, trigger_from
from .trigger_state import FRESH_START

if TYPE_CHECKING:
    from .database import Database
    from .queue import Queue

_JOBS_SHOWN_PER_DECISION = 10


def _job(row: Row) -> Job:
    row["state"] = JobState(row["state"])
    return Job(**row)


def _no_trigger(queue: "Queue") -> NotFound:
    return NotFound(
        f"The queue {queue.name!r} has no trigger. Declare one with queue_dag and unpause that DAG, "
        "or create one with `airflow-queues trigger create`."
    )


def _already_has_one(row: Row) -> Conflict:
    origin = "is declared by" if row["declaration"] is not None else "starts"
    return Conflict(
        f"A queue has one trigger, and {row['queue']!r} already has one, which {origin} the DAG {row['dag_id']!r}. "
        "Remove that trigger first, or use another queue."
    )


def _check_free(row: Row | None, dag_id: str, take_over: bool) -> None:
    if row is not None and row["dag_id"] != dag_id and not (row["lapsed"] and take_over):
        raise _already_has_one(row)


def _read_only(row: Row) -> Conflict:
    return Conflict(
        f"The trigger of {row['queue']!r} is declared in the code of the DAG {row['dag_id']!r}. "
        "Change it there; here it can only be switched off and on."
    )


class Triggers:
    def __init__(self, db: "Database") -> None:
        self._db = db

    def list(self) -> builtins.list[Trigger]:
        return [trigger_from(row) for row in self._db.store.all("triggers/read", queue=None)]

    def find(self, queue: str) -> Trigger | None:
        row = self._db.store.one("triggers/read", queue=self._db.queue(queue).id)
        return None if row is None else trigger_from(row)

    def get(self, queue: str) -> Trigger:
        return trigger_from(self._row(queue))

    def create(self, queue: str, dag_id: str | None = None, **settings: Any) -> Trigger:
        """The settings are the fields of TriggerSettings. Without `dag_id` it starts the DAG that the queue has."""
        found = self._db.queue(queue)
        columns = self._columns(found, TriggerSettings().changed(**settings))
        with self._locked(found) as (session, row):
            if row is not None:
                raise _already_has_one(row)
            self._insert(session, found, dag_id, columns)
        return self.get(queue)

    def update(self, queue: str, dag_id: str | None = None, **changes: Any) -> Trigger:
        """None restores a setting's default. A new `dag_id` becomes the DAG of the queue's SLA too."""
        found = self._db.queue(queue)
        if dag_id is not None:
            check_dag_id(dag_id)
        with self._locked(found) as (session, row):
            if row is None:
                raise _no_trigger(found)
            if row["declaration"] is not None:
                raise _read_only(row)
            columns = self._columns(found, trigger_from(row).settings.changed(**changes))
            self._replace(session, row, dag_id or row["dag_id"], columns)
        return self.get(queue)

    def switch(self, queue: str, on: bool) -> Trigger:
        """Switching on also ends any back-off, and forgets a `disable_at` that has passed."""
        found = self._db.queue(queue)
        with self._locked(found) as (session, row):
            if row is None:
                raise _no_trigger(found)
            columns: dict[str, Any] = {"enabled": on, "disabled_because": None if on else f"by {self._db.actor}"}
            if on:
                passed = row["disable_at"] is not None and row["disable_at"] <= row["now"]
                columns |= FRESH_START | ({"disable_at": None} if passed else {})
            trigger_state.change(session, found.id, **columns)
            session.execute("wake/trigger", queue=found.id, cause="switched_on" if on else "switched_off")
        return self.get(queue)

    def delete(self, queue: str) -> None:
        """One that is declared in code can be deleted only after its DAG has stopped declaring it."""
        found = self._db.queue(queue)
        with self._locked(found) as (session, row):
            if row is None:
                raise _no_trigger(found)
            if row["declaration"] is not None and not row["lapsed"]:
                raise _read_only(row)
            trigger_state.remove(session, found.id)

    def declare(
        self, queue: str | QueueDefinition, dag_id: str, settings: dict[str, Any], *, take_over: bool = False
    ) -> None:
        """For DAG code. With `take_over`, it replaces another DAG's declaration that has lapsed."""
        admin.create_if_missing(self._db, str(queue))
        # A DAG that is about to be refused must not change the queue of the one that has it.
        standing = self._db.store.one("triggers/read", queue=self._db.queue(str(queue)).id)
        _check_free(standing, dag_id, take_over)
        found = self._db.queue(queue)
        declaration = codec.to_json(settings)
        columns = self._columns(found, TriggerSettings().changed(**settings))
        with self._locked(found) as (session, row):
            columns |= {"declaration": Jsonb(declaration), "declared_at": session.value("session/now")}
            _check_free(row, dag_id, take_over)
            if row is None:
                self._insert(session, found, dag_id, columns)
            else:
                if row["dag_id"] == dag_id and row["declaration"] == declaration:
                    columns = {"declared_at": columns["declared_at"]}
                self._replace(session, row, dag_id, columns)

    def report_refusal(self, queue: str, dag_id: str, problem: str) -> None:
        """A declaration is refused after its file was parsed, too late for an import error."""
        queue_id = self._db.queue(queue).id
        message = f"The trigger that the DAG {dag_id!r} declares was refused. {problem}"
        with self._db.store.transaction() as session:
            row = trigger_state.lock(session, queue_id)
            if row is None or row["dag_id"] == dag_id:
                session.execute("triggers/alert_unless_open", queue=queue_id, kind="trigger_refused", message=message)
            else:
                trigger_state.alert_once(session, queue_id, "trigger_refused", "error", message, RIVAL + dag_id)

    def withdraw_rival(self, queue: str, dag_id: str) -> None:
        self._db.store.execute("triggers/end_episode", queue=self._db.queue(queue).id, episode=RIVAL + dag_id)

    def renew(self, declarations: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
        """Confirms (queue, DAG id) declarations, and returns those that still stand."""
        rows = self._db.store.all(
            "triggers/renew",
            keys=[name_key(queue) for queue, _ in declarations],
            dag_ids=[dag_id for _, dag_id in declarations],
        )
        return {declarations[row["position"]] for row in rows}

    def explain(self, queue: str) -> Verdict:
        """What the trigger would decide now. It changes nothing."""
        return decide(situation.read(self._db.store, self._row(queue)).situation)

    def explain_many(self, queues: Sequence[str]) -> builtins.list[Verdict]:
        """For those of the queues that have a trigger, by name."""
        keys = {name_key(queue) for queue in queues}
        rows = [row for row in self._db.store.all("triggers/read", queue=None) if name_key(row["queue"]) in keys]
        return [decide(found) for found in situation.read_many(self._db.store, rows)]

    def decisions(self, queue: str, limit: int = 20) -> builtins.list[Decision]:
        """Newest first."""
        rows = self._db.store.all("triggers/decisions", queue=self._db.queue(queue).id, limit=limit)
        ids = [row["id"] for row in rows if row["started"]]
        jobs = [_job(row) for row in self._db.store.all("jobs/of_decisions", ids=ids, each=_JOBS_SHOWN_PER_DECISION)]
        return [
            Decision(
                row["id"],
                row["at"],
                row["cause"],
                Reason(row["reason"]),
                row["started"],
                Load(**row["load"]),
                tuple(job for job in jobs if job.decision_id == row["id"]),
            )
            for row in rows
        ]

    def jobs(self, queue: str, *, live: bool = False, limit: int = 50) -> builtins.list[Job]:
        """Newest first."""
        return [
            _job(row)
            for row in self._db.store.all("jobs/recent", queue=self._db.queue(queue).id, live=live, limit=limit)
        ]

    def _row(self, queue: str) -> Row:
        found = self._db.queue(queue)
        row = self._db.store.one("triggers/read", queue=found.id)
        if row is None:
            raise _no_trigger(found)
        return row

    @contextmanager
    def _locked(self, queue: "Queue") -> Iterator[tuple[Session, Row | None]]:
        with self._db.store.transaction() as session:
            if session.one("queues/lock", key=name_key(queue.name)) is None:
                raise QueueNotFound.named(queue.name)
            yield session, trigger_state.lock(session, queue.id)

    def _columns(self, queue: "Queue", settings: TriggerSettings) -> dict[str, Any]:
        columns = {name: getattr(settings, name) for name in TRIGGER_SETTINGS if name != "calendar"}
        zone, columns["calendar_id"] = settings.timezone or queue.settings.timezone, None
        if (given := settings.calendar) is not None:
            calendar = self._db.calendar(given) if isinstance(given, str) else given
            settings.check_zone_of(calendar)
            zone, columns["calendar_id"] = calendar.timezone, self._db.calendars.ensure(given)
        return columns | {
            "disable_at": settings.disable_time(zone),
            "conf": Json(settings.conf) if settings.conf else None,
        }

    @staticmethod
    def _insert(session: Session, queue: "Queue", dag_id: str | None, columns: dict[str, Any]) -> None:
        shared = session.all("queues/read", id=queue.id, key=None)[0]["dag_id"]
        if dag_id is None and shared is None:
            raise InvalidSetting("Name the DAG that the trigger is to start.", "dag_id")
        check_dag_id(dag_id or shared)
        if shared not in (None, dag_id or shared):
            raise Conflict(
                f"A queue has one DAG, which its SLA and its trigger share, and that of {queue.name!r} is {shared!r}. "
                "Use that DAG, or change the queue's first."
            )
        session.execute(with_columns("triggers/insert", columns), queue=queue.id, **columns)
        session.execute("triggers/set_dag", queue=queue.id, dag_id=dag_id or shared)
        session.execute("wake/trigger", queue=queue.id, cause="created")

    @staticmethod
    def _replace(session: Session, row: Row, dag_id: str, columns: dict[str, Any]) -> None:
        queue_id = row["queue_id"]
        if dag_id != row["dag_id"]:
            columns = columns | {"episodes": [], "failed_items": 0}
            session.execute("jobs/cancel_unlaunched", queue=queue_id, keep=0)
            session.execute("triggers/set_dag", queue=queue_id, dag_id=dag_id)
        trigger_state.change(session, queue_id, **columns | FRESH_START)
        session.execute("wake/trigger", queue=queue_id, cause="changed")
