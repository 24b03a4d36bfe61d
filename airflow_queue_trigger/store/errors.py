"""Turns the driver's errors into ours."""

import psycopg
from psycopg import errors

from ..model.errors import (
    Conflict,
    DatabaseUnavailable,
    InvalidInput,
    InvalidItem,
    NotPermitted,
    QueueError,
    SchemaOutdated,
)


def is_disconnection(error: psycopg.Error) -> bool:
    """Whether the server is out of reach, shutting down, starting up or out of connections."""
    code = error.sqlstate
    if code is None:
        return isinstance(error, psycopg.OperationalError)
    return code.startswith(("08", "57P")) or isinstance(
        error, errors.TooManyConnections | errors.IdleInTransactionSessionTimeout
    )


def translate(error: psycopg.Error) -> QueueError:
    # Only the primary message is used: the detail and the context can quote a payload.
    message = error.diag.message_primary or " ".join(str(error).split("\n")[0].split())
    if is_disconnection(error):
        return DatabaseUnavailable(
            f"The queue database cannot be reached: {message}. "
            "Check that Postgres is running, and the host, port, database and login of the connection."
        )
    if error.sqlstate == "QT400":
        return InvalidItem(message)
    if isinstance(error, errors.UndefinedTable | errors.InvalidSchemaName):
        return SchemaOutdated(
            f"The `queues` schema is missing or incomplete ({message}). Run `airflow-queues migrate`."
        )
    if isinstance(error, errors.InsufficientPrivilege):
        return NotPermitted(f"The database role lacks a right ({message}). Grant it, or connect as the schema's owner.")
    if isinstance(error, errors.LockNotAvailable | errors.DeadlockDetected | errors.SerializationFailure):
        return Conflict(f"Another transaction is in the way ({message}). Nothing was changed; try again when it ends.")
    if isinstance(error, psycopg.DataError):
        return InvalidInput(f"Postgres cannot store or compare a value: {message}. Correct it and try again.")
    return QueueError(f"The queue database refused the request: {message}.")
