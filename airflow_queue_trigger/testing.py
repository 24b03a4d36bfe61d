"""A pytest plugin that gives each test a throwaway queue on a real Postgres, without Airflow.

pytest loads it in every project that has this package installed, so it imports nothing heavy until a fixture is used.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

import airflow_queue_trigger

if TYPE_CHECKING:
    from airflow_queue_trigger.localdb import LocalPostgres
    from airflow_queue_trigger.queues.database import Database
    from airflow_queue_trigger.queues.queue import Queue


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "airflow_queue(name_or_definition, **settings): how the airflow_queue fixture creates its queue"
    )


@pytest.fixture(scope="session")
def airflow_queue_postgres(tmp_path_factory: pytest.TempPathFactory) -> Iterator[LocalPostgres]:
    """A private Postgres server for the whole session."""
    from airflow_queue_trigger.localdb import LocalPostgres

    folder = tmp_path_factory.mktemp("postgres")
    with LocalPostgres(folder, settings={"fsync": "off", "full_page_writes": "off", "max_connections": 300}) as server:
        yield server
    shutil.rmtree(folder / "data")


@pytest.fixture(scope="session")
def _airflow_queue_template(airflow_queue_postgres: LocalPostgres) -> str:
    """Copying a migrated database is quicker than migrating each."""
    with airflow_queue_trigger.connect(airflow_queue_postgres.create_database("migrated")) as database:
        database.migrate()
    return "migrated"


@pytest.fixture
def airflow_queue_dsn(airflow_queue_postgres: LocalPostgres, _airflow_queue_template: str) -> Iterator[str]:
    """The DSN of a migrated database with no queues, which is dropped after the test."""
    with airflow_queue_postgres.temporary_database(template=_airflow_queue_template) as dsn:
        yield dsn


@pytest.fixture
def airflow_queue_db(airflow_queue_dsn: str) -> Iterator[Database]:
    """That database, open."""
    with airflow_queue_trigger.connect(airflow_queue_dsn) as database:
        yield database


@pytest.fixture
def airflow_queue(airflow_queue_db: Database, request: pytest.FixtureRequest) -> Queue:
    """An empty queue. `@pytest.mark.airflow_queue(...)` gives a QueueDefinition, or a name and settings."""
    marker = request.node.get_closest_marker("airflow_queue") or pytest.mark.airflow_queue.mark
    (wanted,) = marker.args or ["test"]
    if isinstance(wanted, airflow_queue_trigger.QueueDefinition):
        return airflow_queue_db.create_queue(wanted.name, **{**wanted.settings, **marker.kwargs})
    return airflow_queue_db.create_queue(wanted, **marker.kwargs)
