"""Waiting for a queue: enough items ready, none unfinished, or one reference finished."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import BaseSensorOperator, PokeReturnValue
from airflow.sdk.exceptions import AirflowFailException
from airflow.triggers.base import BaseTrigger, TriggerEvent

from ...model.checks import check_choice, check_count
from ...model.errors import DatabaseUnavailable, QueueError
from ...model.items import JsonObject, Status
from ...model.settings import QueueDefinition
from ...model.typed_settings import read_count
from ...queues.awaiting import CONDITIONS
from .. import shared
from ..hook import QueueHook

if TYPE_CHECKING:
    from airflow.sdk import Context

    from ...queues.database import Database

_QUICKEST_POLL = 0.1


class _QueueSensor(BaseSensorOperator):
    template_fields: Sequence[str] = ("queue_name", "conn_id")
    condition: ClassVar[str]

    def __init__(
        self,
        *,
        queue_name: str | QueueDefinition,
        conn_id: str | None = None,
        deferrable: bool = True,
        poke_interval: timedelta | float = 5,
        **kwargs: Any,
    ) -> None:
        super().__init__(poke_interval=poke_interval, **kwargs)
        self.queue_name = queue_name
        self.conn_id = conn_id
        self.deferrable = deferrable

    def arguments(self) -> JsonObject:
        return {}

    def outcome(self, found: JsonObject) -> JsonObject | None:
        """What the task returns."""
        return None

    def poke(self, context: "Context") -> PokeReturnValue:
        with QueueHook(self.conn_id) as hook:
            found = CONDITIONS[self.condition](hook.queue(self.queue_name), **self.arguments())
        if found is not None:
            return PokeReturnValue(True, self.outcome(found))
        if self.deferrable:
            trigger = ConditionTrigger(
                str(self.queue_name), self.condition, self.arguments(), self.conn_id, self.poke_interval
            )
            # From inside `poke`, so that soft_fail and never_fail cover the first look as they do later ones.
            self.defer(trigger=trigger, method_name="execute_complete", timeout=timedelta(seconds=self.timeout))
        return PokeReturnValue(False)

    def execute_complete(self, context: "Context", event: JsonObject) -> JsonObject | None:
        if "error" in event:
            raise AirflowFailException(event["error"])
        return self.outcome(event["found"])


class ItemsReadySensor(_QueueSensor):
    """Succeeds once at least `min_items` could be taken."""

    template_fields: Sequence[str] = (*_QueueSensor.template_fields, "min_items")
    condition = "ready"

    def __init__(self, *, min_items: int | str = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if isinstance(min_items, int):
            check_count(min_items, "min_items", 1, 1_000_000)
        self.min_items = min_items

    def arguments(self) -> JsonObject:
        return {"min_items": read_count(str(self.min_items), "min_items")}


class QueueDrainedSensor(_QueueSensor):
    """Succeeds once no item is ready, postponed or in progress."""

    condition = "drained"


class ReferenceFinishedSensor(_QueueSensor):
    """Waits until the item with `reference` has ended, retries included, and returns its id and status.

    It fails unless that status is among `allowed_statuses`.
    """

    template_fields: Sequence[str] = (*_QueueSensor.template_fields, "reference")
    condition = "finished"

    def __init__(
        self, *, reference: str | int, allowed_statuses: Collection[str] | str = (Status.SUCCESSFUL,), **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.reference = reference
        given = [allowed_statuses] if isinstance(allowed_statuses, str) else allowed_statuses
        self.allowed_statuses = [check_choice(status, Status, "allowed_statuses").value for status in given]

    def arguments(self) -> JsonObject:
        # Native rendering makes a number of "123".
        return {"reference": str(self.reference) if type(self.reference) is int else self.reference}

    def outcome(self, found: JsonObject) -> JsonObject:
        if found["status"] not in self.allowed_statuses:
            raise AirflowFailException(
                f"The reference {self.reference!r} ended as {found['status']}. See `airflow queues show {found['id']}`."
            )
        return found


class ConditionTrigger(BaseTrigger):
    def __init__(
        self, queue_name: str, condition: str, arguments: JsonObject, conn_id: str | None, poll_interval: float
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.queue_name = queue_name
        self.condition = condition
        self.arguments = arguments
        self.conn_id = conn_id
        self.poll_interval = poll_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("queue_name", "condition", "arguments", "conn_id", "poll_interval")
        return f"{__name__}.ConditionTrigger", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        while True:
            try:
                if (found := await shared.call(self.conn_id, self._look)) is not None:
                    yield TriggerEvent({"found": found})
                    return
            except DatabaseUnavailable as error:
                self.log.warning("%s", error)
            except QueueError as error:
                yield TriggerEvent({"error": str(error)})
                return
            await asyncio.sleep(max(self.poll_interval, _QUICKEST_POLL))

    def _look(self, db: "Database") -> JsonObject | None:
        return CONDITIONS[self.condition](db.queue(self.queue_name), **self.arguments)
