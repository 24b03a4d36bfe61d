"""Routes whose JSON bodies are read without losing anything."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from ..model.errors import InvalidInput
from ..model.json_text import read_json

# Each refusal takes far more room than the few bytes of a bad item.
MOST_ITEMS_IN_A_BODY = 100_000


class _ParsedRequest(Request):
    parsed: Any = None

    async def json(self) -> Any:
        return self.parsed


def _parse(body: bytes) -> Any:
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput("The body is not UTF-8. Encode the JSON as UTF-8.") from None
    return read_json(text)


class JsonRoute(APIRoute):
    """FastAPI's own parsing would round long numbers, accept repeated keys, and hold up Airflow's event loop."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        takes_json = getattr(self.body_field and self.body_field.field_info, "media_type", None) == "application/json"

        async def parse_first(given: Request) -> Response:
            request = _ParsedRequest(given.scope, given.receive)
            media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
            if media_type != "application/json":
                async for chunk in request.stream():
                    if chunk:
                        raise HTTPException(415, "Send the body as JSON, with `Content-Type: application/json`.")
                request._body = b""
            elif body := await request.body():
                request.parsed = await run_in_threadpool(_parse, body)
            return await handle(request)

        return parse_first if takes_json else handle
