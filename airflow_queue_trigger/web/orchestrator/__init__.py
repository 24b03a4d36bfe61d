"""UiPath Orchestrator's queue protocol."""

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from ..errors import Problem
from . import calls
from .replies import error_code

router = APIRouter()
router.include_router(calls.router, prefix="/orchestrator_/odata")
# Clients of a standalone Orchestrator leave out the service's name.
router.include_router(calls.router, prefix="/odata")


def render_error(problem: Problem) -> JSONResponse:
    status = {413: 403, 422: 400}.get(problem.status, problem.status)
    message = f"Payload Too Large. {problem.message}" if problem.status == 413 else problem.message
    return JSONResponse({"message": message, "errorCode": error_code(problem)}, status)
