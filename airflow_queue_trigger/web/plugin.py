"""The Airflow plugin. Every task process imports it, so the app is built only when the API server asks for it."""

import logging
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlsplit

from airflow.sdk.plugins_manager import AirflowPlugin

PREFIX = "/queues"

_ICON = (
    "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24' fill='none' stroke='{}' stroke-width='2' "
    "stroke-linecap='round' stroke-linejoin='round'><path d='M3 7v10M7 7v10M11 7v10M15 12h7m-3-3 3 3-3 3'/></svg>"
)


def _icon(colour: str) -> str:
    return "data:image/svg+xml," + quote(_ICON.format(colour))


class QueuesPlugin(AirflowPlugin):
    name = "queues"

    @cached_property
    def fastapi_apps(self) -> list[Any]:  # type: ignore[override]
        try:
            from .app import create_app

            return [{"name": "Queues", "url_prefix": PREFIX, "app": create_app()}]
        except Exception:
            # Airflow contains a plugin's failure while it imports it, but here it would stop the whole API server.
            logging.getLogger(__name__).exception("The Queues pages and API could not be loaded")
            return []

    @cached_property
    def external_views(self) -> list[Any]:  # type: ignore[override]
        from airflow.configuration import conf

        base_path = urlsplit(conf.get("api", "base_url", fallback="") or "").path.rstrip("/")
        return [
            {
                "name": "Queues",
                "href": f"{base_path}{PREFIX}/",
                "destination": "nav",
                "url_route": "queues",
                "nav_top_level": True,
                # Mid-tone, as the entry turns dark while it is open.
                "icon": _icon("#7d91ad"),
                "icon_dark_mode": _icon("#d4d4d8"),
            }
        ]
