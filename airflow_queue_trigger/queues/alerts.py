"""Stored alerts: reading, acknowledging and sending them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, Unpack

from psycopg.sql import SQL, Composed

from ..model.checks import check_choice, check_count, check_duration, check_known, check_text, name_key
from ..model.errors import NotFound
from ..store.sql import query

if TYPE_CHECKING:
    from .database import Database

_MOST_SENT_AT_ONCE = 200
# A sender that fails this often in a row is down, and each further try might cost its whole timeout.
_FAILURES_TO_GIVE_UP = 3
_TITLES = {"dag_missing": "DAG missing", "at_risk": "Items at risk", "overdue": "Items overdue"}


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Alert:
    id: int
    queue: str
    kind: str
    severity: str
    message: str
    created_at: datetime
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    sent_at: datetime | None
    send_error: str | None

    @property
    def title(self) -> str:
        return f"{self.queue}: {_TITLES.get(self.kind) or self.kind.replace('_', ' ').capitalize()}"


class AlertFilter(TypedDict, total=False):
    """`queues` limits the alerts to those of the queues that someone may see. `before_id` is for paging."""

    queue: str | None
    queues: Iterable[str] | None
    kind: str | None
    severity: str | None
    acknowledged: bool | None
    before_id: int | None


class Delivery(NamedTuple):
    sent: int
    failed: int


class Alerts:
    def __init__(self, db: "Database") -> None:
        self._db = db
        self._store = db.store

    def get(self, alert_id: int) -> Alert:
        row = self._store.one(_over_matching("list"), limit=1, **self._parameters({}, [alert_id]))
        if row is None:
            raise NotFound(f"There is no alert {alert_id}. List the alerts to see their ids.")
        return Alert(**row)

    def count(self, **where: Unpack[AlertFilter]) -> int:
        return int(self._store.value(_over_matching("count"), **self._parameters(where)))

    def acknowledge(self, ids: int | Iterable[int], *, by: str | None = None, **where: Unpack[AlertFilter]) -> int:
        """Returns how many had not been acknowledged before. An acknowledged alert is no longer sent."""
        return self._acknowledge(self._parameters(where, [ids] if isinstance(ids, int) else ids), by)

    def acknowledge_all(self, *, by: str | None = None, **where: Unpack[AlertFilter]) -> int:
        return self._acknowledge(self._parameters(where), by)

    def deliver(self, senders: Mapping[str, Callable[[Alert], object]]) -> Delivery:
        """Gives each unsent alert to each sender that has not had it. If one raises, the next call tries it again.

        The names must stay the same from call to call. Any number of calls may run at once.
        """
        failures = Counter[str]()
        outcomes = []
        for row in self._store.all("alerts/unsent", limit=_MOST_SENT_AT_ONCE):
            if all(failures[name] >= _FAILURES_TO_GIVE_UP for name in senders):
                break
            if (sent_to := self._store.value("alerts/claim", id=row["id"])) is not None:
                owed = {name: send for name, send in senders.items() if name not in sent_to}
                outcomes.append(self._send(self.get(row["id"]), owed, failures))
        return Delivery(outcomes.count(True), outcomes.count(False))

    def prune(self, older_than: timedelta = timedelta(days=90)) -> int:
        """Deletes old alerts that were acknowledged or only informational, and returns how many."""
        return self._store.execute("alerts/prune", age=check_duration(older_than, "older_than", zero_allowed=True))

    def _send(self, alert: Alert, senders: Mapping[str, Callable[[Alert], object]], failures: Counter[str]) -> bool:
        errors = []
        for name, send in senders.items():
            if failures[name] >= _FAILURES_TO_GIVE_UP:
                errors.append(f"{name}: not tried, after failing for other alerts")
                continue
            try:
                send(alert)
            except Exception as error:
                failures[name] += 1
                errors.append(f"{name}: {str(error) or type(error).__name__}"[:500])
            else:
                failures[name] = 0
                self._store.execute("alerts/sent_to", id=alert.id, sender=name)
        printable = "".join(character if character.isprintable() else " " for character in "; ".join(errors))
        self._store.execute("alerts/release", id=alert.id, error=printable or None)
        return not errors

    def _acknowledge(self, parameters: dict[str, Any], by: str | None) -> int:
        return self._store.execute(_over_matching("acknowledge"), by=by or self._db.actor, **parameters)

    def _parameters(self, where: AlertFilter, ids: Iterable[int] | None = None) -> dict[str, Any]:
        check_known(where, AlertFilter.__annotations__, "An alert filter")
        visible, kind, severity = where.get("queues"), where.get("kind"), where.get("severity")
        queues = None if visible is None else {name_key(name) for name in visible}
        if queue := where.get("queue"):
            chosen = {name_key(self._db.queue(queue).name)}
            queues = chosen if queues is None else chosen & queues
        return {
            "ids": None if ids is None else [*ids],
            "queues": None if queues is None else [*queues],
            "kind": check_text(kind, "kind", 50) if kind else None,
            "severity": check_choice(severity, Severity, "severity") if severity else None,
            "acknowledged": where.get("acknowledged"),
            "before_id": where.get("before_id"),
        }

    def list(self, *, limit: int = 50, **where: Unpack[AlertFilter]) -> list[Alert]:
        """Newest first. For the next page, give the last id as `before_id`."""
        check_count(limit, "limit", 1, 100_000)
        return [Alert(**row) for row in self._store.all(_over_matching("list"), limit=limit, **self._parameters(where))]


def _over_matching(name: str) -> Composed:
    return SQL(query(f"alerts/{name}")).format(matching=SQL(query("alerts/matching")))
