"""Every error that the package raises on purpose, and the two that handlers raise."""

from datetime import datetime


class QueueError(Exception):
    """Base of all errors. The message names the cause and the remedy."""


class NotFound(QueueError):
    """Something was asked for by a name or id that nothing has."""


class QueueNotFound(NotFound):
    @classmethod
    def named(cls, name: str) -> "QueueNotFound":
        return cls(
            f"There is no queue named {name!r}. Create it with `airflow-queues create` or db.create_queue(). "
            "A queue that a DAG declares is created when that DAG is first unpaused."
        )


class ItemNotFound(NotFound):
    pass


class InvalidInput(QueueError, ValueError):
    """A value is wrong in itself. `field` names the setting, argument or place in the data."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class InvalidSetting(InvalidInput):
    pass


class InvalidItem(InvalidInput):
    pass


class ItemTooLarge(InvalidItem):
    pass


class InvalidFile(InvalidInput):
    pass


class Conflict(QueueError):
    """The request is well formed, but what is stored does not allow it."""


class DuplicateReference(Conflict):
    """`item_id` holds `reference`. It is None when the holder is an earlier item of the same bulk add."""

    def __init__(self, message: str, reference: str = "", item_id: int | None = None) -> None:
        super().__init__(message)
        self.reference = reference
        self.item_id = item_id


class LeaseLost(Conflict):
    """The caller no longer holds the item."""


class AlreadySettled(LeaseLost):
    """The item has its result, which cannot be set again."""


class NotPermitted(QueueError):
    pass


class SchemaOutdated(QueueError):
    """The `queues` schema is missing, or belongs to another release."""


class DatabaseUnavailable(QueueError):
    pass


class Outage(QueueError):
    """A worker stopped because application failures came too many in a row."""


class BusinessError(Exception):
    """Raised by a handler to fail its item for good."""

    def __init__(self, reason: str = "", details: str | None = None) -> None:
        super().__init__(reason)
        self.details = details


class Postpone(Exception):
    """Raised by a handler to put its item back until a later time, using up no retry."""

    def __init__(self, until: datetime) -> None:
        super().__init__(until)
        self.until = until
