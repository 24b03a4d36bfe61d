"""Orchestrator's queue protocol."""

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from ..errors import Problem

router = APIRouter()


def render_error(problem: Problem) -> JSONResponse:
    return JSONResponse({"message": problem.message}, problem.status)
