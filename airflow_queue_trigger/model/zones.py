"""Time zone names."""

from functools import cache
from zoneinfo import available_timezones

from .errors import InvalidSetting


@cache
def _zones() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones()}


def check_zone(name: object, field: str = "timezone") -> str:
    """Returns the zone's name in its proper letter case."""
    if name == "UTC":
        return "UTC"
    found = _zones().get(str(getattr(name, "key", name)).strip().casefold())
    if found is None:
        raise InvalidSetting(f"{name!r} is not a time zone. Use a name such as Asia/Tokyo or America/New_York.", field)
    return found
