"""The REST API."""

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from ..errors import Problem

router = APIRouter()


def render_error(request: Request, problem: Problem) -> JSONResponse:
    return JSONResponse({"detail": problem.message}, problem.status)
