"""Drives headless Chromium by field labels and button names."""

import re
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests import requirements
from tests.leaderboard.factories import PASSWORD

OFFLINE_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@contextmanager
def launch_chromium():
    # The same engine as `chromium --headless`, without the cost of drawing a window for each context.
    program = requirements.require_program("chromium-headless-shell")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*OFFLINE_ARGUMENTS, "--disable-gpu"])


class BrowserUser:
    """An isolated browser context. `script_errors` collects exceptions and CSP violations."""

    def __init__(self, browser, url, **profile):
        self.page = browser.new_context(base_url=url, **profile).new_page()
        self.page.set_default_timeout(90_000)
        self.script_errors = []
        self.page.on("pageerror", self.script_errors.append)
        self.page.on(
            "console",
            lambda message: (
                "Content Security Policy" in message.text and self.script_errors.append(message.text)
            ),
        )

    def open_url(self, url):
        self.page.goto(url)

    def click(self, *names):
        for name in names:
            link, button = (self.page.get_by_role(role, name=name, exact=True) for role in ("link", "button"))
            link.or_(button).first.click()
            self.page.wait_for_load_state()

    def click_summary(self, name):
        self.page.locator("summary", has_text=name).click()

    def download(self, name):
        with self.page.expect_download() as download:
            self.click(name)
        return download.value.path().read_bytes()

    def fill(self, values):
        for label, value in values.items():
            field = self.page.get_by_label(label, exact=True)
            if field.get_attribute("type") == "file":
                field.set_input_files(value)
            elif isinstance(value, bool):
                field.set_checked(value)
            elif field.evaluate("field => field.tagName") == "SELECT":
                field.select_option(value)
            else:
                field.fill(str(value))

    def create_account(self, name):
        self.fill({"Name": name, "Email": f"{name}@example.org", "Password": PASSWORD})
        self.click("Create account")

    def wait_for_text(self, text):
        self.page.get_by_text(text).first.wait_for()

    @property
    def text(self):
        return re.sub(r"\s+", " ", self.page.inner_text("main"))
