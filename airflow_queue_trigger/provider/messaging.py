"""`MessageQueueTrigger(scheme="queues", queue_name=...)`, for DAGs that are scheduled on an asset."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.providers.common.messaging.providers.base_provider import BaseMessageQueueProvider
from airflow.triggers.base import BaseEventTrigger, TriggerEvent

from ..model.checks import check_count, check_duration, check_name
from ..model.errors import QueueError
from ..model.settings import QueueDefinition
from ..queues import awaiting

if TYPE_CHECKING:
    from ..queues.database import Database

_URI_START = "queues://"


class QueueMessageProvider(BaseMessageQueueProvider):
    scheme = "queues"

    def trigger_class(self) -> type[BaseEventTrigger]:
        return ItemsReadyTrigger

    def queue_matches(self, queue: str) -> bool:
        return queue.startswith(_URI_START)

    def trigger_kwargs(self, queue: str, **kwargs: Any) -> dict[str, Any]:
        return {"queue_name": queue.removeprefix(_URI_START)}


class ItemsReadyTrigger(BaseEventTrigger):
    """Says that items are ready, and takes none: Airflow merges events and can drop them, so the DAG must do the taking.

    It fires when `min_items` are ready and there is news, and again every `repeat_after` for as long as they stay.
    """

    def __init__(
        self,
        queue_name: str | QueueDefinition,
        min_items: int = 1,
        conn_id: str | None = None,
        poll_interval: timedelta | float = 5,
        repeat_after: timedelta | float = 300,
        definition: str | None = None,
    ) -> None:
        super().__init__()
        check_count(min_items, "min_items", 1, 1_000_000)
        if isinstance(queue_name, QueueDefinition):
            # One string, which Airflow's serialisers pass through unchanged.
            definition = json.dumps(queue_name.to_json())
            queue_name = queue_name.name
        self.queue_name = check_name(queue_name)
        self.definition = definition
        self.min_items = min_items
        self.conn_id = conn_id
        self.poll_interval = _seconds(poll_interval, "poll_interval")
        self.repeat_after = _seconds(repeat_after, "repeat_after")

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("queue_name", "min_items", "conn_id", "poll_interval", "repeat_after", "definition")
        return f"{__name__}.ItemsReadyTrigger", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        from . import shared

        announced, repeat_at, complaint = None, 0.0, None
        undeclared = self.definition
        while True:
            try:
                if undeclared:
                    await shared.call(self.conn_id, partial(_declare, undeclared))
                    undeclared = None
                arrivals = await shared.call(self.conn_id, self._arrivals_if_ready)
            except QueueError as error:
                if str(error) != complaint:
                    self.log.warning("%s", complaint := str(error))
            else:
                if arrivals is not None and (arrivals != announced or time.monotonic() >= repeat_at):
                    yield TriggerEvent({"queue": self.queue_name})
                    repeat_at = time.monotonic() + self.repeat_after
                announced, complaint = arrivals, None
            await asyncio.sleep(self.poll_interval)

    def _arrivals_if_ready(self, db: "Database") -> int | None:
        queue = db.queue(self.queue_name)
        return None if awaiting.ready(queue, self.min_items) is None else awaiting.arrivals(queue)


def _declare(definition: str, db: "Database") -> None:
    db.queue(QueueDefinition.from_json(json.loads(definition)))


def _seconds(value: timedelta | float, field: str) -> float:
    return check_duration(timedelta(seconds=value) if isinstance(value, int | float) else value, field).total_seconds()
