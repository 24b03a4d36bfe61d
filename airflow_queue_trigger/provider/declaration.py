"""How a DAG file, whose parsing does no I/O, gets its trigger into the database.

The settings ride in an asset watcher. Airflow starts it when the DAG is unpaused, restarts it when they change, and
stops it when the DAG is paused or removed.
"""

import asyncio
import json
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.triggers.base import BaseEventTrigger, TriggerEvent

from ..model import codec
from ..model.errors import Conflict, InvalidInput, NotFound, QueueError
from ..model.settings import QueueDefinition

if TYPE_CHECKING:
    from ..queues.database import Database

# A declaration lapses after 30 seconds.
_RENEW_EVERY = 10.0


class _Renewals:
    """Renews all of one database's declarations in one statement."""

    def __init__(self) -> None:
        self.live = Counter[tuple[str, str]]()
        self._standing: set[tuple[str, str]] = set()
        self._renewed_at = 0.0
        self._lock = asyncio.Lock()

    async def stands(self, conn_id: str | None, key: tuple[str, str]) -> bool:
        from . import shared

        async with self._lock:
            if key not in self._standing or time.monotonic() > self._renewed_at + _RENEW_EVERY / 2:
                keys = list(+self.live)
                self._standing = await shared.call(conn_id, lambda db: db.triggers.renew(keys))
                self._renewed_at = time.monotonic()
        return key in self._standing


_renewals: defaultdict[str | None, _Renewals] = defaultdict(_Renewals)


class DeclareTrigger(BaseEventTrigger):
    """Never fires: an asset event could start only one run, so the dispatcher starts them."""

    def __init__(self, declaration: str) -> None:
        super().__init__()
        # One string, which Airflow's serialisers pass through unchanged and compare exactly.
        self.declaration = declaration

    @classmethod
    def of(
        cls, queue: str | QueueDefinition, dag_id: str, settings: dict[str, Any], conn_id: str | None
    ) -> "DeclareTrigger":
        declaration = {
            "queue": str(queue),
            "definition": queue.to_json() if isinstance(queue, QueueDefinition) else None,
            "dag_id": dag_id,
            "settings": codec.to_json(dict(sorted(settings.items()))),
            "conn_id": conn_id,
        }
        return cls(json.dumps(declaration))

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.DeclareTrigger", {"declaration": self.declaration}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        from . import shared

        given = json.loads(self.declaration)
        conn_id, key = given["conn_id"], (given["queue"], given["dag_id"])
        renewals = _renewals[conn_id]
        renewals.live[key] += 1
        began, declared, pause = time.monotonic(), False, 1.0
        try:
            while True:
                try:
                    if not (declared and await renewals.stands(conn_id, key)):
                        # After a triggerer restart every declaration has lapsed, and its owner must get in first.
                        take_over = time.monotonic() > began + _RENEW_EVERY / 2
                        declared = await shared.call(conn_id, partial(_declare, given, take_over))
                    await asyncio.sleep(_RENEW_EVERY - time.monotonic() % _RENEW_EVERY)
                except QueueError as error:
                    self.log.warning("Could not declare the trigger of %r, and will try again: %s", key[0], error)
                    await asyncio.sleep(pause := min(pause * 2, _RENEW_EVERY))
        finally:
            renewals.live[key] -= 1
        yield  # Makes this a generator.

    async def cleanup(self) -> None:
        from . import shared

        given = json.loads(self.declaration)
        with suppress(QueueError):
            await shared.call(given["conn_id"], lambda db: db.triggers.withdraw_rival(given["queue"], given["dag_id"]))


def _declare(given: dict[str, Any], take_over: bool, db: "Database") -> bool:
    queue, dag_id = given["queue"], given["dag_id"]
    definition = given["definition"] and QueueDefinition.from_json(given["definition"])
    try:
        db.triggers.declare(definition or queue, dag_id, codec.from_json(given["settings"]), take_over=take_over)
    except (Conflict, InvalidInput, NotFound) as problem:
        db.triggers.report_refusal(queue, dag_id, str(problem))
        return False
    return True
