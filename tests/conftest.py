import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")

# Tests that import Airflow in this process must not read or write the developer's own.
_airflow_home = tempfile.TemporaryDirectory(prefix="airflow-home-")
os.environ["AIRFLOW_HOME"] = _airflow_home.name


# Short names for the fixtures of airflow_queue_trigger.testing.
@pytest.fixture(scope="session")
def postgres(airflow_queue_postgres):
    """Shared by the whole session: a test that crashes Postgres starts its own."""
    return airflow_queue_postgres


@pytest.fixture
def dsn(airflow_queue_dsn):
    return airflow_queue_dsn


@pytest.fixture
def db(airflow_queue_db):
    return airflow_queue_db


@pytest.fixture
def empty_dsn(postgres):
    with postgres.temporary_database() as dsn:
        yield dsn


@pytest.fixture
def queue(db):
    return db.create_queue("invoices")


@pytest.fixture(scope="session")
def airflow(tmp_path_factory, postgres):
    """One Airflow for the whole session. Give DAGs and queues unique names, and restart what you kill."""
    from tests.support.airflow import AirflowUnderTest

    with AirflowUnderTest(tmp_path_factory.mktemp("airflow"), postgres) as instance:
        yield instance


@pytest.fixture
def deploy(airflow):
    """`airflow.deploy`, for files that are deleted when the test ends."""
    names = []

    def deploy(source, name=None):
        names.append(airflow.deploy(source, name))
        return names[-1]

    yield deploy
    for name in names:
        (airflow.dags_folder / name).unlink(missing_ok=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `--dist loadgroup`, keeps each folder's users of the shared Airflow in one process."""
    for item in items:
        if "airflow" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group(f"airflow-{item.path.parent.name}"))


@pytest.fixture
def triggered(airflow, deploy, tmp_path):
    """Makes a TriggeredDag. Its trigger is switched off afterwards, so that it starts nothing during later tests."""
    from tests.support.jobs import TriggeredDag

    made = []

    def make(body, settings="", **options):
        made.append(TriggeredDag(airflow, deploy, tmp_path, body, settings, **options))
        return made[-1]

    yield make
    for dag in made:
        dag.release()
        if any(trigger.queue == dag.name for trigger in airflow.db.triggers.list()):
            airflow.db.triggers.switch(dag.name, on=False)
