"""The way in: a database of queues."""

import copy
import getpass
from collections.abc import Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

from ..model.calendars import Calendar
from ..model.checks import check_duration, name_key
from ..model.errors import QueueNotFound
from ..model.filters import ItemFilter
from ..model.items import Item
from ..model.jobs import RunTask
from ..model.payload import text_problem
from ..model.settings import QueueDefinition
from ..store.store import Store
from . import admin, search
from .heartbeat import Heartbeat
from .queue import Queue
from .sweeper import Sweeper

if TYPE_CHECKING:
    from .alerts import Alerts
    from .calendars import Calendars
    from .review import Reviews
    from .sla_check import Slas
    from .stats import Stats
    from .triggers import Triggers


def connect(
    dsn: str,
    *,
    actor: str | None = None,
    listen_dsn: str | None = None,
    pooled: bool | None = None,
    patience: timedelta = timedelta(seconds=30),
) -> "Database":
    """Opens the queue database. The result may be shared between threads.

    `actor` is who the history names. `pooled` says whether a pooler such as PgBouncer is in between, which is otherwise
    detected; `listen_dsn` is a direct way round it for wake-ups, which are otherwise polled for. `patience` is how long
    a call waits for a database that has gone away.
    """
    seconds = check_duration(patience, "patience", zero_allowed=True).total_seconds()
    store = Store(dsn, listen_dsn=listen_dsn, pooled=pooled, patience=seconds)
    store.open()
    return Database(store, actor or _login())


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # Containers often run under an id that has no name.
        return "unknown"


class Database:
    def __init__(self, store: Store, actor: str) -> None:
        self.store = store
        self.actor = actor
        self.task: RunTask | None = None
        self.sweeper = Sweeper(store)
        self.heartbeat = Heartbeat(store, self.sweeper)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.heartbeat.stop()
        self.store.close()

    def acting_as(self, actor: str, task: RunTask | None = None) -> Self:
        """The same connections, under another name. With `task`, what is taken belongs to that DAG run."""
        other = copy.copy(self)
        other.actor, other.task = actor, task
        return other

    def migrate(self) -> bool:
        """Creates or upgrades the `queues` schema, and returns whether there was anything to do."""
        return self.store.migrate()

    def create_queue(self, name: str, **settings: Any) -> Queue:
        """The settings are the fields of QueueSettings."""
        admin.create(self, name, settings)
        return self.queue(name)

    def queue(self, name: str | QueueDefinition) -> Queue:
        """Given a definition, it first creates the queue or brings it into line."""
        if isinstance(name, QueueDefinition):
            admin.apply_definition(self, name)
        text = str(name)
        row = None if text_problem(text) else self.store.one("queues/read", id=None, key=name_key(text))
        if row is None:
            raise QueueNotFound.named(text[:100])
        return Queue(self, row)

    def queues(self) -> list[Queue]:
        return [Queue(self, row) for row in self.store.all("queues/read", id=None, key=None)]

    def item(self, item_id: int) -> Item:
        """From whichever queue has it."""
        return search.item_anywhere(self, item_id)

    def search(
        self,
        where: ItemFilter | None = None,
        *,
        queues: Iterable[Queue] | None = None,
        offset: int = 0,
        limit: int = 100,
    ) -> list[Item]:
        """The matches in all or some queues: the oldest queue first, and in each the oldest item first."""
        return search.across(self, where, queues, offset, limit)

    @property
    def reviews(self) -> "Reviews":
        from .review import Reviews

        return Reviews(self)

    @property
    def stats(self) -> "Stats":
        from .stats import Stats

        return Stats(self)

    @property
    def triggers(self) -> "Triggers":
        from .triggers import Triggers

        return Triggers(self)

    def calendar(self, name: str) -> Calendar:
        return self.calendars.get(name)

    @property
    def calendars(self) -> "Calendars":
        from .calendars import Calendars

        return Calendars(self)

    @property
    def sla(self) -> "Slas":
        from .sla_check import Slas

        return Slas(self)

    @property
    def alerts(self) -> "Alerts":
        from .alerts import Alerts

        return Alerts(self)
