"""The queues as one user may see and change them. Pages and both APIs reach the database only through this."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any

from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.utils.session import create_session
from fastapi import Depends, Request
from sqlalchemy import select

from ..model.checks import check_dag_id, check_text
from ..model.errors import InvalidSetting, ItemNotFound, NotPermitted, QueueNotFound
from ..model.items import Item
from ..model.jobs import RunTask
from ..model.triggers import Trigger
from ..queues.alerts import Alert
from ..queues.calendars import StoredCalendar
from ..queues.database import Database
from ..queues.queue import Queue
from .connection import SharedDatabase
from .rights import Right, Rights

HTTP_LEASE = timedelta(hours=24)

_ASK = "Ask an Airflow administrator for a role that has it."


def _present_dags(dag_ids: Iterable[str]) -> list[str]:
    with create_session() as session:
        return sorted(session.scalars(select(DagModel.dag_id).where(DagModel.dag_id.in_(dag_ids), ~DagModel.is_stale)))


class Access:
    def __init__(self, rights: Rights, shared: SharedDatabase) -> None:
        self._rights = rights
        self._shared = shared
        self.name: str = rights.user.get_name()

    @cached_property
    def db(self) -> Database:
        """Acts under the user's name, and checks no rights."""
        return self._shared.get().acting_as(self.name)

    def act_for_run(self, dag_id: str, run_id: str) -> None:
        """What is taken from now on belongs to that DAG run."""
        self._require_run(dag_id)
        check_text(run_id, "run_id", 250, InvalidSetting)
        with create_session() as session:
            state = session.scalar(select(DagRun.state).where(DagRun.dag_id == dag_id, DagRun.run_id == run_id))
        if state != "running":
            raise InvalidSetting(
                f"The DAG {dag_id!r} has no running run {run_id!r}. Name one that is, or no job.", "job"
            )
        self.db = self.db.acting_as(self.name, RunTask(dag_id, run_id))

    # Rights

    def can(self, right: Right, queue: Queue | None = None) -> bool:
        try:
            self.require(right, queue)
        except NotPermitted:
            return False
        return True

    def require(self, right: Right, queue: Queue | None = None) -> None:
        dag_id = None if queue is None else queue.settings.dag_id
        if not self._rights.has(right, dag_id):
            place = "" if queue is None else f" for {queue.name!r}"
            raise NotPermitted(f"{self.name} lacks the right to {right}{place}. {_ASK}")
        if right is not Right.CREATE_ITEMS or queue is None or dag_id is None:
            return
        if not self._rights.runs_dag(dag_id) and self.db.triggers.find(queue.name):
            self._require_run(dag_id)

    def can_see_dag(self, dag_id: str) -> bool:
        return self._rights.sees_dag(dag_id)

    def runnable_dags(self) -> list[str]:
        return _present_dags(filter(self._rights.runs_dag, self._rights.editable_dags()))

    def _require_run(self, dag_id: str) -> None:
        check_dag_id(dag_id)
        if not self._rights.runs_dag(dag_id):
            raise NotPermitted(f"This takes the right to run the DAG {dag_id!r}, which {self.name} lacks. {_ASK}")

    # Queues and items. A queue that the user may not see is answered for as if it did not exist.

    def queue(self, name: str, right: Right = Right.VIEW_QUEUES) -> Queue:
        queue = self.db.queue(name)
        if not self.can(Right.VIEW_QUEUES, queue):
            raise QueueNotFound.named(name)
        self.require(right, queue)
        return queue

    def queues(self, right: Right = Right.VIEW_QUEUES) -> list[Queue]:
        return [queue for queue in self._visible_queues if self.can(right, queue)]

    @cached_property
    def _visible_queues(self) -> list[Queue]:
        return [queue for queue in self.db.queues() if self.can(Right.VIEW_QUEUES, queue)]

    def item(self, item_id: int, right: Right = Right.VIEW_ITEMS) -> tuple[Queue, Item]:
        try:
            item = self.db.item(item_id)
            queue = self.queue(item.queue, Right.VIEW_ITEMS)
        except (ItemNotFound, QueueNotFound):
            raise ItemNotFound(f"There is no item {item_id}. Check the id; retention may have removed it.") from None
        self.require(right, queue)
        return queue, item

    def create_queue(self, name: str, /, **settings: Any) -> Queue:
        self.require(Right.CREATE_QUEUES)
        self._require_sight(settings.get("dag_id"))
        return self.db.create_queue(name, **settings)

    def update_queue(self, name: str, /, **changes: Any) -> Queue:
        queue = self.queue(name, Right.EDIT_QUEUES)
        self._require_sight(changes.get("dag_id"))
        queue.update(**changes)
        return queue

    def _require_sight(self, dag_id: str | None) -> None:
        if dag_id is not None:
            check_dag_id(dag_id)
            if not self.can_see_dag(dag_id):
                raise NotPermitted(f"This takes the right to see the DAG {dag_id!r}, which {self.name} lacks. {_ASK}")

    # Triggers

    def create_trigger(self, name: str, /, dag_id: str | None = None, **settings: Any) -> Trigger:
        queue = self.queue(name, Right.CREATE_TRIGGERS)
        if (target := dag_id or queue.settings.dag_id) is not None:
            self._require_target(target)
        return self.db.triggers.create(queue.name, target, **settings)

    def update_trigger(self, name: str, /, dag_id: str | None = None, **changes: Any) -> Trigger:
        queue = self.queue(name, Right.EDIT_TRIGGERS)
        if dag_id is not None and dag_id != queue.settings.dag_id:
            self._require_target(dag_id)
        elif queue.settings.dag_id is not None:
            self._require_run(queue.settings.dag_id)
        return self.db.triggers.update(queue.name, dag_id, **changes)

    def switch_trigger(self, name: str, on: bool) -> Trigger:
        queue = self.queue(name, Right.EDIT_TRIGGERS)
        if on and queue.settings.dag_id is not None:
            self._require_run(queue.settings.dag_id)
        return self.db.triggers.switch(queue.name, on)

    def _require_target(self, dag_id: str) -> None:
        self._require_run(dag_id)
        if not _present_dags([dag_id]):
            raise InvalidSetting(
                f"Airflow has no DAG {dag_id!r}. Check the id, and that its file has parsed.", "dag_id"
            )

    # What belongs to several queues

    def calendars(self) -> list[StoredCalendar]:
        self.require(Right.VIEW_CALENDARS)
        visible = set(self._names(Right.VIEW_QUEUES))
        return [
            replace(stored, used_by=[name for name in stored.used_by if name in visible])
            for stored in self.db.calendars.list()
        ]

    def alerts(self, **where: Any) -> list[Alert]:
        return self.db.alerts.list(**self._alerts_within(Right.VIEW_QUEUES, where))

    def count_alerts(self, **where: Any) -> int:
        return self.db.alerts.count(**self._alerts_within(Right.VIEW_QUEUES, where))

    def acknowledge(self, ids: Iterable[int]) -> int:
        """Passes over the alerts of queues whose items the user may not edit."""
        return self.db.alerts.acknowledge(ids, **self._alerts_within(Right.EDIT_ITEMS, {}))

    def acknowledge_all(self, **where: Any) -> int:
        return self.db.alerts.acknowledge_all(**self._alerts_within(Right.EDIT_ITEMS, where))

    def _alerts_within(self, right: Right, where: dict[str, Any]) -> dict[str, Any]:
        if where.get("queue"):
            self.queue(where["queue"], right)
        return where | {"queues": self._names(right)}

    def _names(self, right: Right) -> list[str]:
        return [queue.name for queue in self.queues(right)]


async def _access(request: Request) -> AsyncIterator[Access]:
    shared: SharedDatabase = request.app.state.database
    async with shared.turn():
        yield Access(request.state.queue_rights, shared)


AccessDep = Annotated[Access, Depends(_access, scope="function")]
