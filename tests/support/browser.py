"""A person at a browser, logged in to Airflow."""

import re
from importlib.metadata import version

from playwright.sync_api import expect

expect.set_options(timeout=30_000)


class Person:
    """`page` is Airflow's own page, and `frame` is ours within it."""

    def __init__(self, context, airflow):
        self.airflow = airflow
        self.page = context.new_page()
        self.frame = self.page.frame_locator("iframe")
        self.main = self.frame.locator("main")
        self.script_errors = []
        self.page.on("pageerror", lambda error: self.script_errors.append(error.stack))

    def log_in(self, user):
        self.page.goto(self.airflow.url)
        self.page.locator("[name=username]").fill(user)
        self.page.locator("[name=password]").fill(self.airflow.passwords[user])
        self.page.keyboard.press("Enter")
        self.page.get_by_role("link", name="Queues").click()
        self.wait_for_locale()

    def wait_for_locale(self):
        """The first page is drawn again once the server knows the browser's zone."""
        expect(self.frame.locator("header")).to_contain_text("Asia/Tokyo")

    def open(self, path):
        return self.page.frames[1].goto(f"{self.airflow.url}/queues{path}")

    def reload_at(self, part_of_address):
        """Airflow 3.2 keeps its own address while the frame moves on, so there the page's link has to do."""
        if version("apache-airflow").startswith("3.2."):
            link = self.frame.get_by_role("link", name="Link to this page")
            expect(link).to_have_attribute("href", re.compile(part_of_address))
            with self.page.frames[1].expect_navigation():
                link.click()
        else:
            expect(self.page).to_have_url(re.compile(part_of_address))
            self.page.reload()

    def click(self, name):
        """The first link or button of that name. One within the page is preferred to the navigation."""
        self.main.get_by_role("link", name=name, exact=True).or_(
            self.main.get_by_role("button", name=name, exact=True)
        ).first.click()

    def go_to(self, section):
        self.frame.locator("header").get_by_role("link", name=section).click()

    def field(self, label):
        return self.main.get_by_label(re.compile(rf"^\s*{re.escape(label)}( \(.*\))?$"))

    def fill(self, values):
        for label, text in values.items():
            self.field(label).fill(text)

    def choose_file(self, name, content):
        self.field("File").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})

    def sees(self, text, timeout=None):
        expect(self.main).to_contain_text(text, timeout=timeout)

    def sees_count(self, status, count):
        expect(self.main.locator(f"[data-status={status}] b")).to_have_text(str(count), timeout=90_000)

    def sees_marked(self, label, kept):
        expect(self.field(label)).to_have_attribute("aria-invalid", "true")
        expect(self.field(label)).to_have_value(kept)
        expect(self.field(label)).to_be_focused()
