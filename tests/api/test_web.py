"""The web page, in real Chromium against real server processes."""

import io
import itertools
import os
import shutil
import wave
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from testbed.server import eventually, running_server
from testbed.tone import tone_pcm
from tts_server.api import web
from tts_server.pcm import SAMPLE_RATE, silence, to_pcm16

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PHONE = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True, "device_scale_factor": 2}
FIRST, SECOND = "Hello there.", "Good night."
LONG_TEXT = "This sentence is one of very many that go on and on. " * 60
# Notes what the page schedules, marks and is forbidden, and changes none of it.
SPY = """
window.seen = {starts: [], marks: [], violations: []};
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when) {
  const {length} = this.buffer, {currentTime: now, sampleRate: rate} = (window.audio = this.context);
  seen.starts.push({frame: when * rate, now: now * rate, length, first: this.buffer.getChannelData(0)[0]});
  start.call(this, when);
};
new MutationObserver(() => {
  const mark = document.querySelector("mark");
  if (mark && mark.textContent !== seen.marks.at(-1)?.text) {
    seen.marks.push({text: mark.textContent, frame: audio.currentTime * audio.sampleRate});
  }
}).observe(document, {childList: true, subtree: true});
document.addEventListener("securitypolicyviolation", (event) => seen.violations.push(event.violatedDirective));
"""
INKED_PIXELS = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
  .filter((value, index) => index % 4 === 3 && value === 255).length"""

expect.set_options(timeout=20_000)


def test_the_page_and_its_files_are_served_with_a_strict_policy(server):
    for path in ["/", *(f"/web/{file.name}" for file in Path(web.__file__).with_name("static").iterdir())]:
        reply = server.http.get(path)
        assert reply.status_code == 200, path
        assert reply.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")


@pytest.mark.parametrize("path", ["/web/nothing.js", "/web/..%2F__init__.py", "/web/%2e%2e", "/web/%00"])
def test_no_other_file_is_served(server, path):
    assert server.http.get(path).status_code == 404


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH, so the page is not tested.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)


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


@pytest.fixture
def page(new_page, server):
    return ready(new_page(), server.url)


def ready(page, url):
    page.goto(url)
    expect(page.locator("#stage")).to_have_text("Ready · tone")
    return page


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def speak(page, text):
    page.get_by_label("Text", exact=True).fill(text)
    button(page, "Speak").click()


def wait_for(page, activity):
    expect(page.locator("#activity")).to_have_text(activity)


def download(page):
    with page.expect_download() as saved:
        button(page, "Download WAV").click()
    data = saved.value.path().read_bytes()
    assert int.from_bytes(data[4:8], "little") == len(data) - 8
    with wave.open(io.BytesIO(data)) as file:
        assert file.getparams()[:4] == (1, 2, SAMPLE_RATE, (len(data) - 44) // 2)
        return saved.value.suggested_filename, file.readframes(file.getnframes())


@pytest.mark.slow
@pytest.mark.browser
class TestInChromium:
    def test_it_plays_without_gaps_follows_the_text_and_downloads(self, page):
        assert page.locator("#waveform").evaluate(INKED_PIXELS) == 0
        speak(page, f"{FIRST} {SECOND}")
        wait_for(page, "Done")
        audio = tone_pcm(FIRST) + to_pcm16(silence(0.25)) + tone_pcm(SECOND)
        assert download(page) == ("speech.wav", audio)

        starts, marks = page.evaluate("[seen.starts, seen.marks]")
        assert sum(start["length"] for start in starts) == len(audio) // 2
        assert starts[0]["first"] == pytest.approx(0.3, abs=1e-4)
        assert all(start["frame"] > start["now"] for start in starts)
        joins = 0
        for earlier, later in itertools.pairwise(starts):
            end = earlier["frame"] + earlier["length"]
            if later["now"] < end - 1:  # A busy machine may deliver a chunk late, and no page can help that.
                assert later["frame"] == pytest.approx(end, abs=1e-3)
                joins += 1
        assert joins > len(starts) / 2

        # All the audio comes at once, and the mark must wait for playback.
        assert [mark["text"] for mark in marks] == [FIRST, SECOND]
        assert marks[1]["frame"] - starts[0]["frame"] >= (len(audio) - len(tone_pcm(SECOND))) // 2 - 24
        expect(page.locator("mark")).to_have_count(0)
        assert page.locator("#waveform").evaluate(INKED_PIXELS) > 5_000
        assert int(page.locator("#first-audio").inner_text().removesuffix(" ms")) > 0
        expect(page.locator("#length")).to_have_text(f"{len(audio) / 2 / SAMPLE_RATE:.1f} s")

    def test_stop_silences_it_and_cancels_on_the_server(self, page, server):
        before = server.metric("tts_utterances_total", reason="cancelled")
        speak(page, LONG_TEXT)
        wait_for(page, "Speaking")
        expect(button(page, "Download WAV")).to_be_disabled()
        button(page, "Stop").click()
        wait_for(page, "Stopped")
        eventually(lambda: page.evaluate("audio.state") == "closed")
        eventually(lambda: server.metric("tts_utterances_total", reason="cancelled") == before + 1)
        name, audio = download(page)
        assert (name, audio[:4_096]) == ("speech-incomplete.wav", tone_pcm(LONG_TEXT[:52])[:4_096])

    def test_everything_works_by_keyboard(self, page):
        sent = []
        page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
        keyboard = page.keyboard
        keyboard.press("Tab")
        keyboard.press("ControlOrMeta+a")
        keyboard.type("Well,that is a long and rather funny story.")
        for key in ["Home", *["ArrowRight"] * 5, "Tab"]:
            keyboard.press(key)
        tag = page.locator(":focus").inner_text()
        keyboard.press("Enter")
        expect(page.locator(":focus")).to_have_value(f"Well, {tag} that is a long and rather funny story.")

        for _ in range(page.locator("#tags button").count() + 1):
            keyboard.press("Tab")
        keyboard.type("zoe")
        keyboard.press("Control+Enter")
        wait_for(page, "Speaking")
        assert '{"type":"start","voice":"zoe"}' in sent
        keyboard.press("Escape")
        wait_for(page, "Stopped")

        for key in ("Tab", "Enter"):
            keyboard.press(key)
        wait_for(page, "Speaking")
        for key in ("Tab", "Space"):
            keyboard.press(key)
        wait_for(page, "Stopped")
        expect(button(page, "Stop")).to_be_focused()

    def test_text_stays_text_and_offsets_count_code_points(self, page):
        elements = page.locator("*").count()
        markup = "<img src=x onerror=alert(1)><script>alert(2)</script> &amp;"
        text = f"Hi 😀𝒜😀 you.\n\nNow </textarea> this.\n\n{markup}"
        speak(page, text)
        eventually(lambda: len(page.evaluate("seen.marks")) >= 2)
        assert [mark["text"] for mark in page.evaluate("seen.marks")[:2]] == text.split("\n\n")[:2]
        page.keyboard.press("Escape")
        assert page.locator("#mirror").text_content() == text
        assert page.locator("*").count() == elements

    def test_an_edit_never_leaves_the_mark_on_other_words(self, page):
        speak(page, LONG_TEXT)
        expect(page.locator("mark")).to_have_count(1)
        page.locator("#text").fill(f"New words. {LONG_TEXT}")
        assert page.locator("mark").count() == 0

    def test_errors_are_told_in_plain_words(self, page):
        for text, words in [
            (" ", "There is nothing to say."),
            ("word " * 20_000, "The text is too long"),
            ("It is broken now.", "A lasting fault."),
            ("A runaway.", "cut short"),
        ]:
            speak(page, text)
            expect(page.get_by_role("alert")).to_contain_text(words)
        speak(page, "Hi.")
        wait_for(page, "Done")
        expect(page.locator("#problem")).to_be_empty()

    def test_it_fits_a_phone(self, new_page, server):
        page = ready(new_page(**PHONE), server.url)
        page.locator("#text").fill(f"{FIRST} {'unbroken' * 20} {LONG_TEXT}")
        button(page, "Insert laugh").tap()
        button(page, "Speak").tap()
        expect(page.locator("mark")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
        assert page.locator("#text").evaluate("text => text.scrollHeight - text.clientHeight") <= 1
        for control in page.locator("main :is(button, select)").all():
            assert min(control.bounding_box()["width"], control.bounding_box()["height"]) >= 44

    def test_it_stays_under_a_proxys_prefix(self, new_page, server):
        page, requested = new_page(), []
        prefix = f"{server.url}/speech/"

        def proxy(route):
            requested.append(route.request.url)
            route.fulfill(response=route.fetch(url=route.request.url.replace("/speech/", "/")))

        page.route("**", proxy)
        ready(page, prefix)
        page.unroute_all(behavior="wait")
        assert all(url.startswith(prefix) for url in requested)
        with page.expect_websocket() as opened:
            speak(page, FIRST)
        assert opened.value.url == f"{server.ws_url}/speech/v1/stream"
        expect(page.get_by_role("alert")).to_contain_text("a proxy may be blocking WebSockets")

    def test_it_shows_the_stage_until_the_server_is_ready(self, new_page):
        page = new_page()
        with running_server(tone={"load_seconds": 600}, ready=False) as loading:
            eventually(lambda: loading.status("/health"), timeout=60)
            page.goto(loading.url)
            expect(page.locator("#stage")).to_have_text("Downloading the model…")
            expect(button(page, "Speak")).to_be_disabled()
            page.keyboard.press("Control+Enter")
            expect(page.get_by_role("alert")).to_contain_text("not ready yet")
        with running_server(tone={}, port=loading.port) as server:
            expect(page.locator("#problem")).to_be_empty()
            speak(page, LONG_TEXT)
            wait_for(page, "Speaking")
            server.process.kill()
            expect(page.get_by_role("alert")).to_contain_text("The connection broke")
            page.keyboard.press("Control+Enter")
            expect(page.get_by_role("alert")).to_contain_text("does not answer")

    def test_it_asks_for_a_key_and_keeps_it_to_itself(self, new_page):
        with running_server(tone={}, api_keys="sesame") as server:
            page, urls = ready(new_page(), server.url), []
            for event in ("request", "websocket"):
                page.on(event, lambda sent: urls.append(sent.url))
            speak(page, "Hi.")
            for reason, key in [("needs an API key", "wrong"), ("was not accepted", "sesame")]:
                expect(page.get_by_role("dialog")).to_contain_text(reason)
                page.keyboard.type(key)
                page.keyboard.press("Enter")
            wait_for(page, "Done")
            speak(page, FIRST)
            assert download(page) == ("speech.wav", tone_pcm(FIRST))
            assert "sesame" not in "".join(urls) + server.log
            assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0
