"""The browser sample and its back end, in real Chromium."""

from itertools import pairwise

import pytest
from playwright.sync_api import expect

from testbed.server import eventually
from testbed.tone import tone
from tests.api.web.conftest import browser, new_page  # noqa: F401
from tests.api.web.support import button
from tests.samples.conftest import KEY, running_sample

pytestmark = [pytest.mark.slow, pytest.mark.browser]

HELLO = "Good morning to you."


@pytest.fixture(scope="module")
def site(server):
    with running_sample("browser/backend.py", server.url, server.page_port):
        yield f"http://127.0.0.1:{server.page_port}"


@pytest.fixture
def page(new_page, site):  # noqa: F811
    page = new_page()
    page.goto(site)
    return page


def speak(page, text):
    page.get_by_label("Text").fill(text)
    button(page, "Speak").click()
    return page.get_by_role("status")


def test_the_page_plays_all_the_speech_in_order_and_never_sees_the_key(page):
    with page.expect_response("**/token") as granted:
        expect(speak(page, HELLO)).to_have_text("All the speech has arrived.")
    assert KEY not in granted.value.text() + page.content()
    starts = page.evaluate("seen.starts")
    assert sum(start["length"] for start in starts) == len(tone(HELLO))
    assert all(after["frame"] > one["frame"] + one["length"] - 1 for one, after in pairwise(starts))


def test_stop_silences_the_page_and_frees_the_server(page, server):
    cancelled = server.log.count("cancelled")
    status = speak(page, f"{HELLO} " * 20)
    page.wait_for_function("seen.starts.length")
    button(page, "Stop").click()
    page.wait_for_function("audio.state === 'closed'")
    eventually(lambda: server.log.count("cancelled") > cancelled)
    expect(status).to_have_text("Stopped.")


def test_text_beyond_the_tokens_budget_is_refused_in_the_servers_words(page):
    expect(speak(page, f"{HELLO} " * 30)).to_contain_text("500")
    assert page.evaluate("seen.starts") == []
