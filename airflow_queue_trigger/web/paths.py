"""Addresses, under any base path and for names that hold any character."""

from urllib.parse import quote, unquote

from starlette.convertors import Convertor, register_url_convertor
from starlette.requests import Request
from starlette.types import Scope

from .plugin import PREFIX

API = "/api/v1"
ORCHESTRATOR = "/uipath"


def segment(name: str) -> str:
    """A name as one part of a path, which a route reads back with `{name:segment}`."""
    return quote(name, safe="")


def root(request: Request) -> str:
    return str(request.scope["root_path"])


def airflow_root(request: Request) -> str:
    return root(request).removesuffix(PREFIX)


def is_under(request: Request, prefix: str) -> bool:
    return f"{request.scope['path']}/".startswith(f"{root(request)}{prefix}/")


def keeping_slashes(scope: Scope) -> Scope:
    """Servers decode %2F before routing, which would split a name in two. This leaves it, and %25, for the route."""
    raw = scope.get("raw_path") or b""
    if b"%" not in raw:
        return scope
    parts = (unquote(part).replace("%", "%25").replace("/", "%2F") for part in raw.split(b"/"))
    return {**scope, "path": "/".join(parts)}


class _Segment(Convertor[str]):
    regex = "[^/]+"

    def convert(self, value: str) -> str:
        return unquote(value)

    def to_string(self, value: str) -> str:
        return segment(value)


register_url_convertor("segment", _Segment())
