"""What an exception means in HTTP, whichever form the answer then takes."""

from dataclasses import dataclass

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from ..files import FileTooLarge
from ..model import errors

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
        # Without the rejected values, which may be large, or not fit to be written as JSON.
        found = [
            (".".join(map(str, part["loc"][1:] or part["loc"]))[:200], part["msg"])
            for part in error.errors()[:_MOST_PROBLEMS_SHOWN]
        ]
        return Problem(422, " ".join(f"{place}: {text.rstrip('.')}." for place, text in found), found[0][0], error)
    for kind, status in _STATUSES:
        if isinstance(error, kind):
            return Problem(status, str(error), getattr(error, "field", None), error)
    return Problem(500, "The request failed unexpectedly. The API server's log has the cause.", None, error)
