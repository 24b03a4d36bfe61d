"""Commands for calendars."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import islice
from typing import Any

from ..model.calendars import Calendar
from ..model.dates import parse_date, time_zone
from ..model.errors import NotFound
from ..model.wording import counted
from .call import Call
from .files import add_reading_options, file_encoding
from .options import Options, add_settings, flag, require_changes, typed_settings
from .output import fields_of, is_structured, print_record, print_rows, say
from .parser import Commands

_OPTIONS: Options = {
    "timezone": ("ZONE", "such as Asia/Tokyo (default: UTC)"),
    "weekly_days_off": ("DAYS", "such as sat,sun"),
    "working_hours": ("RANGES", "such as 09:00-12:00,13:00-17:00 (default: all day)"),
    "country": ("CODE", "adds this country's public holidays, such as JP"),
    "subdivision": ("CODE", "and those of this state or province"),
}
_DATE_OPTIONS = {"non_working_dates": "days off", "working_dates": "days that are worked whatever else says"}
_LISTED = ("name", "timezone", "weekly_days_off", "working_hours", "country", "dates", "used_by")
_DAYS_OFF_SHOWN = 10


def register(commands: Commands) -> None:
    calendar = commands.group(
        "calendar", "Manage calendars of working time", "calendar import office holidays.csv", "calendar show office"
    )
    calendar.add("list", list_calendars, "List the calendars", "calendar list", output=True)
    showing = calendar.add("show", show, "Show a calendar and its next days off", "calendar show office", output=True)
    creating = calendar.add(
        "create",
        create,
        "Create a calendar",
        "calendar create office --timezone Asia/Tokyo --country JP --weekly-days-off sat,sun --working-hours 09:00-17:00",
    )
    updating = calendar.add(
        "update",
        update,
        "Change a calendar",
        "calendar update office --working-dates 2027-05-03 2027-05-04 --working-hours none",
        details="Each option replaces what the calendar has, and `none` clears it.",
    )
    importing = calendar.add(
        "import",
        import_dates,
        "Read non-working dates from a CSV, xlsx or .ics file",
        "calendar import office holidays.csv --timezone Asia/Tokyo --encoding shift_jis",
        details="It creates the calendar, or replaces its dates and keeps its other settings.",
    )
    deleting = calendar.add("delete", delete, "Delete a calendar that nothing uses", "calendar delete office")
    for parser in (showing, creating, updating, importing, deleting):
        parser.add_argument("name", metavar="NAME", help="the calendar")
    for parser in (creating, updating):
        add_settings(parser, _OPTIONS)
        for name, summary in _DATE_OPTIONS.items():
            parser.add_argument(flag(name), metavar="DATE", nargs="+", action="extend", help=summary)
    importing.add_argument("file", metavar="FILE")
    importing.add_argument("--timezone", metavar="ZONE", help="the calendar's zone (default: its own, or UTC)")
    importing.add_argument("--merge", action="store_true", help="keep the dates that it already has")
    add_reading_options(importing)


def list_calendars(call: Call) -> None:
    rows = (
        fields_of(stored.calendar)
        | {"dates": len(stored.calendar.dates), "used_by": stored.used_by, "updated_at": stored.updated_at}
        for stored in call.db.calendars.list()
    )
    print_rows(rows, call.args.output, _LISTED, "There are no calendars. Make one with `calendar create NAME`.")


def show(call: Call) -> None:
    calendar, output = call.db.calendar(call.args.name), call.args.output
    if is_structured(output):
        print_record(fields_of(calendar), output)
        return
    dates = calendar.dates
    listed = f"{len(dates):,}, from {min(dates)} to {max(dates)}" if dates else None
    now = datetime.now(time_zone(calendar.timezone))
    print_record(
        fields_of(calendar) | {"non_working_dates": listed, "working_now": calendar.is_working_time(now)}, output
    )
    say()
    year = (now.date() + timedelta(days=ahead) for ahead in range(366))
    days_off = ({"next_days_off": day, "why": why} for day in year if (why := calendar.why_off(day)))
    print_rows(islice(days_off, _DAYS_OFF_SHOWN), output, ("next_days_off", "why"), "No day off in the next year.")


def _settings(call: Call) -> dict[str, Any]:
    settings: dict[str, Any] = {
        name: getattr(Calendar, name) if text.lower() in ("", "none") else text
        for name, text in typed_settings(call.args, _OPTIONS).items()
    }
    for name in _DATE_OPTIONS:
        if (texts := getattr(call.args, name)) is not None:
            settings[name] = [parse_date(text, field=name) for text in texts if text.lower() != "none"]
    return settings


def _confirm(past: str, calendar: Calendar, settings: dict[str, Any]) -> None:
    say(f"{past} the calendar {calendar.name!r} ({calendar.timezone}).")
    for name in _DATE_OPTIONS:
        if days := settings.get(name):
            say(f"{name.replace('_', ' ').capitalize()}: {', '.join(map(_in_words, days))}")


def _in_words(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def create(call: Call) -> None:
    settings = _settings(call)
    _confirm("Created", call.db.calendars.create(Calendar(call.args.name, **settings)), settings)


def update(call: Call) -> None:
    changes = _settings(call)
    require_changes(changes, "--weekly-days-off sat,sun")
    _confirm("Changed", call.db.calendars.save(replace(call.db.calendar(call.args.name), **changes)), changes)


def import_dates(call: Call) -> None:
    from ..files import read_calendar_file

    args = call.args
    try:
        zone = args.timezone or call.db.calendar(args.name).timezone
    except NotFound:
        zone = "UTC"
    dates = read_calendar_file(args.file, timezone=zone, encoding=file_encoding(call), date_order=args.date_order)
    calendar = call.db.calendars.import_dates(args.name, dates, timezone=zone, replace=not args.merge)
    span = f", from {_in_words(min(dates))} to {_in_words(max(dates))}" if dates else ""
    say(f"Imported {counted(len(dates), 'non-working day')} into {calendar.name!r} ({calendar.timezone}){span}.")


def delete(call: Call) -> None:
    call.db.calendars.delete(call.args.name)
    say(f"Deleted the calendar {call.args.name!r}.")
