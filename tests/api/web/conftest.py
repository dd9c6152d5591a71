"""Real Chromium, against real server processes."""

import pytest
from playwright.sync_api import expect, sync_playwright

from testbed.server import running_server
from tests.api.web.support import SPY
from tests.support.programs import find_program

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

expect.set_options(timeout=20_000)


# Playwright runs an event loop in this thread, which must be gone before another module's async tests.
@pytest.fixture(scope="module")
def browser():
    notice = "Chromium is not on PATH, so the page is not tested."
    executable = find_program("chromium", "chromium-browser", notice=notice)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="package")
def site():
    """An open server whose engine tells the times of its words."""
    with running_server(tone={"cost": 0.05, "tells_words": True}, max_text_length=5_000) as server:
        yield server


@pytest.fixture(scope="package")
def closed_site():
    with running_server(tone={}, keys={"acme": {"secret": "sesame", "voices": ["tara", "leo"]}}) as server:
        yield server


@pytest.fixture
def new_page(browser):
    """Opens blank pages, and fails the test if one of them throws or breaks its policy."""
    pages, errors = [], []

    def open_page(**options):
        page = browser.new_page(**options)
        page.add_init_script(SPY)
        page.on("pageerror", lambda error: errors.append(error))
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        errors += page.evaluate("seen.violations")
        page.close()
    assert errors == []
