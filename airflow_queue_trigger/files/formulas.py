"""Keeps a spreadsheet from running exported text, in a way that an import undoes."""

# The apostrophe is among them so that one which the text began with survives the round trip.
_RISKY_STARTS = frozenset("=+-@＝＋－＠'")


def guarded(text: str | None) -> str | None:
    return f"'{text}" if text and (text[0] in _RISKY_STARTS or text[0].isspace()) else text


def unguarded(text: str) -> str | None:
    return str(text).removeprefix("'") or None
