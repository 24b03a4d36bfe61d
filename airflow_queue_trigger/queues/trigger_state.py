"""Changes to a trigger's row, for a caller that is in a transaction."""

from typing import Any

from ..store.session import Row, Session
from .admin import with_columns

FRESH_START: dict[str, Any] = {"backoffs": 0, "backoff_until": None, "failed_jobs": 0, "dag_problem": None}


def lock(session: Session, queue_id: int) -> Row | None:
    """Reads after locking, so that it sees all that the last holder did."""
    session.execute("triggers/lock", queue=queue_id)
    return session.one("triggers/read", queue=queue_id)


def change(session: Session, queue_id: int, **columns: Any) -> None:
    session.execute(with_columns("triggers/update", columns), queue=queue_id, **columns)


def alert_once(
    session: Session, queue_id: int, kind: str, severity: str, message: str, episode: str | None = None
) -> None:
    session.execute(
        "triggers/begin_episode", queue=queue_id, episode=episode or kind, kind=kind, severity=severity, message=message
    )


def end_episode(session: Session, row: Row, episode: str) -> None:
    if episode in row["episodes"]:
        session.execute("triggers/end_episode", queue=row["queue_id"], episode=episode)


def alert_missing_dag(session: Session, row: Row, detail: str) -> None:
    message = f"No job can start, because Airflow cannot run the DAG {row['dag_id']!r}: {detail}"
    alert_once(session, row["queue_id"], "dag_missing", "error", message)


def switch_off_with_alert(session: Session, queue_id: int, because: str, severity: str) -> None:
    change(session, queue_id, enabled=False, disabled_because=because)
    message = f"The trigger was switched off, because {because}. No job starts until someone switches it on."
    session.execute("triggers/alert", queue=queue_id, kind="switched_off", severity=severity, message=message)


def remove(session: Session, queue_id: int) -> None:
    session.execute("jobs/cancel_unlaunched", queue=queue_id, keep=0)
    session.execute("triggers/delete", queue=queue_id)
