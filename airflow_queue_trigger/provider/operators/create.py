"""Creating a queue from a DAG."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...model.errors import Conflict, InvalidSetting
from ...model.settings import QueueDefinition, QueueSettings
from ..hook import QueueHook
from .base import QueueOperator

if TYPE_CHECKING:
    from airflow.sdk import Context


class CreateQueueOperator(QueueOperator):
    """Creates a queue with `settings` unless it exists, and returns its name. A QueueDefinition is applied."""

    def __init__(self, *, settings: Mapping[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.settings = dict(settings or {})
        if self.settings and isinstance(self.queue_name, QueueDefinition):
            raise InvalidSetting("Put the settings in the QueueDefinition, or give only the queue's name.", "settings")
        QueueSettings().changed(**self.settings)

    def execute(self, context: "Context") -> str:
        with QueueHook(self.conn_id) as hook:
            if not isinstance(self.queue_name, QueueDefinition):
                try:
                    hook.db.create_queue(self.queue_name, **self.settings)
                except Conflict:
                    # This raises if the conflict was over something else, and the queue is still missing.
                    self.log.info("%r already exists, and keeps its settings.", hook.queue(self.queue_name).name)
            return hook.queue(self.queue_name).name
