"""Finding the ids that match a filter, in order, from whichever index gets there soonest."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson
from psycopg.sql import SQL, Composable, Placeholder

from ..model.filters import END_OF_IDS, ItemFilter
from ..model.items import PRIORITIES, ReviewStatus, Status
from ..store.sql import id_array, query
from .queue import counts_from
from .reading import pinned

if TYPE_CHECKING:
    from .database import Database
    from .queue import Queue

_ON_ITEM = {"prefix", "priority", "added_from", "added_before", "data", "past_deadline", "past_risk_deadline"}
_ON_RESULT = {"ended_from", "ended_before", "failure_kind", "reason", "reason_contains", "run_id"}
_ON_REVIEW = {"reviewer", "review_status"}

_UNFINISHED = {Status.NEW, Status.IN_PROGRESS}
_UNSUCCESSFUL = {Status.FAILED, Status.ABANDONED, Status.RETRIED, Status.DELETED}
# Only items of these statuses can meet these conditions.
_IMPLIED = {
    **dict.fromkeys(("ended_from", "ended_before"), set(Status) - _UNFINISHED),
    **dict.fromkeys(("failure_kind", "reason", "reason_contains", "reviewer"), _UNSUCCESSFUL),
    **dict.fromkeys(("at_risk", "overdue"), _UNFINISHED),
    "postponed": {Status.NEW},
    "run_id": set(Status) - {Status.NEW},
}

# So few rows that reading them all takes a few milliseconds.
_FEW = 5_000
_LARGEST_STEP = 50_000


class _Span(NamedTuple):
    """Up to `limit` ids strictly between `low` and `high`."""

    low: int
    high: int
    descending: bool
    limit: int

    def first_of(self, ids: Iterable[int]) -> list[int]:
        return sorted((one for one in ids if self.low < one < self.high), reverse=self.descending)[: self.limit]


def stored_counts(db: "Database", queue_ids: list[int]) -> dict[int, dict[Status, int]]:
    """Like Queue.counts, less what retention has removed."""
    db.sweeper.sweep()
    totals: dict[int, dict[str, int]] = {queue_id: {} for queue_id in queue_ids}
    for row in db.store.all("search/stored", queues=id_array(queue_ids)):
        totals[row["queue_id"]][row["kind"]] = row["items"]
    return {queue_id: counts_from(kinds) for queue_id, kinds in totals.items()}


class Matcher:
    def __init__(self, queue: "Queue", where: ItemFilter, stored: dict[Status, int] | None = None) -> None:
        self._queue = queue
        self._where = where
        self._given_counts = stored
        self._params: dict[str, Any] = where.conditions | {"queue": queue.id}
        self._params.pop("ids", None)
        self._conditions = self._write_conditions()
        self._statuses = set(where.status or Status).intersection(
            *(_IMPLIED[name] for name, value in where.conditions.items() if name in _IMPLIED and value is not False)
        )

    @cached_property
    def _stored(self) -> dict[Status, int]:
        return self._given_counts or stored_counts(self._queue.db, [self._queue.id])[self._queue.id]

    @property
    def most(self) -> int:
        """How many items can match, going by their statuses."""
        return sum(self._stored[status] for status in self._statuses)

    @property
    def by_status_alone(self) -> bool:
        return self._where.conditions.keys() <= {"status"}

    def batches(
        self, *, low: int = 0, high: int = END_OF_IDS, descending: bool = False, first: int = 1000
    ) -> Iterator[list[int]]:
        """Ids strictly between `low` and `high`, in lists that start at about `first` and grow."""
        source, tested = self._source()
        untested = self._conditions.keys() - tested
        span = _Span(low, high, descending, min(first, _LARGEST_STEP))
        while ids := source(span):
            if matches := self.among(ids, untested) if untested or self._where.ids else ids:
                yield matches
            if len(ids) < span.limit:
                return
            low, high = (low, ids[-1]) if descending else (ids[-1], high)
            span = _Span(low, high, descending, min(4 * span.limit, _LARGEST_STEP))

    def existing(self) -> Iterator[list[int]]:
        """Like `batches`, and it ends with the newest item that there is now."""
        newest = self._scan("items", (), _Span(0, END_OF_IDS, descending=True, limit=1))
        return self.batches(high=max(newest, default=0) + 1)

    def among(self, ids: list[int], conditions: Collection[str] | None = None) -> list[int]:
        """Those of `ids` that match now."""
        names = self._conditions if conditions is None else conditions
        found = set(self._ask("matching", names, candidates=id_array(ids)))
        return [one for one in ids if one in found]

    def _source(self) -> tuple[Callable[[_Span], list[int]], Collection[str]]:
        """Where candidates come from, and the conditions that they are sure to meet."""
        where, names = self._where, self._conditions.keys()
        if (ids := where.ids) is not None:
            return lambda span: span.first_of(ids), ()
        if where.reference is not None:
            return partial(self._scan, "reference", ()), {"reference"}
        if where.reviewer is not None or (where.review_status and ReviewStatus.NONE not in where.review_status):
            return partial(self._scan, "reviews", names & _ON_REVIEW), _ON_REVIEW
        if where.postponed:
            return partial(self._scan, "postponed", ()), {"postponed"}
        if where.overdue or where.at_risk:
            return partial(self._scan, "late", ()), ()
        if self._statuses != set(Status) and (not names & _ON_ITEM or names & _ON_RESULT or self.most <= _FEW):
            return self._by_status, {"status"} | (set() if self._statuses & _UNFINISHED else _ON_RESULT)
        if where.prefix is not None:
            return self._by_prefix, {"prefix"}
        return partial(self._scan, "items", names & _ON_ITEM), _ON_ITEM

    def _by_prefix(self, span: _Span) -> list[int]:
        """Walks ever further in order of id, for as long as that is less work than sorting all that have the prefix."""
        window = span.limit + _FEW
        while len(near := self._scan("items", ["prefix"], span, window=window)) < span.limit:
            if not self._ask("prefix_beyond", (), window=window):
                return self._scan("prefix", (), span)
            window *= 8
        return near

    def _by_status(self, span: _Span) -> list[int]:
        return span.first_of({one for status in self._statuses for one in self._of_status(status, span)})

    def _of_status(self, status: Status, span: _Span) -> list[int]:
        on_result = self._conditions.keys() & _ON_RESULT
        match status:
            case Status.NEW:
                return self._new(span)
            case Status.IN_PROGRESS:
                return self._scan("held", (), span)
            case Status.SUCCESSFUL:
                return self._scan("successful", on_result, span) if self._stored[status] else []
        return self._scan("unsuccessful", on_result, span, one_status=status.value)

    def _new(self, span: _Span) -> list[int]:
        """No index has new items in order of id, because adding and taking would pay for it."""
        new = self._stored[Status.NEW]
        if new > _FEW:
            near = self._scan("unfinished", (), span, window=span.limit + _FEW)
            if len(near) == span.limit:
                return near
        # Sorting a row of the line takes a little less than passing over a finished item.
        return self._scan("line" if new <= 0.6 * sum(self._stored.values()) else "unfinished", (), span)

    def _scan(self, source: str, conditions: Collection[str], span: _Span, **params: Any) -> list[int]:
        return self._ask(f"from_{source}", conditions, **{"window": None} | span._asdict() | params)

    def _ask(self, name: str, conditions: Collection[str], **params: Any) -> list[int]:
        sql = SQL(query(f"search/{name}")).format(
            direction=SQL("DESC" if params.get("descending") else "ASC"),
            conditions=SQL("\nAND ").join([SQL("true"), *(self._conditions[name] for name in sorted(conditions))]),
        )
        ids: list[int] = pinned(self._queue.db.store, lambda link: link.value(sql, **self._params | params))
        return ids

    def _write_conditions(self) -> dict[str, Composable]:
        where, params = self._where, self._params
        names = [name for name in where.conditions if name not in ("ids", "data")]
        names += ["past_deadline"] * bool(where.overdue) + ["past_risk_deadline"] * bool(where.at_risk)
        conditions: dict[str, Composable] = {name: SQL(query(f"filter/{name}")) for name in names}
        params["status"] = [status.value for status in where.status or ()]
        params["review_status"] = [status.value for status in where.review_status or ()]
        params["priority"] = [PRIORITIES.index(priority) for priority in where.priority or ()]
        tests = []
        for index, (path, text) in enumerate((where.data or {}).items()):
            forms = _json_forms(text)
            parts = {"path": path, "values": forms, "hint": _hint(text, forms)}
            params |= {f"{name}{index}": value for name, value in parts.items()}
            tests.append(SQL(query("filter/data")).format(**{name: Placeholder(f"{name}{index}") for name in parts}))
        return conditions | {"data": SQL("\nAND ").join(tests)} if tests else conditions


def _json_forms(text: str) -> list[str]:
    """The text as a JSON string and, if it reads as one, as a number, boolean or null."""
    forms = [orjson.dumps(text).decode()]
    with suppress(orjson.JSONDecodeError):
        if not isinstance(orjson.loads(text), str | dict | list):
            forms.append(text)
    return forms


def _hint(text: str, forms: list[str]) -> str:
    """Text that the stored JSON must have in it. Escapes and most numbers can be spelt in several ways."""
    is_literal = forms[0] == f'"{text}"' and (len(forms) == 1 or (text.isdecimal() and len(text) < 16))
    return text if is_literal else ""
