"""The Speak view."""

import itertools
import json
import os
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from playwright.sync_api import expect

from testbed.server import eventually, running_server
from testbed.tone import tone_pcm
from tests.api.web.support import (
    MARKUP,
    PHONE,
    alert,
    assert_fits_a_phone,
    button,
    give_key,
    ready,
    samples_of,
    saved_by,
)
from tests.support.hearing import decode, pcm_of
from tts_server.audio.pcm import SAMPLE_RATE, silence, to_pcm16

pytestmark = [pytest.mark.slow, pytest.mark.browser]

FIRST, SECOND = "Hello there.", "Good night."
LONG_TEXT = "This sentence is one of very many that go on and on. " * 60
INKED_PIXELS = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
  .filter((value, index) => index % 4 === 3 && value === 255).length"""

# Waits until the words have been played, and the page has seen that.
PRESS_LEFT = """async (target, time) => {
  const sleep = () => new Promise((resolve) => setTimeout(resolve, 100));
  const pause = () => seen.starts.find((start) => !start.first);
  while (!(audio.currentTime * audio.sampleRate > pause()?.frame + 0.2 * audio.sampleRate)) await sleep();
  await sleep();
  seen.starts = [];
  const press = new KeyboardEvent("keydown", {key: "ArrowLeft", bubbles: true, cancelable: true});
  target.dispatchEvent(Object.defineProperty(press, "timeStamp", {value: time}));
}"""


@pytest.fixture
def page(new_page, site):
    return ready(new_page(), site.url)


def text_box(page):
    return page.get_by_label("Text", exact=True)


def speak(page, text):
    text_box(page).fill(text)
    button(page, "Speak").click()


def wait_for(page, activity):
    expect(page.locator("#activity")).to_have_text(activity)


def download(page):
    name, wav = saved_by(page, "Download")
    return name, samples_of(wav)


def frames_sent(page):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(json.loads(frame))))
    return sent


def audio_in(frame):
    return frame if isinstance(frame, bytes) else b""


def timed(server, text):
    return server.http.post("/v1/synthesize", json={"text": text, "timestamps": True}).json()["words"]


def test_it_plays_without_gaps_and_downloads(page):
    assert page.locator("#waveform").evaluate(INKED_PIXELS) == 0
    speak(page, f"{FIRST} {SECOND}")
    wait_for(page, "Done")
    audio = tone_pcm(FIRST) + to_pcm16(silence(0.25)) + tone_pcm(SECOND)
    assert download(page) == ("speech.wav", audio)

    starts = page.evaluate("seen.starts")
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

    assert page.locator("#waveform").evaluate(INKED_PIXELS) > 5_000
    assert int(page.locator("#first-audio").inner_text().removesuffix(" ms")) > 0
    expect(page.locator("#length")).to_have_text(f"{len(audio) / 2 / SAMPLE_RATE:.1f} s")


def test_words_light_up_as_they_sound_and_play_when_chosen(page, site):
    text = "Wonderful afternoon everybody."
    words = timed(site, text)
    speak(page, text)
    wait_for(page, "Done")
    lit, starts = page.evaluate("[seen.lit, seen.starts]")
    assert [each["text"] for each in lit] == [word["text"] for word in words]
    # All the audio comes at once, and the light must wait for playback.
    for each, word in zip(lit, words, strict=True):
        assert each["frame"] - starts[0]["frame"] >= (word["start_ms"] - 1) * SAMPLE_RATE / 1000
    expect(page.locator(".lit")).to_have_count(0)

    def assert_plays_from(word, act):
        page.evaluate("seen.starts = []")
        act()
        wait_for(page, "Done")
        played = sum(start["length"] for start in page.evaluate("seen.starts"))
        assert played == len(tone_pcm(text)) // 2 - word["start_ms"] * SAMPLE_RATE // 1000

    assert_plays_from(words[2], page.locator("#transcript").get_by_text("everybody", exact=True).click)
    assert_plays_from(words[1], lambda: page.keyboard.press("ArrowLeft"))


def test_the_left_arrow_goes_back_while_it_plays(page, site):
    words = "Now a b c d e f g"
    text = f"{words} [pause 10s] [pause 10s] end."
    starts = [word["start_ms"] * SAMPLE_RATE // 1000 for word in timed(site, text)]
    speak(page, text)
    expect(page.locator(".word").last).to_have_text("end")
    # Before each press, playback has passed the word again. The times are given, since busy cores would stretch them.
    for place, press_time in zip((6, 5, 4), (0, 600, 1_200), strict=True):
        button(page, "Speak").evaluate(PRESS_LEFT, press_time)
        before_the_pause = itertools.takewhile(lambda start: start["first"], page.evaluate("seen.starts"))
        assert sum(start["length"] for start in before_the_pause) == len(tone_pcm(words)) // 2 - starts[place]


def test_a_download_is_the_take_that_was_heard_while_it_plays_and_after_a_stop(page, site):
    def seconds_saved(format):
        """Checks that the file holds the audio that the socket brought."""
        page.get_by_label("Download format").select_option(format)
        name, file = saved_by(page, "Download", "dblclick")
        samples, sent = decode(file), np.frombuffer(bytes(received), "<i2") / 2**15
        assert name == f"speech-incomplete.{format}"
        tone = slice(len(tone_pcm(FIRST)) // 2)
        error = np.abs(samples[tone] - sent[tone]).mean()
        assert error < 0.03 if format in ("mp3", "opus", "m4a") else np.array_equal(samples, sent[: len(samples)])
        return len(samples) / SAMPLE_RATE

    def seconds_shown():
        return float(page.locator("#length").inner_text().removesuffix(" s"))

    received, asked, saved = bytearray(), [], []
    page.on("request", lambda request: asked.append(request.url) if request.method == "POST" else None)
    page.on("download", lambda download: saved.append(download))
    expect(button(page, "Download")).to_be_disabled()
    cancelled = site.metric("tts_utterances_total", reason="cancelled")
    text_box(page).fill(f"{FIRST} {'[pause 10s] ' * 4} {LONG_TEXT}")
    page.on("websocket", lambda socket: asked.append(socket.url))
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: received.extend(audio_in(frame))))
    button(page, "Speak").dblclick()
    expect(page.locator("#download-note")).to_contain_text("only the part so far")
    text_box(page).fill("Other words.")
    assert seconds_shown() - 0.05 <= seconds_saved("flac")
    wait_for(page, "Speaking")

    button(page, "Stop").click()
    wait_for(page, "Stopped")
    eventually(lambda: page.evaluate("audio.state") == "closed")
    eventually(lambda: site.metric("tts_utterances_total", reason="cancelled") > cancelled)
    formats = page.locator("#format option").evaluate_all("all => all.map(each => each.value)")
    for format in formats:
        assert seconds_saved(format) == pytest.approx(seconds_shown(), abs=0.1)
    assert len(saved) == 1 + len(formats) == 6
    assert [url.split("/v1/")[1] for url in asked if "/encode?" not in url] == ["stream"]


def test_the_options_reach_the_stream_the_file_and_the_code(page, tmp_path):
    sent, text = frames_sent(page), """It's "$4" \\ é."""
    for label, choice in {"Voice": "leo", "Speed": "2", "Download format": "flac"}.items():
        page.get_by_role("combobox", name=label).select_option(choice)
    speak(page, text)
    wait_for(page, "Done")
    assert sent[0] == {"type": "start", "voice": "leo", "speed": 2, "timestamps": True}
    name, file = saved_by(page, "Download")
    assert (name, file[:4]) == ("speech.flac", b"fLaC")
    expect(page.locator("#length")).to_have_text(f"{len(decode(file)) / SAMPLE_RATE:.1f} s")

    page.get_by_text("The same request as code").click()
    for snippet, program in {"#curl": "sh", "#python": sys.executable}.items():
        expect(page.locator(snippet)).to_contain_text("leo")
        subprocess.run([program, "-c", page.locator(snippet).text_content()], cwd=tmp_path, check=True)
        assert pcm_of(tmp_path / name) == pcm_of(file)
        (tmp_path / name).unlink()


def test_a_description_is_offered_only_where_the_model_takes_one(new_page, site):
    def let_leo_take_one(route):
        listed = route.fetch().json()
        next(voice for voice in listed["voices"] if voice["name"] == "leo")["max_instructions"] = 500
        route.fulfill(json=listed)

    page = new_page()
    page.route("**/v1/voices", let_leo_take_one, times=1)
    page.clock.install()
    sent, description = frames_sent(page), page.locator("#speak-view").get_by_label("Describe the voice")
    page.clock.pause_at(2**32)  # The page does not ask for the voices again.
    ready(page, site.url)
    expect(description).to_be_hidden()
    page.get_by_label("Voice", exact=True).select_option("leo")
    description.fill("Warm and low")
    with page.expect_websocket():
        speak(page, FIRST)
    eventually(lambda: page.evaluate("seen.starts.length"))
    assert sent[0]["instructions"] == "Warm and low"


def test_it_shows_what_will_be_said(page):
    page.get_by_text("What will be said").click()
    text_box(page).fill("Dr. Ng paid $4.")
    expect(page.get_by_role("cell")).to_have_text(["Dr. Ng paid $4.", "Doctor Ng paid four dollars."])
    text_box(page).fill("😀")
    expect(page.locator("#spoken-note")).to_contain_text("no words")
    expect(page.get_by_role("cell")).to_have_count(0)


def test_each_tag_button_inserts_a_tag_that_reaches_the_model(page, site):
    tags = site.http.get("/v1/voices").json()["voices"][0]["tags"]
    text_box(page).fill("Oh")
    for tag in tags:
        button(page, f"Insert {tag}").click()
    written = " ".join(["Oh", *(f"<{tag}>" for tag in tags), ""])
    expect(text_box(page)).to_have_value(written)
    page.get_by_text("What will be said").click()
    expect(page.get_by_role("cell").nth(1)).to_contain_text(f"<{tags[0]}>")


def test_everything_works_by_keyboard(page):
    sent, keyboard = frames_sent(page), page.keyboard
    for key in ["Tab", "Tab", "Tab", "ControlOrMeta+a"]:
        keyboard.press(key)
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
    assert sent[0]["voice"] == "zoe"
    keyboard.press("Escape")
    wait_for(page, "Stopped")

    for key in ("Tab", "Tab", "Enter"):
        keyboard.press(key)
    wait_for(page, "Speaking")
    for key in ("Tab", "Space"):
        keyboard.press(key)
    wait_for(page, "Stopped")
    expect(button(page, "Stop")).to_be_focused()


def test_text_stays_text_and_offsets_count_code_points(page):
    text = f"Hi 😀𝒜😀 you.\n\nNow </textarea> this.\n\n{MARKUP} End."
    for panel in page.locator("summary:visible").all():
        panel.click()
    speak(page, text)
    expect(page.locator("#transcript")).to_contain_text("End.")
    assert page.locator("#transcript").text_content() == text
    expect(page.locator(".word")).to_contain_text(["Hi", "you", "Now", "this", "End"])
    expect(page.get_by_role("cell").first).to_contain_text("Hi 😀𝒜😀 you.")
    assert page.locator("main :is(img, script)").count() == 0


def test_typing_while_it_speaks_moves_neither_the_box_nor_the_words(page):
    speak(page, LONG_TEXT)
    text_box(page).press("ControlOrMeta+End")
    page.keyboard.type("More.")
    typed_at = text_box(page).evaluate("box => box.scrollTop")
    lit = page.evaluate("seen.lit.length")
    eventually(lambda: page.evaluate("seen.lit.length") > lit + 1)
    assert text_box(page).evaluate("box => box.scrollTop") == typed_at > 0
    text_box(page).fill("New words.")
    expect(page.locator("#transcript")).to_contain_text(LONG_TEXT[:52])


def test_the_text_and_its_options_outlast_a_reload_and_back(page, site):
    text_box(page).fill(LONG_TEXT)
    page.get_by_label("Voice", exact=True).select_option("mia")
    page.reload()
    expect(page.get_by_label("Voice", exact=True)).to_have_value("mia")
    page.goto(f"{site.url}/health")
    page.go_back()
    expect(text_box(page)).to_have_value(LONG_TEXT)
    text_box(page).evaluate("box => box.scrollTop = 0")
    text_box(page).hover()
    page.mouse.wheel(0, 10_000)
    eventually(lambda: text_box(page).evaluate("box => box.scrollHeight - box.scrollTop - box.clientHeight") < 2)


def test_errors_are_told_in_plain_words_and_keep_the_last_recording(page):
    for text, words in [("It is broken now.", "A lasting fault."), ("A runaway.", "cut short")]:
        speak(page, text)
        expect(alert(page)).to_contain_text(words)
    speak(page, "Hi.")
    wait_for(page, "Done")
    expect(alert(page)).to_have_count(0)
    for text, words in [
        (" ", "There is nothing to say."),
        ("😀 🎉", "Emoji and signs alone are silent"),
        ("word " * 20_000, "the limit is 5,000 characters"),
    ]:
        speak(page, text)
        expect(alert(page)).to_contain_text(words)
        assert download(page) == ("speech.wav", tone_pcm("Hi."))
        expect(page.locator("#transcript")).to_have_text("Hi.")


def test_a_wrong_tag_is_named_and_the_rest_is_spoken(page):
    speak(page, 'Hi <break time="soon"/> there.')
    wait_for(page, "Done")
    expect(alert(page)).to_contain_text("break")
    expect(page.locator("#transcript")).to_contain_text("there.")


def test_it_fits_a_phone(new_page, site):
    page = ready(new_page(**PHONE), site.url)
    text_box(page).fill(f"{FIRST} {'unbroken' * 20} {LONG_TEXT}")
    button(page, "Insert laugh").tap()
    button(page, "Speak").tap()
    for panel in page.locator("summary:visible").all():
        panel.tap()
    expect(page.locator("#transcript")).to_contain_text("unbroken")
    expect(page.get_by_role("table")).to_be_visible()
    assert_fits_a_phone(page)
    page.set_viewport_size({"width": 320, "height": 400})  # As with the keyboard up.
    for text, words in [(" ", "nothing to say"), ("It is broken now.", "A lasting fault")]:
        text_box(page).fill(text)
        page.evaluate("scrollTo(0, 0)")
        page.keyboard.press("Control+Enter")
        expect(alert(page)).to_contain_text(words)
        expect(alert(page)).to_be_in_viewport(ratio=1)


def test_it_stays_under_a_proxys_prefix(new_page, site):
    page, requested = new_page(), []
    prefix = f"{site.url}/speech/"

    def proxy(route):
        requested.append(route.request.url)
        route.fulfill(response=route.fetch(url=route.request.url.replace("/speech/", "/")))

    page.route("**", proxy)
    ready(page, prefix)
    page.unroute_all(behavior="wait")
    assert all(url.startswith(prefix) for url in requested)
    with page.expect_websocket() as opened:
        speak(page, FIRST)
    assert opened.value.url == f"{site.ws_url}/speech/v1/stream"
    expect(alert(page)).to_contain_text("a proxy may be blocking WebSockets")


def test_it_follows_a_server_that_loads_dies_and_comes_back(new_page):
    page = new_page()
    sent = frames_sent(page)
    with running_server(tone={"load_seconds": 600}, ready=False) as loading:
        eventually(lambda: loading.status("/health"), timeout=60)
        page.goto(loading.url)
        expect(page.locator("#stage")).to_have_text("Downloading the model…")
        expect(button(page, "Speak")).to_be_disabled()
        button(page, "Speak").click(force=True)
        assert (alert(page).count(), page.locator("#activity").inner_text(), sent) == (0, "Idle", [])
        page.keyboard.press("Control+Enter")
        expect(alert(page)).to_contain_text("not ready yet")
    with running_server(tone={}, port=loading.port) as server:
        expect(alert(page)).to_have_count(0)
        speak(page, LONG_TEXT)
        wait_for(page, "Speaking")
        server.process.kill()
        expect(alert(page)).to_contain_text("The connection broke")
        assert download(page)[0] == "speech-incomplete.wav"
        expect(page.locator("#stage")).to_contain_text("No answer")
        expect(alert(page)).to_contain_text("The connection broke")
    with running_server(tone={}, port=loading.port):
        expect(page.locator("#stage")).to_have_text("Ready · tone")
        expect(alert(page)).to_have_count(0)


def test_a_server_that_hangs_is_waited_for_and_then_given_up(new_page):
    page = new_page()
    page.clock.install()
    with running_server(tone={"cost": 0.7}) as server:
        speak(ready(page, server.url), LONG_TEXT)
        wait_for(page, "Speaking")
        server.process.send_signal(signal.SIGSTOP)
        try:
            wait_for(page, "Waiting…")
            page.clock.fast_forward("02:00")
            expect(alert(page)).to_contain_text("stopped sending speech")
            wait_for(page, "Incomplete")
        finally:
            server.process.send_signal(signal.SIGCONT)
        page.clock.fast_forward("00:10")
        expect(alert(page)).to_have_count(0)


def test_it_asks_for_a_key_and_keeps_it_to_itself(new_page, closed_site, tmp_path):
    page, urls = ready(new_page(), closed_site.url), []
    for event in ("request", "websocket"):
        page.on(event, lambda sent: urls.append(sent.url))
    page.get_by_text("The same request as code").click()
    expect(page.locator("#code-key")).to_be_visible()
    snippets = [["sh", "-c", page.locator("#curl").text_content()]]
    snippets += [[sys.executable, "-c", page.locator("#python").text_content()]]
    # Without a terminal, Python's prompt reads standard input.
    run = partial(subprocess.run, cwd=tmp_path, capture_output=True, text=True, start_new_session=True)
    with_key, without_key = {**os.environ, "KEY": "sesame"}, {**os.environ, "KEY": ""}
    for command, environment in [*zip(snippets, [with_key] * 2, strict=True), (snippets[1], without_key)]:
        run(command, env=environment, input="" if environment["KEY"] else "sesame\n", check=True)
        assert samples_of((tmp_path / "speech.wav").read_bytes())
        (tmp_path / "speech.wav").unlink()
    assert "set it to your API key" in run(snippets[0], env=without_key).stderr

    speak(page, "Hi.")
    button(page.get_by_role("dialog"), "Cancel").click()
    expect(alert(page)).to_contain_text("needs an API key")
    page.get_by_text("What will be said").click()
    button(page.get_by_role("dialog"), "Cancel").click()
    expect(page.locator("#spoken-note")).to_contain_text("needs an API key")
    page.get_by_role("link", name="Books").click()
    button(page, "Enter API key").click()
    give_key(page, "wrong")
    give_key(page, "sesame", "was not accepted")
    page.get_by_role("link", name="Speak").click()
    expect(page.get_by_role("cell").first).to_have_text("Hi.")
    expect(page.locator("#spoken-note")).to_be_empty()
    expect(alert(page)).to_have_count(0)
    expect(page.locator("#voice option")).to_have_text(["tara", "leo"])

    speak(page, "Hi.")
    page.get_by_label("Download format").select_option("flac")
    name, file = saved_by(page, "Download")
    assert (name, pcm_of(file)) == ("speech.flac", tone_pcm("Hi."))
    stored = page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")
    assert "sesame" not in "".join(urls) + closed_site.log + stored + page.content()
