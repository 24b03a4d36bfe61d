"""A sensor that looks once in its task, and from then on in the triggerer."""

import asyncio
from collections.abc import AsyncIterator
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import BaseSensorOperator, PokeReturnValue
from airflow.sdk.exceptions import AirflowFailException
from airflow.triggers.base import BaseTrigger, TriggerEvent

from ...model.errors import DatabaseUnavailable, QueueError
from ...model.items import JsonObject
from ...queues.awaiting import look
from .. import shared
from ..hook import QueueHook

if TYPE_CHECKING:
    from airflow.sdk import Context

    from ...queues.database import Database

_QUICKEST_POLL = 0.1


class ConditionSensor(BaseSensorOperator):
    condition: ClassVar[str]

    def __init__(
        self,
        *,
        conn_id: str | None = None,
        deferrable: bool = True,
        poke_interval: timedelta | float = 5,
        **kwargs: Any,
    ) -> None:
        super().__init__(poke_interval=poke_interval, **kwargs)
        self.conn_id = conn_id
        self.deferrable = deferrable

    def subject(self, db: "Database") -> str:
        """The name of the queue or calendar. One that is kept in code is stored first."""
        raise NotImplementedError

    def arguments(self) -> JsonObject:
        return {}

    def outcome(self, found: JsonObject) -> JsonObject | None:
        """What the task returns."""
        return None

    def poke(self, context: "Context") -> PokeReturnValue:
        with QueueHook(self.conn_id) as hook:
            subject = self.subject(hook.db)
            found = look(self.condition, subject, self.arguments(), hook.db)
        if found is not None:
            return PokeReturnValue(True, self.outcome(found))
        if self.deferrable:
            trigger = ConditionTrigger(self.condition, subject, self.arguments(), self.conn_id, self.poke_interval)
            # From inside `poke`, so that soft_fail and never_fail cover the first look as they do later ones.
            self.defer(trigger=trigger, method_name="execute_complete", timeout=timedelta(seconds=self.timeout))
        return PokeReturnValue(False)

    def execute_complete(self, context: "Context", event: JsonObject) -> JsonObject | None:
        if "error" in event:
            raise AirflowFailException(event["error"])
        return self.outcome(event["found"])


class ConditionTrigger(BaseTrigger):
    def __init__(
        self, condition: str, subject: str, arguments: JsonObject, conn_id: str | None, poll_interval: float
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.condition = condition
        self.subject = subject
        self.arguments = arguments
        self.conn_id = conn_id
        self.poll_interval = poll_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("condition", "subject", "arguments", "conn_id", "poll_interval")
        return f"{__name__}.ConditionTrigger", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        looking = partial(look, self.condition, self.subject, self.arguments)
        while True:
            try:
                if (found := await shared.call(self.conn_id, looking)) is not None:
                    yield TriggerEvent({"found": found})
                    return
            except DatabaseUnavailable as error:
                self.log.warning("%s", error)
            except QueueError as error:
                yield TriggerEvent({"error": str(error)})
                return
            await asyncio.sleep(max(self.poll_interval, _QUICKEST_POLL))
