"""The task that takes items until none is ready."""

import inspect
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk.exceptions import AirflowFailException

from ...model.errors import Outage, QueueError
from ...model.work import Plan
from .base import QueueOperator

if TYPE_CHECKING:
    from airflow.sdk import Context


class QueueWorkerOperator(QueueOperator):
    """Calls `python_callable(item, *op_args, **op_kwargs)` for each item, or for each list of `batch_size` items.

    Parameters named after context keys, such as `params`, are filled in. `outage_after` applies where the DAG is not the
    one that the queue's trigger starts; otherwise the trigger's own setting does. It returns the counts of outcomes.
    """

    template_fields: Sequence[str] = (*QueueOperator.template_fields, "op_args", "op_kwargs")
    shallow_copy_attrs: Sequence[str] = ("python_callable", "op_kwargs")

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Sequence[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        batch_size: int | None = None,
        idle_timeout: timedelta | float | None = None,
        concurrency: int = 1,
        max_items: int | None = None,
        outage_after: int | None = 10,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.python_callable = python_callable
        self.op_args: Collection[Any] = op_args or ()
        self.op_kwargs = op_kwargs or {}
        self.plan = Plan(batch_size, idle_timeout, concurrency, max_items, outage_after).checked()
        self._stop: threading.Event | None = None

    def execute(self, context: "Context") -> Any:
        from ...queues.worker import work

        self._stop = threading.Event()
        try:
            with self.open_queue() as queue:
                summary = work(queue, self._handler(context), self.plan, self._stop)
        except Outage as outage:
            # A retry of the task would only meet the same outage.
            raise AirflowFailException(str(outage)) from None
        if self._stop.is_set():
            raise QueueError("The worker was told to stop before the queue was drained.")
        return vars(summary)

    def on_kill(self) -> None:
        if self._stop:
            self._stop.set()

    def _handler(self, context: "Context") -> Callable[[Any], Any]:
        function, args = self.python_callable, self.op_args
        parameters = list(inspect.signature(function).parameters.values())[1 + len(args) :]
        values: dict[str, Any] = dict(context)
        if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters):
            values = {parameter.name: values[parameter.name] for parameter in parameters if parameter.name in values}
        keywords = values | dict(self.op_kwargs)
        # Checked now, or a wrong signature would fail one item after another.
        inspect.signature(function).bind(None, *args, **keywords)
        return (lambda item: function(item, *args, **keywords)) if args or keywords else function
