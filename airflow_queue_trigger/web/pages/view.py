"""Drawing a page for one request."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, unquote, urlencode

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...model.errors import QueueError
from .. import paths
from ..access import Access, AccessDep
from ..errors import Problem
from ..rights import Right
from . import charts
from .assets import VERSION
from .forms import Form
from .locale import Locale, number
from .terms import TONES

_NOTICE = "queues_notice"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'",
}


def json_text(value: object, indent: int | None = 2) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=str)


def without_flags(message: str) -> str:
    """Messages about files name the command line's option in brackets. Here the form has a field for it."""
    return re.sub(r" \(--[a-z][^()]*\)", "", message)


@cache
def templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(
        Right=Right, TONES=TONES, VERSION=VERSION, charts=charts, from_iso=datetime.fromisoformat
    )
    environment.filters.update(number=number, json=json_text, without_flags=without_flags)
    return environment


class Canvas:
    """All that a page needs when there may be no user and no database."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.locale = Locale.of(request)
        self.say = self.locale.say
        self._root = paths.root(request)
        self.from_script = "hx-request" in request.headers

    def url(self, path: str, /, **query: Any) -> str:
        given = {name: value for name, value in query.items() if value not in (None, "")}
        return self._root + path + (f"?{urlencode(given, doseq=True)}" if given else "")

    @cached_property
    def query(self) -> dict[str, list[str]]:
        return {name: self.request.query_params.getlist(name) for name in self.request.query_params}

    def here(self, **changes: Any) -> str:
        """This page's address, with some parameters changed."""
        return self.url(self.request.url.path.removeprefix(self._root), **self.query | changes)

    def dag_url(self, dag_id: str, run_id: str | None = None) -> str:
        run = f"/runs/{quote(run_id, safe=':+')}" if run_id else ""
        return f"{paths.airflow_root(self.request)}/dags/{quote(dag_id, safe='')}{run}"

    def redirect(self, url: str, notice: str = "") -> Response:
        """The next page shows `notice`, once."""
        response = Response(headers={"HX-Redirect": url}) if self.from_script else RedirectResponse(url, 303)
        if notice:
            response.set_cookie(_NOTICE, quote(notice, safe=""), max_age=30, path=self._root, httponly=True)
        return response

    def draw(self, template: str, status: int, context: Mapping[str, Any]) -> Response:
        notice = "" if self.from_script else unquote(self.request.cookies.get(_NOTICE, ""))
        html = (
            templates()
            .get_template(template)
            .render(
                view=self,
                url=self.url,
                here=self.here,
                _=self.say,
                label=self.locale.label,
                time=self.locale.time,
                span=self.locale.span,
                notice=notice,
                **context,
            )
        )
        response = HTMLResponse(html, status, _HEADERS)
        if notice:
            response.delete_cookie(_NOTICE, path=self._root)
        return response


class View(Canvas):
    def __init__(self, request: Request, access: AccessDep) -> None:
        super().__init__(request)
        self.access: Access = access

    def render(self, template: str, form: Form | None = None, **context: Any) -> Response:
        status = form.problem.status if form and form.problem else 200
        return self.draw(template, status, context | {"form": form, "access": self.access, "can": self.access.can})

    def can_anywhere(self, right: Right) -> bool:
        """Someone may have a right for the queues of certain DAGs only."""
        return self.access.can(right) or bool(self.access.queues(right))

    def open_alerts(self) -> int:
        """For the navigation. A refused form must still be shown when the database has just gone away."""
        try:
            return self.access.count_alerts(acknowledged=False)
        except QueueError:
            return 0

    def confirm(self, title: str, consequence: str, back: str, form: Form | None = None, force: str = "") -> Response:
        """Asks before a deletion, on a page of its own: Airflow's frame allows no dialogs."""
        return self.render("confirm.html", form or Form(), title=title, consequence=consequence, back=back, force=force)


ViewDep = Annotated[View, Depends()]


def render_error(request: Request, problem: Problem) -> Response:
    context = {"problem": problem, "access": None, "login": f"{paths.airflow_root(request)}/plugin/queues"}
    canvas = Canvas(request)
    return canvas.draw("echo.html" if canvas.from_script else "error.html", problem.status, context)
