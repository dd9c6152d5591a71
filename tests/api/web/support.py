"""What a user does on the page."""

import io
import re
import wave

from playwright.sync_api import expect

from tts_server.audio.pcm import SAMPLE_RATE

PHONE = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True, "device_scale_factor": 2}
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script> &amp;"
COVER = {"name": "cover.png", "mimeType": "image/png", "buffer": b"\x89PNG\r\n\x1a\n the front"}
# Notes what the page schedules, lights, plays and is forbidden, and changes none of it.
SPY = """
window.seen = {starts: [], lit: [], played: [], violations: []};
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when) {
  const {length} = this.buffer, {currentTime: now, sampleRate: rate} = (window.audio = this.context);
  seen.starts.push({frame: when * rate, now: now * rate, length, first: this.buffer.getChannelData(0)[0]});
  start.call(this, when);
};
const play = HTMLMediaElement.prototype.play;
HTMLMediaElement.prototype.play = function () {
  window.media = this;
  this.onended = () => seen.played.push(this.duration);
  return play.call(this);
};
new MutationObserver((changes) => {
  for (const {target} of changes.filter(({target}) => target.matches(".lit"))) {
    seen.lit.push({text: target.textContent, frame: audio.currentTime * audio.sampleRate});
  }
}).observe(document, {attributeFilter: ["class"], subtree: true});
document.addEventListener("securitypolicyviolation", (event) => seen.violations.push(event.violatedDirective));
"""


def ready(page, url):
    page.goto(url)
    expect(page.locator("#stage")).to_have_text("Ready · tone")
    return page


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def alert(within):
    return within.get_by_role("alert").filter(visible=True)


def saved_by(page, name, press="click"):
    """The name and the bytes of the file that this button saves."""
    with page.expect_download() as saved:
        getattr(button(page, name), press)()
    return saved.value.suggested_filename, saved.value.path().read_bytes()


def samples_of(wav):
    assert int.from_bytes(wav[4:8], "little") == len(wav) - 8
    with wave.open(io.BytesIO(wav)) as file:
        assert file.getparams()[:4] == (1, 2, SAMPLE_RATE, (len(wav) - 44) // 2)
        return file.readframes(file.getnframes())


def give_key(page, key, reason="needs an API key"):
    expect(page.get_by_role("dialog")).to_contain_text(reason)
    page.keyboard.type(key)
    page.keyboard.press("Enter")


def assert_fits_a_phone(page):
    """Nothing is wider than the screen, and each control is large enough for a finger and has a name."""
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    controls = page.locator("nav a, main :is(button, select, summary, .check)").filter(visible=True)
    boxes = controls.evaluate_all("all => all.map(each => each.getBoundingClientRect())")
    assert min(min(box["width"], box["height"]) for box in boxes) >= 44
    for role in ("button", "combobox", "textbox", "checkbox", "link", "progressbar"):
        assert page.get_by_role(role).count() == page.get_by_role(role, name=re.compile(r"\w")).count(), role


def choose(page, text, name="book.md"):
    content = text if isinstance(text, bytes) else text.encode()
    with page.expect_file_chooser() as chooser:
        button(page, "Choose a document").press("Enter")
    chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": content})


def start(page, format="wav"):
    """Returns the job's path."""
    page.get_by_label("Format", exact=True).select_option(format)
    button(page, "Start").press("Enter")
    page.wait_for_url(re.compile("#books/"))
    return f"/v1/jobs/{page.url.rpartition('/')[2]}"


def wait_for_book(page, state):
    expect(page.locator("#book-state")).to_have_text(state, timeout=90_000)


def sentences(page):
    return page.locator("#sentences .words")


def unfold(page, name):
    page.locator("summary:visible", has_text=name).click()
