"""How the REST API's routes read a request."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response

from ...model.errors import InvalidInput
from ..json_route import JsonRoute

QUEUE = "/queues/{queue_name:segment}"
ITEM = "/items/{item_id}"


class _StrictRoute(JsonRoute):
    """Refuses an unknown parameter. Passing over a mistyped `dry_run` or filter would do more than was meant."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known = [parameter.alias for parameter in self.dependant.query_params]
        known += [parameter["name"] for parameter in (self.openapi_extra or {}).get("parameters", [])]

        async def check_first(request: Request) -> Response:
            for name in request.query_params:
                if name not in known:
                    hint = f"It has: {', '.join(known)}." if known else "Leave it out."
                    raise InvalidInput(f"This call has no parameter {name[:50]!r}. {hint}", name[:50])
            return await handle(request)

        return check_first


def new_router(tag: str) -> APIRouter:
    return APIRouter(route_class=_StrictRoute, tags=[tag])
