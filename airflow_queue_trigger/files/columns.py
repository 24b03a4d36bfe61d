"""Decides what each column of a file is used for."""

from collections.abc import Iterable, Mapping, Sequence

from ..model.errors import InvalidFile, InvalidInput
from .grid import name_key
from .schema_types import SchemaTypes

CHOOSABLE_USES = ("reference", "priority", "deadline", "postpone", "data", "ignore")
DATE_USES = ("deadline", "postpone", "risk deadline")

_USUAL = {
    "reference": "reference",
    "priority": "priority",
    "deadline": "deadline",
    "duedate": "deadline",
    "postpone": "postpone",
    "deferdate": "postpone",
}
_IN_EXPORTS = _USUAL | {
    "status": "status",
    "deadline(absolute)": "deadline",
    "postpone(absolute)": "postpone",
    "riskdeadline": "risk deadline",
    "progress": "progress",
    "specificdata": "all data",
    "specificcontent": "all data",
}
_EXPORT_MARKS = {"status", "revision", "exception", "robot"}
_EXPORT_RECORDS = {
    *_EXPORT_MARKS,
    *("id", "key", "created", "started", "ended", "transactionexecutiontime", "retryno.", "reviewername"),
    *("exceptionreason", "exceptiondetails", "output", "outputdata", "analytics", "analyticsdata"),
}


def read_mappings(pairs: Sequence[str]) -> dict[str, str]:
    """From HEADER=USE, as people type it."""
    columns = {header: use for header, equals, use in (pair.rpartition("=") for pair in pairs) if equals}
    if len(columns) < len(pairs):
        raise InvalidInput("Write each column as HEADER=USE, once for a header: 'Invoice No=reference'.", "column")
    return columns


class Columns:
    """`chosen` maps a column's name to one of CHOOSABLE_USES, and overrides what the name alone would mean."""

    def __init__(self, chosen: Mapping[str, str], schema: SchemaTypes) -> None:
        self.schema = schema
        self._chosen_names = list(chosen)
        self._chosen = {}
        for name, given in chosen.items():
            use = _USUAL.get(name_key(given), name_key(given))
            if use not in CHOOSABLE_USES:
                raise InvalidFile(
                    f"Column {name!r} cannot be used as {given!r}. Choose from: {', '.join(CHOOSABLE_USES)}.", "columns"
                )
            self._chosen[name_key(name)] = use
        self._properties = {name_key(name): name for name in schema.names}
        self.known_names = {*_USUAL, *self._chosen, *self._properties}

    def uses(self, names: Iterable[str], may_be_export: bool = True) -> dict[str, str]:
        """Each name's use. Only `data` and `ignore` can be shared."""
        keys = {name: name_key(name) for name in names}
        present = set(keys.values())
        is_export = may_be_export and (present >= _EXPORT_MARKS or present >= {"status", "specificdata"})
        uses: dict[str, str] = {}
        for name, key in keys.items():
            use = _use_in_export(key, present) if is_export else _USUAL.get(key, "data")
            if use not in ("data", "ignore") and use in self._chosen.values():
                use = "ignore" if is_export else "data"
            use = self._chosen.get(key, use)
            if use not in ("data", "ignore") and use in uses.values():
                rival = next(other for other in uses if uses[other] == use)
                raise InvalidFile(
                    f"Columns {rival!r} and {name!r} would both be the {use}. "
                    f"Keep one as data (--column '{name}=data').",
                    "columns",
                )
            uses[name] = use
        return uses

    def is_chosen(self, name: str) -> bool:
        return name_key(name) in self._chosen

    def data_name(self, name: str, names: Iterable[str]) -> str:
        """The schema's spelling of a column's name, unless another column has as good a claim to it."""
        key = name_key(name)
        if name in self.schema.names or key not in self._properties:
            return name
        return self._properties[key] if sum(name_key(other) == key for other in names) == 1 else name

    def check_chosen_exist(self, names: Iterable[str]) -> None:
        present = {name_key(name): name for name in names}
        for name in self._chosen_names:
            if name_key(name) not in present:
                listing = ", ".join(map(repr, list(present.values())[:50]))
                raise InvalidFile(f"The file has no column {name!r}. Choose from: {listing}.", "columns")


def _use_in_export(key: str, present: set[str]) -> str:
    if f"{key}(absolute)" in present:
        return "ignore"
    if key in _IN_EXPORTS:
        return _IN_EXPORTS[key]
    if key in _EXPORT_RECORDS or key.endswith(("(absolute)", "(relative)")):
        return "ignore"
    return "all data" if key == "data" and not present & {"specificdata", "specificcontent"} else "data"
