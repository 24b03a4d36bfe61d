"""The pages under "Queues" in Airflow's navigation.

Each address is a whole page, because Airflow copies its frame's address into its own only when a page loads. Names
travel in the query string, which Airflow's router leaves as it is.
"""

from fastapi import APIRouter

from . import actions, alerts, assets, calendars, items, overview, queue, review, settings, triggers, upload
from .view import render_error

__all__ = ["render_error", "router"]

router = APIRouter(include_in_schema=False)
for _pages in (overview, queue, settings, upload, actions, items, review, triggers, calendars, alerts, assets):
    router.include_router(_pages.router)
