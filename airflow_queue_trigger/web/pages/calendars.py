"""Calendars: the year view, their settings, and importing dates."""

import calendar as gregorian
import re
from dataclasses import replace
from datetime import date, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from ...files import read_calendar_file
from ...model.calendars import WEEKDAYS, Calendar
from ...model.dates import parse_date, time_zone
from ..rights import Right
from .choices import zones
from .forms import Form, Posted
from .view import View, ViewDep

_TEXTS = ("timezone", "country", "subdivision", "working_hours", "non_working_dates", "working_dates")

router = APIRouter()


def _written(calendar: Calendar) -> dict[str, str]:
    return {
        "timezone": calendar.timezone,
        "country": calendar.country or "",
        "subdivision": calendar.subdivision or "",
        "working_hours": ", ".join(calendar.working_hours),
        "non_working_dates": "\n".join(f"{day} {name}".strip() for day, name in calendar.dates.items()),
        "working_dates": "\n".join(map(str, calendar.working_dates)),
        **{day: str(day in calendar.weekly_days_off).lower() for day in WEEKDAYS},
    }


def _dates(form: Form, field: str) -> dict[date, str]:
    lines = [re.split(r"[,\s]+", line.strip(), maxsplit=1) for line in form[field].splitlines() if line.strip()]
    return {parse_date(day, field=field): "".join(name) for day, *name in lines}


def _changed(calendar: Calendar, form: Form) -> Calendar:
    changes: dict[str, Any] = {
        field: _dates(form, field) if field.endswith("_dates") else form.text(field) for field in form.changes(_TEXTS)
    }
    if "working_hours" in changes:
        changes["working_hours"] = changes["working_hours"] or ()
    if form.changes(WEEKDAYS):
        changes["weekly_days_off"] = [day for day in WEEKDAYS if form.ticked(day)]
    return replace(calendar, **changes)


def _form(view: View, form: Form, name: str | None = None) -> Response:
    return view.render("calendar_form.html", form, name=name, zones=zones(), weekdays=WEEKDAYS)


def _stored(view: View, name: str, right: Right) -> Calendar:
    view.access.require(right)
    return view.access.db.calendar(name)


@router.get("/calendars")
def calendars(view: ViewDep) -> Response:
    return view.render("calendars.html", rows=view.access.calendars())


@router.get("/calendar")
def calendar_page(view: ViewDep, name: str, year: Annotated[int | None, Query(ge=1900, le=2200)] = None) -> Response:
    calendar = _stored(view, name, Right.VIEW_CALENDARS)
    today = datetime.now(time_zone(calendar.timezone)).date()
    year = year or today.year
    months = {month: gregorian.Calendar().monthdatescalendar(year, month) for month in range(1, 13)}
    days = [day for month, weeks in months.items() for week in weeks for day in week if day.month == month]
    off = {day: why for day in days if (why := calendar.why_off(day))}
    holidays = {day: why for day, why in off.items() if why.lower() != WEEKDAYS[day.weekday()]}
    return view.render(
        "calendar.html", calendar=calendar, year=year, today=today, months=months, off=off, holidays=holidays
    )


@router.get("/calendar/new")
def new_calendar(view: ViewDep) -> Response:
    view.access.require(Right.CREATE_CALENDARS)
    usual = {"timezone": view.locale.zone.key, "saturday": "true", "sunday": "true"}
    return _form(view, Form.editing(_written(Calendar("new")), **usual))


@router.post("/calendar/new")
def create_calendar(view: ViewDep, form: Posted) -> Response:
    view.access.require(Right.CREATE_CALENDARS)
    with form.checking("monday"):
        calendar = view.access.db.calendars.create(_changed(Calendar(form["name"]), form))
        return view.redirect(view.url("/calendar", name=calendar.name), view.say("The calendar was created."))
    if form.problem and form.problem.status == 409:
        form.invalid = "name"
    return _form(view, form)


@router.get("/calendar/edit")
def edit_calendar(view: ViewDep, name: str) -> Response:
    calendar = _stored(view, name, Right.EDIT_CALENDARS)
    return _form(view, Form.editing(_written(calendar)), calendar.name)


@router.post("/calendar/edit")
def save_calendar(view: ViewDep, name: str, form: Posted) -> Response:
    calendar = _stored(view, name, Right.EDIT_CALENDARS)
    with form.checking("monday"):
        view.access.db.calendars.save(_changed(calendar, form))
        return view.redirect(view.url("/calendar", name=calendar.name), view.say("The changes were saved."))
    return _form(view, form, calendar.name)


@router.get("/calendar/import")
def import_page(view: ViewDep, name: str) -> Response:
    return view.render("calendar_import.html", Form(), calendar=_stored(view, name, Right.EDIT_CALENDARS))


@router.post("/calendar/import")
def import_dates(view: ViewDep, name: str, form: Posted) -> Response:
    calendar = _stored(view, name, Right.EDIT_CALENDARS)
    with form.checking():
        file = form.upload()
        options: dict[str, Any] = {option: form.text(option) for option in ("encoding", "date_order")}
        dates = read_calendar_file(file.file, filename=file.filename, timezone=calendar.timezone, **options)
        view.access.db.calendars.import_dates(calendar.name, dates, replace=form.ticked("replace"))
        notice = view.say("{n} date was imported.|{n} dates were imported.", n=len(dates))
        return view.redirect(view.url("/calendar", name=calendar.name), notice)
    return view.render("calendar_import_step.html", form)


@router.get("/calendar/delete")
def ask_to_delete_calendar(view: ViewDep, name: str) -> Response:
    calendar = _stored(view, name, Right.DELETE_CALENDARS)
    return view.confirm(
        view.say("Delete the calendar {name}?", name=calendar.name),
        view.say("This cannot be undone."),
        view.url("/calendar", name=calendar.name),
    )


@router.post("/calendar/delete")
def delete_calendar(view: ViewDep, name: str) -> Response:
    view.access.db.calendars.delete(_stored(view, name, Right.DELETE_CALENDARS).name)
    return view.redirect(view.url("/calendars"), view.say("The calendar was deleted."))
