"""Calendars kept in the database.

SQL never interprets a calendar. Each is unrolled into working periods when it is saved, and SQL looks those up.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING

from psycopg.types.json import Jsonb

from ..model.calendars import Calendar
from ..model.checks import check_name, name_key
from ..model.errors import Conflict, InvalidSetting, NotFound
from ..store.session import Row, Session

if TYPE_CHECKING:
    from .database import Database

# Far enough that a database with no housekeeping does not run out.
_YEARS_UNROLLED = 10


@dataclass(frozen=True, slots=True)
class StoredCalendar:
    """`used_by` names the queues whose trigger or SLA follows it."""

    calendar: Calendar
    updated_at: datetime
    used_by: list[str]


class Calendars:
    def __init__(self, db: "Database") -> None:
        self._store = db.store

    def get(self, name: str) -> Calendar:
        return Calendar.from_json(self._find(name)["definition"])

    def list(self) -> list[StoredCalendar]:
        return [
            StoredCalendar(Calendar.from_json(row["definition"]), row["updated_at"], row["used_by"])
            for row in self._store.all("calendars/read", key=None)
        ]

    def time_until_work(self, name: str) -> timedelta | None:
        """By the database's clock. It is zero in working time, and None if no working time lies ahead."""
        wait: timedelta | None = self._store.value("calendars/time_until_work", id=self._find(name)["id"])
        return wait

    def create(self, calendar: Calendar) -> Calendar:
        def refuse(stored: Calendar, row: Row) -> Calendar:
            raise Conflict(f"A calendar named {stored.name!r} already exists. Change it, or choose another name.")

        return self._write(calendar, refuse)

    def save(self, calendar: Calendar) -> Calendar:
        """Creates the calendar, or replaces the one of that name. Deadlines already given stay as they are."""
        return self._write(calendar, lambda stored, row: calendar)

    def import_dates(
        self, name: str, dates: Mapping[date, str], *, timezone: str | None = None, replace: bool = True
    ) -> Calendar:
        """Replaces a calendar's non-working dates, or adds to them. Its other settings stay.

        A missing calendar is created, in UTC unless `timezone` is given.
        """
        imported = Calendar(name, timezone or "UTC", non_working_dates=dates)

        def merge(stored: Calendar, row: Row) -> Calendar:
            return _with(stored, timezone, imported.dates if replace else {**stored.dates, **imported.dates})

        return self._write(imported, merge)

    def ensure(self, calendar: Calendar | str) -> int:
        """The id of a stored calendar, or of one declared in code, which is first created or brought into line.

        Only what has changed in the code is applied, so a restart undoes nobody's import.
        """
        if not isinstance(calendar, Calendar):
            return int(self._find(calendar)["id"])
        wanted = calendar.to_json()

        def apply(stored: Calendar, row: Row) -> Calendar:
            if row["declared"] is None and replace(calendar, name=stored.name) != stored:
                raise Conflict(
                    f"A different calendar named {stored.name!r} is kept in the database. "
                    "Give only its name to use it, or choose another name for the one in code."
                )
            changes = {key: value for key, value in wanted.items() if value != (row["declared"] or wanted)[key]}
            return Calendar.from_json(row["definition"] | changes)

        found = self._store.one("calendars/find", key=_key(calendar.name))
        if found is None or found["declared"] != wanted:
            self._write(calendar, apply, declared=True)
            found = self._find(calendar.name)
        return int(found["id"])

    def delete(self, name: str) -> None:
        with self._store.transaction() as session:
            row = session.one("calendars/lock", key=_key(name))
            if row is None:
                raise _not_found(name)
            if users := session.all("calendars/read", key=_key(name))[0]["used_by"]:
                raise Conflict(
                    f"Calendar {name!r} is in use by the trigger or SLA of {', '.join(map(repr, users))}. "
                    "Give them another calendar, or none, and then delete it."
                )
            session.execute("calendars/delete", id=row["id"])

    def extend(self) -> int:
        """Unrolls again the calendars last unrolled a week ago, and returns how many.

        That also brings in public holidays that a newer `holidays` package knows of.
        """
        stale = self._store.all("calendars/stale")
        for entry in stale:
            with self._store.transaction() as session:
                if row := session.one("calendars/lock", key=entry["name_key"]):
                    _unroll(session, row["id"], Calendar.from_json(row["definition"]))
        return len(stale)

    def _find(self, name: str) -> Row:
        row = self._store.one("calendars/find", key=_key(name))
        if row is None:
            raise _not_found(name)
        return row

    def _write(self, new: Calendar, change: Callable[[Calendar, Row], Calendar], *, declared: bool = False) -> Calendar:
        """Stores `new` or, if its name is taken, what `change` makes of the stored calendar."""
        if not isinstance(new, Calendar):
            raise InvalidSetting(f"Give a Calendar, not {type(new).__name__}.", "calendar")
        key, definition = _key(new.name), Jsonb(new.to_json())
        with self._store.transaction() as session:
            calendar_id = None
            while calendar_id is None:
                if row := session.one("calendars/lock", key=key):
                    stored = Calendar.from_json(row["definition"])
                    calendar_id, calendar = row["id"], replace(change(stored, row), name=stored.name)
                    _update(session, calendar_id, calendar)
                else:
                    calendar = new
                    calendar_id = session.value(
                        "calendars/insert", name=new.name, key=key, timezone=new.timezone, definition=definition
                    )
            if not _unroll(session, calendar_id, calendar):
                raise InvalidSetting(
                    f"Calendar {calendar.name!r} has no working time in the next {_YEARS_UNROLLED} years. "
                    "Keep at least one weekday, or give working dates that lie ahead.",
                    "weekly_days_off",
                )
            if declared:
                session.execute("calendars/declare", id=calendar_id, declared=definition)
        return calendar


def _key(name: str) -> str:
    return name_key(check_name(name))


def _not_found(name: str) -> NotFound:
    return NotFound(
        f"There is no calendar named {name!r}. Create it with `airflow-queues calendar import` or db.calendars.save()."
    )


def _with(calendar: Calendar, timezone: str | None, dates: Mapping[date, str]) -> Calendar:
    return replace(calendar, timezone=timezone or calendar.timezone, non_working_dates=dates)


def _update(session: Session, calendar_id: int, calendar: Calendar) -> None:
    if clash := session.one("calendars/trigger_in_another_zone", id=calendar_id, timezone=calendar.timezone):
        raise Conflict(
            f"Calendar {calendar.name!r} cannot move to {calendar.timezone}, because the trigger of {clash['name']!r} "
            f"follows it in {clash['timezone']}. Take the calendar off that trigger first, or make a new calendar."
        )
    session.execute(
        "calendars/update", id=calendar_id, timezone=calendar.timezone, definition=Jsonb(calendar.to_json())
    )


def _unroll(session: Session, calendar_id: int, calendar: Calendar) -> bool:
    """Returns whether any working time lies ahead."""
    now: datetime = session.value("calendars/now")
    periods = calendar.working_periods(now - timedelta(days=1), now + timedelta(days=366 * _YEARS_UNROLLED))
    session.execute("calendars/clear_periods", id=calendar_id)
    session.execute(
        "calendars/add_periods",
        id=calendar_id,
        opens=[period.start for period in periods],
        closes=[period.end for period in periods],
    )
    session.execute("calendars/wake_triggers", id=calendar_id)
    return bool(periods) and periods[-1].end > now
