"""Waiting for a queue: enough items ready, none unfinished, or one reference finished."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk.exceptions import AirflowFailException

from ...model.checks import check_choice, check_count
from ...model.items import JsonObject, Status
from ...model.settings import QueueDefinition
from ...model.typed_settings import read_count
from .base import ConditionSensor

if TYPE_CHECKING:
    from ...queues.database import Database


class _QueueSensor(ConditionSensor):
    template_fields: Sequence[str] = ("queue_name", "conn_id")

    def __init__(self, *, queue_name: str | QueueDefinition, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.queue_name = queue_name

    def subject(self, db: "Database") -> str:
        return db.queue(self.queue_name).name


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
