"""`@task.queue_worker`."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from airflow.sdk.bases.decorator import DecoratedOperator, task_decorator_factory

from ..model.errors import InvalidSetting
from ..model.settings import QueueDefinition
from .operators.worker import QueueWorkerOperator


class _DecoratedWorker(DecoratedOperator, QueueWorkerOperator):
    custom_operator_name = "@task.queue_worker"
    template_fields: Sequence[str] = QueueWorkerOperator.template_fields

    def __init__(self, *, python_callable: Callable[..., Any], op_args: Any, op_kwargs: Any, **kwargs: Any) -> None:
        upstream = {"python_callable": python_callable(), "op_args": op_args, "op_kwargs": op_kwargs}
        super().__init__(
            kwargs_to_upstream=upstream, python_callable=python_callable, op_args=op_args, op_kwargs=op_kwargs, **kwargs
        )

    @property
    def is_async(self) -> bool:
        """The worker runs an async handler on an event loop of its own."""
        return False


def queue_worker(queue_name: str | QueueDefinition, /, **arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes a worker of a function whose first parameter is the item. It takes QueueWorkerOperator's arguments."""
    if callable(queue_name):
        raise InvalidSetting('queue_worker needs a queue, as in @task.queue_worker("invoices").', "queue")

    def decorate(handler: Callable[..., Any]) -> Any:
        return task_decorator_factory(
            _without_item(handler),
            multiple_outputs=False,
            decorated_operator_class=_DecoratedWorker,
            queue_name=queue_name,
            **arguments,
        )

    return decorate


def _without_item(handler: Callable[..., Any]) -> Callable[..., Any]:
    """Airflow checks a task's arguments against its signature, and the item is not one of them.

    The stand-in has the rest of the signature, and calling it gives the handler.
    """
    signature = inspect.signature(handler)
    if not signature.parameters:
        raise InvalidSetting(f"{handler.__name__} must take the item as its first parameter.", "handler")

    @functools.wraps(handler)
    def stand_in() -> Callable[..., Any]:
        return handler

    vars(stand_in)["__signature__"] = signature.replace(parameters=list(signature.parameters.values())[1:])
    return stand_in
