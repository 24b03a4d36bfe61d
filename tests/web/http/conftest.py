import json
from pathlib import Path

import pytest

from tests.support.airflow import unique
from tests.support.web import FabSite, Site

FOLDERS = {"Finance": "finance/", "経理": "keiri/", "Shared": "", "5f1c": "finance/"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.xdist_group("http"))


@pytest.fixture(scope="session")
def site(tmp_path_factory, postgres):
    """Under the simple auth manager."""
    config = {"queues.orchestrator_folders": json.dumps(FOLDERS)}
    with Site(tmp_path_factory.mktemp("site"), postgres, config=config) as instance:
        yield instance


@pytest.fixture(scope="session")
def fab_site(tmp_path_factory, postgres):
    """Under the FAB auth manager, and a base path."""
    with FabSite(tmp_path_factory.mktemp("fab"), postgres, base_path="/af") as instance:
        yield instance


@pytest.fixture(params=["site", "fab_site"])
def either_site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def admin(site):
    return site.client("admin")


@pytest.fixture
def queue(site):
    return site.db.create_queue(unique("invoices"))
