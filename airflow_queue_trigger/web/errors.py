"""What an exception means in HTTP, whichever form the answer then takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from ..files import FileTooLarge
from ..model import errors
from ..model.payload import storable

_STATUSES: tuple[tuple[type[errors.QueueError], int], ...] = (
    (errors.ItemTooLarge, 413),
    (FileTooLarge, 413),
    (errors.InvalidInput, 422),
    (errors.NotFound, 404),
    (errors.Conflict, 409),
    (errors.NotPermitted, 403),
    (errors.DatabaseUnavailable, 503),
    (errors.SchemaOutdated, 503),
    (errors.QueueError, 500),
)
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}
_MOST_PROBLEMS_SHOWN = 5
_LONGEST_MESSAGE = 5000


@dataclass(frozen=True)
class Problem:
    status: int
    message: str
    field: str | None = None
    error: Exception | None = None

    @property
    def headers(self) -> dict[str, str]:
        own = self.error.headers if isinstance(self.error, HTTPException) else None
        return {**_HEADERS.get(self.status, {}), **(own or {})}


def problem_of(error: Exception) -> Problem:
    if isinstance(error, HTTPException):
        return Problem(error.status_code, str(error.detail), None, error)
    if isinstance(error, RequestValidationError):
        refusal = refusal_of(error.errors(), skip=1)
        return problem_of(errors.InvalidInput(str(refusal), refusal.field))
    for kind, status in _STATUSES:
        if isinstance(error, kind):
            return Problem(
                status, printable(error), (field := getattr(error, "field", None)) and printable(field), error
            )
    return Problem(500, "The request failed unexpectedly. The API server's log has the cause.", None, error)


def printable(text: object) -> str:
    """For a message that may quote what cannot be encoded, such as a lone surrogate."""
    return storable(text, _LONGEST_MESSAGE)


def refusal_of(found: Sequence[Any], skip: int = 0) -> errors.InvalidItem:
    """Words pydantic's findings, without the rejected values, which may be large or private."""
    places = [".".join(map(str, part["loc"][skip:] or part["loc"]))[:200] for part in found[:_MOST_PROBLEMS_SHOWN]]
    sentences = (
        f"{place or 'The value'}: {part['msg'].removeprefix('Value error, ').rstrip('.')}."
        for place, part in zip(places, found, strict=False)
    )
    return errors.InvalidItem(" ".join(sentences), places[0] or None)
