"""One run of a command: its arguments, and the database that they point at."""

import os
from argparse import Namespace
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from ..model.errors import InvalidInput
from . import local_airflow

if TYPE_CHECKING:
    from ..model.items import Item
    from ..queues.database import Database
    from ..queues.queue import Queue

# Someone is waiting at the terminal.
_PATIENCE = timedelta(seconds=5)


class Call:
    def __init__(self, args: Namespace, in_airflow: bool) -> None:
        self.args = args
        self._in_airflow = in_airflow
        self._dsn: str | None = args.dsn
        if self._dsn is None and args.conn_id is None and not in_airflow:
            self._dsn = os.environ.get("AIRFLOW_QUEUES_DSN") or None

    @property
    def airflow_at_hand(self) -> bool:
        return self._in_airflow or self._dsn is None

    @cached_property
    def db(self) -> "Database":
        if self._dsn is None:
            return local_airflow.open_connection(self.args.conn_id, _PATIENCE)
        if self.args.conn_id is not None:
            raise InvalidInput("Give either --dsn or --conn-id, not both.", "dsn")
        if not self._dsn.strip():
            # libpq would take it to mean the local default database.
            raise InvalidInput("--dsn is empty. Give a connection string, or leave the option out.", "dsn")
        from ..queues.database import connect

        return connect(self._dsn, patience=_PATIENCE)

    @cached_property
    def queue(self) -> "Queue":
        return self.db.queue(self.args.queue)

    def find_item(self, item_id: int) -> tuple["Queue", "Item"]:
        item = self.db.item(item_id)
        return self.db.queue(item.queue), item

    def close(self) -> None:
        if "db" in vars(self):
            self.db.close()
