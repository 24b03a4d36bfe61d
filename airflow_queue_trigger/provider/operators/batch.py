"""A batch that a DAG run holds from its first task to its last."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk.exceptions import AirflowSkipException

from ...model.checks import check_count
from ...model.work import MAX_BATCH
from .base import QueueOperator

if TYPE_CHECKING:
    from airflow.sdk import Context


class TakeBatchOperator(QueueOperator):
    """Takes up to `size` items for the rest of the run, and returns their ids. It is skipped if none is ready.

    Later tasks read them with `QueueHook().queue(name).held_batch()`.
    """

    def __init__(self, *, size: int = 100, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_count(size, "size", 1, MAX_BATCH)
        self.size = size

    def execute(self, context: "Context") -> list[int]:
        with self.open_queue() as queue:
            items = queue.take_batch(self.size)
        if not items:
            raise AirflowSkipException("No item could be taken.")
        self.log.info("This run holds %s items.", len(items))
        return [item.id for item in items]


class SettleBatchOperator(QueueOperator):
    """Makes every item that the run still holds successful. If the run fails first, they are application failures."""

    template_fields: Sequence[str] = (*QueueOperator.template_fields, "item_output")

    def __init__(self, *, item_output: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.item_output = item_output

    def execute(self, context: "Context") -> int:
        with self.open_queue() as queue:
            settled = queue.succeed_batch(self.item_output)
        self.log.info("Settled %s items.", settled)
        return settled
