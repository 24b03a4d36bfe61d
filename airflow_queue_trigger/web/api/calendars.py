"""Calendars."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import UploadFile
from pydantic import Field

from ...files import read_calendar_file
from ...model.calendars import Calendar
from ...model.checks import name_key
from ...model.errors import NotFound
from ...queues.calendars import StoredCalendar
from ..access import Access, AccessDep
from ..rights import Right
from .files import MULTIPART
from .routing import new_router
from .shapes import Body, Limit, Offset, Reply

router = new_router("Calendars")

CALENDAR = "/calendars/{calendar_name:segment}"


class CalendarChanges(Body):
    """A field that is left out stays as it is."""

    timezone: str = "UTC"
    non_working_dates: Annotated[
        dict[str, str] | tuple[str, ...], Field(description="ISO dates, with or without names")
    ] = ()
    weekly_days_off: tuple[str, ...] = ()
    country: str | None = None
    subdivision: str | None = None
    working_dates: tuple[str, ...] = ()
    working_hours: Annotated[tuple[str, ...], Field(description='Such as "09:00-17:00"')] = ()


class NewCalendar(CalendarChanges):
    """With only a name, all time is working time."""

    name: str


class CalendarFile(Body):
    file: UploadFile
    timezone: str | None = None
    replace: Annotated[bool, Field(description="False adds to the dates that the calendar has")] = True
    encoding: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    sheet: str | None = None


class CalendarReply(Reply):
    name: str
    timezone: str
    non_working_dates: dict[str, str]
    weekly_days_off: list[str]
    country: str | None
    subdivision: str | None
    working_dates: list[str]
    working_hours: list[str]
    updated_at: datetime
    used_by: list[str]


class CalendarCollection(Reply):
    calendars: list[CalendarReply]
    total_entries: int


def _reply(stored: StoredCalendar) -> CalendarReply:
    return CalendarReply(updated_at=stored.updated_at, used_by=stored.used_by, **stored.calendar.to_json())


def _read(access: Access, name: str) -> CalendarReply:
    for stored in access.calendars():
        if name_key(stored.calendar.name) == name_key(name):
            return _reply(stored)
    raise NotFound(f"There is no calendar named {name[:100]!r}. List the calendars to see their names.")


@router.get("/calendars")
def list_calendars(access: AccessDep, limit: Limit = 100, offset: Offset = 0) -> CalendarCollection:
    stored = access.calendars()
    return CalendarCollection(calendars=[*map(_reply, stored[offset : offset + limit])], total_entries=len(stored))


@router.post("/calendars", status_code=201)
def create_calendar(access: AccessDep, body: NewCalendar) -> CalendarReply:
    access.require(Right.CREATE_CALENDARS)
    return _read(access, access.db.calendars.create(Calendar.from_json(body.given())).name)


@router.get(CALENDAR)
def get_calendar(access: AccessDep, calendar_name: str) -> CalendarReply:
    return _read(access, calendar_name)


@router.patch(CALENDAR)
def update_calendar(access: AccessDep, calendar_name: str, body: CalendarChanges) -> CalendarReply:
    access.require(Right.EDIT_CALENDARS)
    changed = Calendar.from_json(access.db.calendar(calendar_name).to_json() | body.given())
    return _read(access, access.db.calendars.save(changed).name)


@router.delete(CALENDAR, status_code=204)
def delete_calendar(access: AccessDep, calendar_name: str) -> None:
    access.require(Right.DELETE_CALENDARS)
    access.db.calendars.delete(calendar_name)


@router.post(CALENDAR + "/import")
def import_calendar(access: AccessDep, calendar_name: str, form: Annotated[CalendarFile, MULTIPART]) -> CalendarReply:
    """Reads non-working dates from a CSV, xlsx or .ics file. A missing calendar is created."""
    try:
        zone, right = access.db.calendar(calendar_name).timezone, Right.EDIT_CALENDARS
    except NotFound:
        zone, right = "UTC", Right.CREATE_CALENDARS
    access.require(right)
    dates = read_calendar_file(
        form.file.file,
        filename=form.file.filename,
        timezone=form.timezone or zone,
        **form.given("file", "timezone", "replace"),
    )
    calendar = access.db.calendars.import_dates(calendar_name, dates, timezone=form.timezone, replace=form.replace)
    return _read(access, calendar.name)
