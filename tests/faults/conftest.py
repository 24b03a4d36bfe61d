import pytest

from airflow_queue_trigger import connect
from tests.faults.proxy import Proxy


@pytest.fixture
def proxy(dsn):
    with Proxy(dsn) as proxy:
        yield proxy


@pytest.fixture
def remote(proxy, queue):
    """`queue`, by way of the proxy."""
    with connect(proxy.dsn) as db:
        yield db.queue(queue.name)
