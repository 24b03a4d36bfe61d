from datetime import timedelta

import pytest

from airflow_queue_trigger import connect
from tests.faults.proxy import Proxy
from tests.faults.worker import Workers


@pytest.fixture
def proxy(dsn):
    with Proxy(dsn) as proxy:
        yield proxy


@pytest.fixture
def remote(proxy, queue):
    """`queue`, by way of the proxy."""
    with connect(proxy.dsn) as db:
        yield db.queue(queue.name)


@pytest.fixture
def workers_on(db, dsn, tmp_path):
    """Makes a queue with a one-second lease, and Workers for it."""
    made = []

    def make(name, db=db, dsn=dsn, **settings):
        workers = Workers(dsn, db.create_queue(name, **{"lease": timedelta(seconds=1), **settings}), tmp_path)
        made.append(workers)
        return workers

    yield make
    for process in (process for workers in made for process in workers.processes):
        process.kill()
        process.wait()
