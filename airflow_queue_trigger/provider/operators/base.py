"""What every operator on a queue has in common."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator

from ...model.settings import QueueDefinition
from ..hook import QueueHook

if TYPE_CHECKING:
    from ...queues.queue import Queue


class QueueOperator(BaseOperator):
    """The argument is `queue_name` because every operator already has a `queue`: the executor's."""

    template_fields: Sequence[str] = ("queue_name", "conn_id")
    ui_color = "#d7ecff"

    def __init__(self, *, queue_name: str | QueueDefinition, conn_id: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.queue_name = queue_name
        self.conn_id = conn_id

    @contextmanager
    def open_queue(self) -> Iterator["Queue"]:
        with QueueHook(self.conn_id) as hook:
            yield hook.queue(self.queue_name)
