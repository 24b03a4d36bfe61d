"""Calendars: which days and hours are working time."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Any, NamedTuple

from .checks import check_known, check_moment, check_name
from .errors import InvalidSetting
from .zones import check_zone

MAX_DATES = 50_000
MAX_SHIFTS = 12
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_DAY = timedelta(days=1)
_CLOCK = r"\s*([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9]))?\s*"
_SHIFT = re.compile(f"{_CLOCK}[-–~〜]{_CLOCK}")


class Period(NamedTuple):
    """Unbroken working time, from `start` up to but not including `end`."""

    start: datetime
    end: datetime


@dataclass(frozen=True)
class Calendar:
    """Working time in one zone. With nothing but a name and a zone, all time is working time.

    `non_working_dates` are dates, or a mapping of dates to their names. `weekly_days_off` are names such as "sat".
    `country` and `subdivision` add public holidays. `working_dates` are worked although they are a weekly day off,
    a public holiday or a listed date. `working_hours` are one or more ranges such as "09:00-17:00"; a range that
    crosses midnight belongs to the day on which it begins.
    """

    name: str
    timezone: str = "UTC"
    _: KW_ONLY
    non_working_dates: Mapping[date, str] | Collection[date] = field(default=(), hash=False)
    weekly_days_off: Collection[str] = ()
    country: str | None = None
    subdivision: str | None = None
    working_dates: Collection[date] = ()
    working_hours: Collection[str] = ()

    def __post_init__(self) -> None:
        country, subdivision = _region(self.country, self.subdivision)
        checked = {
            "name": check_name(self.name),
            "timezone": check_zone(self.timezone),
            "non_working_dates": _named_dates(self.non_working_dates, "non_working_dates"),
            "weekly_days_off": _weekdays(self.weekly_days_off),
            "country": country,
            "subdivision": subdivision,
            "working_dates": tuple(_named_dates(self.working_dates, "working_dates")),
            "working_hours": _hours(self.working_hours),
        }
        for attribute, value in checked.items():
            object.__setattr__(self, attribute, value)
        if len(self.weekly_days_off) == len(WEEKDAYS) and not self.working_dates:
            raise InvalidSetting(
                f"Calendar {self.name!r} has no working time: every day of the week is off. "
                "Keep at least one weekday, or give working dates.",
                "weekly_days_off",
            )

    @property
    def dates(self) -> Mapping[date, str]:
        """The listed non-working dates in order, each with its name or an empty one."""
        assert isinstance(self.non_working_dates, Mapping)
        return self.non_working_dates

    def is_working_day(self, day: date) -> bool:
        """Whether `day` is worked. A datetime counts as its date in the calendar's zone."""
        return self.why_off(day) is None

    def why_off(self, day: date) -> str | None:
        """The name of the holiday or weekday that makes `day` non-working, or None for a working day."""
        day = _aware(day).astimezone(self._zone()).date() if isinstance(day, datetime) else _date(day, "day")
        if day in self.working_dates:
            return None
        if day in self.dates:
            return self.dates[day] or "Non-working day"
        if self.country and (holiday := _public_holidays(self.country, self.subdivision, day.year).get(day)):
            return holiday
        weekday = WEEKDAYS[day.weekday()]
        return weekday.title() if weekday in self.weekly_days_off else None

    def is_working_time(self, moment: datetime) -> bool:
        return bool(self.working_periods(moment, _aware(moment) + timedelta(microseconds=1)))

    def working_periods(self, start: datetime, end: datetime) -> list[Period]:
        """The working time between two moments, in UTC and in order. Periods that touch are joined."""
        start, end = _aware(start), _aware(end)
        periods: list[Period] = []
        for opens, closes in self._shifts(start, end):
            opens, closes = max(opens, start), min(closes, end)
            if opens >= closes:
                continue
            if periods and opens <= periods[-1].end:
                periods[-1] = Period(periods[-1].start, max(closes, periods[-1].end))
            else:
                periods.append(Period(opens, closes))
        return periods

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "timezone": self.timezone,
            "non_working_dates": {day.isoformat(): name for day, name in self.dates.items()},
            "weekly_days_off": list(self.weekly_days_off),
            "country": self.country,
            "subdivision": self.subdivision,
            "working_dates": [day.isoformat() for day in self.working_dates],
            "working_hours": list(self.working_hours),
        }

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "Calendar":
        check_known(value, [setting.name for setting in fields(cls)], "A calendar")
        return cls(**{"name": "", **value})

    def _zone(self) -> tzinfo:
        import pendulum

        return pendulum.timezone(self.timezone)

    def _shifts(self, start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
        zone = self._zone()
        shifts = [_shift(text) for text in self.working_hours] or [(timedelta(0), _DAY)]
        # The day before may have a shift that runs past midnight.
        for ordinal in range(start.astimezone(zone).toordinal() - 1, end.astimezone(zone).toordinal() + 1):
            day = date.fromordinal(ordinal)
            if self.is_working_day(day):
                midnight = datetime.combine(day, time())
                for opens, closes in shifts:
                    yield _first_reached(midnight + opens, zone), _first_reached(midnight + closes, zone)


def _first_reached(wall: datetime, zone: tzinfo) -> datetime:
    """When the clocks in `zone` first reach a time. One that daylight saving skips is reached as they jump."""
    while True:
        moment = wall.replace(tzinfo=zone).astimezone(UTC)
        if moment.astimezone(zone).replace(tzinfo=None) == wall:
            return moment
        wall = wall.replace(second=0) + timedelta(minutes=1)


def _aware(moment: datetime) -> datetime:
    # A plain datetime, because pendulum's has arithmetic of its own.
    utc = check_moment(moment, "The time").astimezone(UTC)
    return datetime.combine(utc.date(), utc.time(), UTC)


def _several(value: Any, setting: str) -> Collection[Any]:
    if value is None:
        return ()
    if isinstance(value, str):
        return [part for part in value.split(",") if part.strip()]
    if isinstance(value, date):
        return [value]
    if not isinstance(value, Collection):
        raise InvalidSetting(f"{setting} must be a list, not {type(value).__name__}.", setting)
    return value


def _date(value: object, setting: str) -> date:
    if isinstance(value, date) and not isinstance(value, datetime):
        return date(value.year, value.month, value.day)
    if isinstance(value, str):
        try:
            return date.fromisoformat(value.strip())
        except ValueError:
            pass
    raise InvalidSetting(f"{setting}: {value!r} is not a date. Give a date without a time, as in 2027-03-04.", setting)


def _named_dates(value: object, setting: str) -> dict[date, str]:
    given = _several(value, setting)
    if len(given) > MAX_DATES:
        raise InvalidSetting(f"{setting} has {len(given):,} dates. Keep it to {MAX_DATES:,}.", setting)
    pairs = given.items() if isinstance(given, Mapping) else ((day, "") for day in given)
    dates = {_date(day, setting): re.sub(r"[\x00-\x1f]+", " ", str(name or "")).strip() for day, name in pairs}
    return dict(sorted(dates.items()))


def _weekdays(value: object) -> tuple[str, ...]:
    chosen = set()
    for given in _several(value, "weekly_days_off"):
        text = str(given).strip().lower()
        matches = [weekday for weekday in WEEKDAYS if len(text) >= 3 and weekday.startswith(text)]
        if not matches:
            raise InvalidSetting(
                f"{given!r} is not a day of the week. Use names such as 'sat' and 'sunday'.", "weekly_days_off"
            )
        chosen.add(matches[0])
    return tuple(weekday for weekday in WEEKDAYS if weekday in chosen)


def _shift(text: object) -> tuple[timedelta, timedelta]:
    """The start and end of a range of hours, from the midnight that begins its day."""
    match = _SHIFT.fullmatch(text) if isinstance(text, str) else None
    if match:
        parts = [int(part) for part in match.groups("0")]
        opens, closes = (timedelta(hours=h, minutes=m, seconds=s) for h, m, s in (parts[:3], parts[3:]))
        if opens == closes:
            raise InvalidSetting(
                f"The hours {text!r} hold no working time. Leave the hours out to work all day.", "working_hours"
            )
        if opens < _DAY and closes <= _DAY:
            return opens, closes if opens < closes else closes + _DAY
    raise InvalidSetting(
        f"{text!r} is not a range of hours. Write it as '09:00-17:00', or '22:00-06:00' to cross midnight.",
        "working_hours",
    )


def _hours(value: object) -> tuple[str, ...]:
    given = _several(value, "working_hours")
    if len(given) > MAX_SHIFTS:
        raise InvalidSetting(f"Give at most {MAX_SHIFTS} ranges of working hours.", "working_hours")

    def clock(offset: timedelta) -> str:
        return (
            "24:00" if offset == _DAY else f"{datetime.fromtimestamp(offset.seconds, UTC):%H:%M:%S}".removesuffix(":00")
        )

    return tuple(f"{clock(opens)}-{clock(closes)}" for opens, closes in sorted({_shift(text) for text in given}))


def _region(country: object, subdivision: object) -> tuple[str | None, str | None]:
    if not country:
        if subdivision:
            raise InvalidSetting(f"The subdivision {subdivision!r} needs its country, such as 'US'.", "country")
        return None, None
    import holidays
    from holidays.registry import COUNTRIES

    wanted = str(country).strip().upper()
    code = next((entry[1] for entry in COUNTRIES.values() if wanted in map(str.upper, entry)), None)
    if code is None:
        raise InvalidSetting(
            f"No public holidays are known for the country {country!r}. Use an ISO 3166 code such as 'JP' or 'US'.",
            "country",
        )
    if not subdivision:
        return code, None
    known: tuple[str, ...] = getattr(holidays, code)().subdivisions
    for name in known:
        if name.upper() == str(subdivision).strip().upper():
            return code, name
    remedy = f"Use one of {', '.join(known)}." if known else "Its holidays are national: leave the subdivision out."
    raise InvalidSetting(f"{code} has no subdivision {subdivision!r}. {remedy}", "subdivision")


@lru_cache(maxsize=512)
def _public_holidays(country: str, subdivision: str | None, year: int) -> dict[date, str]:
    import holidays

    return dict(holidays.country_holidays(country, subdiv=subdivision, years=year))
