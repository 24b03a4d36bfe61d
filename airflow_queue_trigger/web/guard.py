"""What every request passes before any route sees it. Airflow leaves a plugin's routes open to anyone."""

from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.core_api.security import bearer_scheme, get_user
from airflow.configuration import conf
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..files import MAX_HTTP_FILE_BYTES
from .paths import keeping_slashes
from .rights import Rights

MAX_BODY_BYTES = 16 * 1024 * 1024

_READING = ("GET", "HEAD", "OPTIONS")
_ROOM_FOR_FORM_FIELDS = 1024 * 1024


class Guard:
    """`answer` turns a refusal into a response."""

    def __init__(self, app: ASGIApp, answer: Callable[[Request, Exception], Awaitable[Response]]) -> None:
        self._app = app
        self._answer = answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        scope = keeping_slashes(scope)
        request = Request(scope)
        try:
            request.state.queue_rights = await run_in_threadpool(_rights, await _user(request), request.method)
            receive = _limited(request, receive)
        except HTTPException as refusal:
            await (await self._answer(request, refusal))(scope, receive, send)
            return
        await self._app(scope, receive, send)


async def _user(request: Request) -> BaseUser:
    bearer = await bearer_scheme(request)
    try:
        user = await get_user(request, None, bearer)
    except HTTPException as error:
        raise HTTPException(
            401, f"{error.detail}. Log in to Airflow, or send a token from /auth/token as `Authorization: Bearer`."
        ) from None
    if bearer is None and request.method not in _READING and _from_another_site(request):
        raise HTTPException(
            403, "This request came from another site, so nothing was changed. Use Airflow's own pages."
        )
    return user


def _from_another_site(request: Request) -> bool:
    """Browsers send Sec-Fetch-Site only to HTTPS and local hosts, but send Origin with every change."""
    if (site := request.headers.get("sec-fetch-site")) is not None:
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    ours = (request.headers.get("host"), urlsplit(conf.get("api", "base_url", fallback="") or "").netloc)
    return origin is not None and origin.partition("://")[2] not in filter(None, ours)


def _rights(user: BaseUser, method: str) -> Rights:
    rights = Rights(user)
    if not rights.sees_anything():
        raise HTTPException(403, "You may not see queues. Ask an Airflow administrator for the Viewer role.")
    if method not in _READING and not rights.changes_anything():
        raise HTTPException(
            403, "You may look at queues, but not change them. Ask an Airflow administrator for a role."
        )
    return rights


def _limited(request: Request, receive: Receive) -> Receive:
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        limit = MAX_HTTP_FILE_BYTES + _ROOM_FOR_FORM_FIELDS
        message = (
            f"An upload may be {MAX_HTTP_FILE_BYTES // 2**20} MB at most. Split it, or use `airflow-queues import`."
        )
    else:
        limit = MAX_BODY_BYTES
        message = f"A request may be {limit // 2**20} MB at most. Send fewer items at a time, or upload a file."
    if int(request.headers.get("content-length", 0)) > limit:
        raise HTTPException(413, message)
    received = 0

    async def counting() -> Message:
        nonlocal received
        part = await receive()
        received += len(part.get("body", b""))
        if received > limit:
            raise HTTPException(413, message)
        return part

    return counting
