import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.airflow import unique
from tests.support.browser import Person


# Not for the session: Playwright runs an event loop in this thread, which other tests' asyncio.run() would meet.
@pytest.fixture(scope="module")
def new_person():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)

        def new_person(airflow, user="admin"):
            context = browser.new_context(
                viewport={"width": 1440, "height": 900}, locale="en-US", timezone_id="Asia/Tokyo"
            )
            person = Person(context, airflow)
            person.log_in(user)
            return person

        yield new_person
        browser.close()


@pytest.fixture(scope="module")
def admin(new_person, airflow):
    person = new_person(airflow)
    yield person
    assert [error for error in person.script_errors if "/queues/static/" in error] == []


@pytest.fixture
def queue(airflow):
    queue = airflow.db.create_queue(unique("invoices"))
    yield queue
    queue.drop(force=True)
