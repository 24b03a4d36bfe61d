"""The reader's language and time zone, which static/airflow.js copies from Airflow into cookies."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from fastapi import Request
from markupsafe import Markup

from ...model.dates import time_zone
from ...model.errors import InvalidInput
from .terms import english

# Each maps English text to its translation.
CATALOGS: dict[str, dict[str, str]] = {
    path.stem: json.loads(path.read_bytes()) for path in (Path(__file__).parent / "translations").glob("*.json")
}
UNITS = ((86400, "{n}d"), (3600, "{n}h"), (60, "{n}m"), (1, "{n}s"))
NO_VALUE = "–"


@dataclass(frozen=True)
class Locale:
    language: str
    zone: ZoneInfo

    @classmethod
    def of(cls, request: Request) -> "Locale":
        language = request.cookies.get("queues_language") or request.headers.get("accept-language", "")[:2]
        zone = ZoneInfo("UTC")
        with suppress(InvalidInput):
            zone = time_zone(request.cookies.get("queues_zone", "UTC"))
        return cls(language if language in CATALOGS else "en", zone)

    def say(self, text: str, **values: object) -> str:
        """Translates `text` and fills it in. In "one item|{n} items", `n` chooses the form."""
        forms = CATALOGS.get(self.language, {}).get(text, text).split("|")
        form = forms[0] if values.get("n") == 1 else forms[-1]
        return form.format_map({name: number(value) for name, value in values.items()}) if values else form

    def label(self, term: str) -> str:
        return self.say(english(term))

    def clock(self, moment: datetime, form: str = "%Y-%m-%d %H:%M:%S") -> str:
        try:
            return moment.astimezone(self.zone).strftime(form)
        except OverflowError:
            # A deadline of datetime.max has no local time east of Greenwich.
            return moment.isoformat(" ")

    def time(self, moment: datetime | None) -> str:
        if moment is None:
            return NO_VALUE
        return Markup('<time datetime="{}" title="{}">{}</time>').format(
            moment.isoformat(), self.zone.key, self.clock(moment)
        )

    def span(self, length: timedelta | None) -> str:
        """To two units, which is all that a glance takes in."""
        if length is None:
            return NO_VALUE
        seconds = max(length.total_seconds(), 0)
        if seconds < 10:
            return self.say("{n}s", n=f"{round(seconds, 3):.2g}")
        parts = []
        for size, text in [unit for unit in UNITS if unit[0] < seconds][:2]:
            amount, seconds = divmod(seconds, size)
            if amount:
                parts.append(self.say(text, n=int(amount)))
        return " ".join(parts)


def number(value: object) -> str:
    return NO_VALUE if value is None else f"{value:,}" if isinstance(value, int) else str(value)
