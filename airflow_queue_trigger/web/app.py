"""Everything under /queues."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from ..model.errors import QueueError
from . import api, orchestrator, pages, paths
from .connection import SharedDatabase
from .errors import problem_of
from .guard import Guard
from .rights import offer_grants


def create_app() -> FastAPI:
    # A redirect would turn a call for the queue "a/" into one for "a".
    app = FastAPI(lifespan=_lifespan, openapi_url=None, redirect_slashes=False)
    app.state.database = SharedDatabase()
    app.include_router(api.router, prefix=paths.API)
    app.include_router(orchestrator.router, prefix=paths.ORCHESTRATOR)
    app.include_router(pages.router)
    app.add_middleware(Guard, answer=_answer)
    for kind in (QueueError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _answer)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    try:
        await run_in_threadpool(offer_grants)
    except Exception:
        # Raising here would stop the whole API server, and Airflow's own roles work without the grants.
        logging.getLogger(__name__).exception("The queue permissions could not be added to the auth manager")
    yield


async def _answer(request: Request, error: Exception) -> Response:
    problem = problem_of(error)
    if problem.status == 503 and isinstance(error, QueueError):
        request.app.state.database.doubt()
    response: Response
    if paths.is_under(request, "/api"):
        response = api.render_error(request, problem)
    elif paths.is_under(request, paths.ORCHESTRATOR):
        response = orchestrator.render_error(problem)
    else:
        response = await run_in_threadpool(pages.render_error, request, problem)
    response.headers.update(problem.headers)
    return response
