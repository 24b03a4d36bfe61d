"""Numbers as people write them, read exactly or refused."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal

from ..model.errors import InvalidItem
from ..model.json_text import exact_float
from .grid import quoted

_SHORT_INTEGER = re.compile(r"-?[0-9]{1,15}")
_SHORT_AMOUNT = re.compile(r"-?[0-9]{1,13}\.[0-9]{1,2}")
_AMBIGUOUS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_SIGNED = re.compile(r"\((?P<bracketed>.+)\)|[-−▲△] ?(?P<leading>.+)|(?P<trailing>.+)-|\+?(?P<positive>.+)")
_FORMS = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<group>[{other} '’])[0-9]{{3}}(?:(?P=group)[0-9]{{3}})*)"
        rf"(?:[{mark}](?P<fraction>[0-9]+))?(?P<exponent>[eE][-+]?[0-9]{{1,3}})?"
    )
    for mark, other in (".,", ",.")
}
_LONGEST = 100
# From here up, a spreadsheet saves 123456789012 as 1.23457E+11.
_FIRST_SHORTENED = 10**11


class AmbiguousNumber(InvalidItem):
    pass


def read_number(text: str, decimal: str | None) -> int | float:
    """`decimal` is the file's decimal mark, if the user gave it."""
    if _SHORT_INTEGER.fullmatch(text):
        return int(text)
    if decimal != "," and _SHORT_AMOUNT.fullmatch(text):
        return float(text)
    exact = _exact(text, decimal)
    return int(exact) if exact.as_tuple().exponent == 0 else exact_float(str(exact))


def read_integer(text: str, decimal: str | None) -> int:
    if _SHORT_INTEGER.fullmatch(text):
        return int(text)
    exact = _exact(text, decimal)
    if exact != exact.to_integral_value():
        raise InvalidItem(f"{quoted(text)} is not a whole number, which the queue's schema asks for.")
    return int(exact)


def decimal_marks(cells: Iterable[tuple[int, str]]) -> dict[int, str]:
    """The mark of each column where the file settles what 1.234 is, given every cell's column and text.

    0.125 and 1234.567 settle their column, and 1,234.5 the whole file, unless a value there has the other mark.
    12.50 settles nothing: beside it, 1.234 may well be someone's thousands.
    """
    shown: dict[int, set[str]] = defaultdict(set)
    settled, has_thousands = set(), False
    for column, text in cells:
        marks = shown[column]
        _, digits = _sign_and_digits(text)
        fits = [(mark, form) for mark in ".," if (form := _FORMS[mark].fullmatch(digits))]
        if len(fits) == 1:
            [(mark, form)] = fits
            marks.add(mark)
            has_thousands |= bool(form["group"])
            if form["group"] or len(form["fraction"] or "") >= 3:
                settled.add(column)
    if has_thousands and len(in_file := set().union(*shown.values())) == 1:
        return dict.fromkeys(shown, in_file.pop())
    return {column: shown[column].pop() for column in settled if len(shown[column]) == 1}


def _sign_and_digits(text: str) -> tuple[str, str]:
    # Only spaces and full-width forms are folded: 10² must not become 102.
    plain = re.sub(r"[\s！-～]", lambda found: unicodedata.normalize("NFKC", found[0]), text)
    signed = _SIGNED.fullmatch(plain) if len(plain) <= _LONGEST else None
    if signed is None:
        return "", ""
    return "" if signed["positive"] else "-", signed[signed.lastgroup or 0]


def _exact(text: str, decimal: str | None) -> Decimal:
    sign, digits = _sign_and_digits(text)
    if decimal is None and _AMBIGUOUS.fullmatch(digits):
        raise AmbiguousNumber(
            f"{quoted(text)} is ambiguous: {digits[-4]!r} may mark decimals or thousands. "
            "Give the file's decimal mark (--decimal . or --decimal ,)."
        )
    for mark in decimal or ".,":
        if (form := _FORMS[mark].fullmatch(digits)) and (form["whole"] or form["fraction"]):
            whole = re.sub(r"\D", "", form["whole"])
            exact = Decimal(f"{sign}{whole}.{form['fraction'] or ''}{form['exponent'] or ''}")
            if form["exponent"] and abs(exact) >= _FIRST_SHORTENED and len(form["fraction"] or "") == 5:
                raise InvalidItem(f"{quoted(text)} was rounded by a spreadsheet. Save the number with all its digits.")
            return exact
    example = "1234,5" if decimal == "," else "1234.5"
    raise InvalidItem(f"{quoted(text)} is not a number. Write it as {example}, with no unit or other text.")
