"""The REST API."""

from functools import cache
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from ...model.errors import DuplicateReference, QueueError
from .. import paths
from ..errors import Problem
from . import actions, alerts, calendars, files, items, queues, review, triggers, work


class Error(BaseModel):
    """`error` names the kind, such as DuplicateReference. `item_id` is the item that holds a duplicate reference."""

    detail: str
    error: str | None = None
    field: str | None = None
    item_id: int | None = None


_calls = APIRouter(
    dependencies=[Depends(HTTPBearer(auto_error=False, description="A token from Airflow's POST /auth/token"))],
    responses={"4XX": {"model": Error}, "503": {"model": Error, "description": "The queue database is out of reach"}},
)
for _part in (queues, items, actions, work, files, review, triggers, calendars, alerts):
    _calls.include_router(_part.router)

router = APIRouter()
router.include_router(_calls)


@cache
def _document() -> dict[str, Any]:
    described = FastAPI(title="Queues API", version="1")
    described.include_router(_calls, generate_unique_id_function=lambda route: route.name)
    return described.openapi()


@router.get("/openapi.json", include_in_schema=False)
def openapi(request: Request) -> JSONResponse:
    return JSONResponse(_document() | {"servers": [{"url": paths.root(request) + paths.API}]})


def render_error(request: Request, problem: Problem) -> JSONResponse:
    error, detail = problem.error, problem.message
    if isinstance(error, HTTPException) and problem.status in (404, 405):
        detail = (
            f"There is no such call. {paths.root(request)}{paths.API}/openapi.json lists them. "
            "A slash in a name is written %2F."
        )
    reply = Error(
        detail=detail,
        error=type(error).__name__ if isinstance(error, QueueError) else None,
        field=problem.field,
        item_id=error.item_id if isinstance(error, DuplicateReference) else None,
    )
    return JSONResponse(reply.model_dump(exclude_none=True), problem.status)
