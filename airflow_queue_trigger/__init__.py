"""Work queues in Postgres, and triggers that start Airflow DAG runs from their backlog.

Exports are lazy: Airflow imports this package before its own configuration is ready, and plain Python programs should
not pay for importing Airflow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .model.calendars import Calendar as Calendar
    from .model.errors import (
        AlreadySettled as AlreadySettled,
        BusinessError as BusinessError,
        Conflict as Conflict,
        DatabaseUnavailable as DatabaseUnavailable,
        DuplicateReference as DuplicateReference,
        InvalidFile as InvalidFile,
        InvalidInput as InvalidInput,
        InvalidItem as InvalidItem,
        InvalidSetting as InvalidSetting,
        ItemNotFound as ItemNotFound,
        ItemTooLarge as ItemTooLarge,
        LeaseLost as LeaseLost,
        NotFound as NotFound,
        NotPermitted as NotPermitted,
        Outage as Outage,
        Postpone as Postpone,
        QueueError as QueueError,
        QueueNotFound as QueueNotFound,
        SchemaOutdated as SchemaOutdated,
    )
    from .model.filters import ItemFilter as ItemFilter
    from .model.items import (
        AddResult as AddResult,
        FailureKind as FailureKind,
        Item as Item,
        ItemsRefused as ItemsRefused,
        NewItem as NewItem,
        Priority as Priority,
        ReviewStatus as ReviewStatus,
        Status as Status,
    )
    from .model.settings import QueueDefinition as QueueDefinition
    from .provider.dags import QueueDAG as QueueDAG, queue_dag as queue_dag
    from .provider.hook import QueueHook as QueueHook
    from .provider.operators.adding import (
        AddItemsFromFileOperator as AddItemsFromFileOperator,
        AddItemsFromSqlOperator as AddItemsFromSqlOperator,
        AddItemsOperator as AddItemsOperator,
    )
    from .provider.operators.batch import (
        SettleBatchOperator as SettleBatchOperator,
        TakeBatchOperator as TakeBatchOperator,
    )
    from .provider.operators.create import CreateQueueOperator as CreateQueueOperator
    from .provider.operators.export import ExportItemsOperator as ExportItemsOperator
    from .provider.operators.worker import QueueWorkerOperator as QueueWorkerOperator
    from .provider.sensors.queue import (
        ItemsReadySensor as ItemsReadySensor,
        QueueDrainedSensor as QueueDrainedSensor,
        ReferenceFinishedSensor as ReferenceFinishedSensor,
    )
    from .provider.sensors.working_time import WorkingTimeSensor as WorkingTimeSensor
    from .provider.system_dags import system_dags as system_dags
    from .queues.database import Database as Database, connect as connect
    from .queues.lease import TakenItem as TakenItem
    from .queues.queue import Queue as Queue

_EXPORTS = {
    "model.calendars": "Calendar",
    "model.errors": (
        "AlreadySettled BusinessError Conflict DatabaseUnavailable DuplicateReference InvalidFile InvalidInput "
        "InvalidItem InvalidSetting ItemNotFound ItemTooLarge LeaseLost NotFound NotPermitted "
        "Outage Postpone QueueError QueueNotFound SchemaOutdated"
    ),
    "model.filters": "ItemFilter",
    "model.items": "AddResult FailureKind Item ItemsRefused NewItem Priority ReviewStatus Status",
    "model.settings": "QueueDefinition",
    "provider.dags": "QueueDAG queue_dag",
    "provider.hook": "QueueHook",
    "provider.operators.adding": "AddItemsFromFileOperator AddItemsFromSqlOperator AddItemsOperator",
    "provider.operators.batch": "SettleBatchOperator TakeBatchOperator",
    "provider.operators.create": "CreateQueueOperator",
    "provider.operators.export": "ExportItemsOperator",
    "provider.operators.worker": "QueueWorkerOperator",
    "provider.sensors.queue": "ItemsReadySensor QueueDrainedSensor ReferenceFinishedSensor",
    "provider.sensors.working_time": "WorkingTimeSensor",
    "provider.system_dags": "system_dags",
    "queues.database": "Database connect",
    "queues.lease": "TakenItem",
    "queues.queue": "Queue",
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(_MODULE_OF)
