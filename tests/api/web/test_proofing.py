"""Proofing and exporting a finished book on the page."""

import io
import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from testbed.server import eventually
from testbed.tone import tone_pcm
from tests.api.web.support import (
    COVER,
    PHONE,
    alert,
    button,
    ready,
    saved_by,
    sentences,
    unfold,
    wait_for_book,
)
from tts_server.audio.pcm import SAMPLE_RATE

pytestmark = [pytest.mark.slow, pytest.mark.browser]

BOOK = "# Dusk\n\nSiobhan lit it.\n\nYes.\n\n# Dawn\n\nYes.\n\nSiobhan slept."
API_WORDS = re.compile(r"\b(?:jobs?|segments?|redo|revision|index|option)\b|[a-z]_[a-z]|`|/v1|--", re.IGNORECASE)


def make(site, text, **options):
    """Returns the job's path."""
    return site.http.post("/v1/jobs", files={"file": ("night.md", text)}, data=options).headers["location"]


def visit(page, site, job):
    ready(page, f"{site.url}/#books/{job.rpartition('/')[2]}")
    wait_for_book(page, "Done")
    return page


def facts(page):
    return page.locator("#sentences .note")


def test_takes_are_compared_put_back_and_undone(new_page, site):
    job = make(site, BOOK)
    page = visit(new_page(), site, job)
    dialog = page.get_by_role("dialog")
    starts = [each["start_ms"] // 1000 for each in site.http.get(f"{job}/segments").json()["segments"]]
    expect(facts(page)).to_have_text([f"0:{start:02} · tara" for start in starts])
    expect(button(page, "Undo last correction")).to_be_hidden()

    button(page, "Correct sentence 3").click()
    dialog.get_by_label("Sentence", exact=True).fill("No, never.")
    dialog.get_by_label("Spoken by").select_option("leo")
    dialog.get_by_label("At speed").select_option("1.5")
    button(dialog, "Redo").click()
    expect(facts(page).nth(2)).to_have_text(re.compile(r"0:\d\d · leo · 1.5× · 2 takes"))

    button(page, "Correct sentence 3").click()
    expect(dialog.get_by_label("Spoken by")).to_have_value("leo")
    expect(dialog.locator(".words")).to_have_text(["Yes.", "No, never."])
    expect(dialog.locator("li .note")).to_have_text(["Take 1 · tara", "Take 2 · leo · 1.5× · in the book"])
    button(dialog, "Play take 1").click()
    heard = eventually(lambda: page.evaluate("seen.played"), timeout=30)
    assert heard == pytest.approx([len(tone_pcm("Yes.")) / 2 / SAMPLE_RATE], abs=0.01)
    button(dialog, "Put back take 1").click()
    expect(dialog).to_be_hidden()
    expect(sentences(page).nth(2)).to_have_text("Yes.")

    button(page, "Undo last correction").dblclick()
    expect(page.locator("#review-note")).to_contain_text("taken back")
    expect(sentences(page).nth(2)).to_have_text("No, never.")
    button(page, "Undo last correction").press("Enter")
    expect(sentences(page).nth(2)).to_have_text("Yes.")
    expect(button(page, "Undo last correction")).to_be_hidden()


def test_a_books_own_signs_are_shown_and_edited_without_their_escapes(new_page, site):
    file = {"file": ("play.html", "<p>Go [laughs] to my_house * now.</p>")}
    job = site.http.post("/v1/jobs", files=file).headers["location"]
    page = visit(new_page(), site, job)
    expect(sentences(page)).to_have_text(["Go [laughs] to my_house * now."])
    button(page, "Correct sentence 1").click()
    field = page.get_by_label("Sentence", exact=True)
    expect(field).to_have_value("Go [laughs] to my_house * now.")
    field.fill("Run [sighs] to my_house. [pause 1s] Now.")
    with page.expect_request("**/redo") as redo:
        button(page, "Redo").click()
    assert redo.value.post_data_json["text"] == r"Run `[`sighs] to my\_house. [pause 1s] Now."
    expect(sentences(page)).to_have_text(["Run [sighs] to my_house.", "Now."])
    wait_for_book(page, "Done")

    both = r"*Two* \* two."
    assert page.evaluate("async text => (await import('./web/escapes.js')).editable(text).shown", both) == both


def test_a_book_is_exported_with_nothing_spoken_again(new_page, site):
    before = site.metric("tts_audio_seconds_total")
    job = make(site, BOOK, pronunciations='{"Siobhan": "Shivawn"}')
    page = visit(new_page(), site, job)
    dialog = page.get_by_role("dialog")
    spoken = site.metric("tts_audio_seconds_total")

    button(page, "Export…").click()
    dialog.get_by_label("Export as").select_option("mp3")
    dialog.get_by_label("Loudness").select_option("acx")
    expect(dialog.get_by_label("Quality")).to_be_hidden()
    dialog.get_by_label("A file for each chapter").check()
    dialog.get_by_label("Title").fill("Night")
    dialog.get_by_label("Cover, as").set_input_files(COVER | {"buffer": b"GIF89a"})
    button(dialog, "Export").click()
    expect(alert(dialog)).to_contain_text("JPEG and PNG")
    dialog.get_by_label("Cover, as").set_input_files(COVER)
    name, file = saved_by(page, "Export")
    with zipfile.ZipFile(io.BytesIO(file)) as chapters:
        assert (name, chapters.namelist()) == ("Night.zip", ["01 Dusk.mp3", "02 Dawn.mp3"])
        assert COVER["buffer"] in chapters.read("01 Dusk.mp3")
    expect(page.locator("#book-about")).to_have_text("2 chapters · tara · MP3 · Audible’s rules (ACX)")

    button(page, "Export…").click()
    dialog.get_by_label("Export as").select_option(label="Read-along EPUB")
    dialog.get_by_label("Loudness").select_option(label="As spoken")
    dialog.get_by_label("Quality").select_option("32")
    dialog.get_by_label("Remove the present cover").check()
    name, file = saved_by(page, "Export")
    assert name == "Night.epub" and any(each.endswith(".smil") for each in zipfile.ZipFile(io.BytesIO(file)).namelist())
    exported = site.http.get(job).json()
    assert (exported["loudness"], exported["bitrate"], exported["has_cover"]) == (None, 32, False)
    assert site.metric("tts_audio_seconds_total") == spoken > before

    unfold(page, "More files")
    assert json.loads(saved_by(page, "Pronunciations")[1]) == {"Siobhan": "Shivawn"}
    name, text = saved_by(page, "Corrected text")
    assert name == "Night.md" and b"Siobhan slept." in text


def test_books_of_one_file_differ_and_nothing_carries_over(new_page, site):
    jobs = [make(site, BOOK, voice="leo", format="flac"), make(site, BOOK, chapters="1-2", speed="1.25")]
    page = visit(new_page(), site, jobs[0])
    dialog, chapter = page.get_by_role("dialog"), page.get_by_label("Chapter", exact=True)

    def abandon(opener, label, leave=lambda: page.keyboard.press("Escape")):
        """Returns what the field held."""
        button(page, opener).click()
        field = dialog.get_by_label(label, exact=True)
        held = field.input_value()
        field.fill("Abandoned")
        leave()
        return held

    assert abandon("Correct sentence 3", "Sentence") == "Yes."
    assert abandon("Correct sentence 5", "Sentence", button(dialog, "Cancel").click) == "Yes."
    assert abandon("Correct sentence 5", "Sentence") == "Yes."
    abandon("Correct a name", "As it should sound")
    chapter.select_option(label="Dawn")
    page.get_by_label("Search").fill("slept")
    expect(sentences(page)).to_have_count(1)

    visit(page, site, jobs[1])
    expect(sentences(page)).to_have_count(6)
    expect(chapter).to_have_value("0")
    assert abandon("Correct sentence 5", "Sentence") == "Yes."
    assert abandon("Correct a name", "As it should sound") == ""
    page.get_by_role("link", name="All books").click()
    made = r" · \w+ \d+, \d{4}, \d+:\d\d:\d\d"
    editions = [re.compile("Chapters 1–2 · tara · 1.25× · WAV" + made), re.compile("2 chapters · leo · FLAC" + made)]
    expect(page.locator("#shelf .edition")).to_have_text(editions)


def test_a_search_finds_sentences_and_the_playing_one_stays_in_view(new_page, site):
    lines = [f"{'Lamp' if place in (20, 29) else 'Go'}." for place in range(1, 31)]
    page = visit(new_page(**PHONE), site, make(site, "\n\n".join(lines)))
    search, playing = page.get_by_label("Search"), page.locator("#sentences [aria-current=true]")
    search.fill("nothing")
    expect(page.locator("#page")).to_contain_text("No sentence has")
    search.fill("LAMP")
    expect(page.locator("#page")).to_have_text("1–2 of 2 found")
    button(page, "In context: sentence 20").tap()
    expect(search).to_have_value("")
    expect(button(page, "Play sentence 20")).to_be_in_viewport()

    button(page, "Earlier").tap()
    expect(page.locator("#page")).to_have_text("1–25 of 30")
    # A clip ends only when the test says so.
    page.evaluate("HTMLMediaElement.prototype.play = async function () { window.media = this; }")
    button(page, "Play sentence 20").tap()
    for number in range(20, 28):
        expect(playing.locator(".play")).to_have_accessible_name(f"Play sentence {number}")
        expect(playing).to_be_in_viewport(ratio=0.99)
        row, bar = playing.bounding_box(), page.get_by_label("Now playing").bounding_box()
        assert row["y"] + row["height"] <= bar["y"] + 1
        if number == 27:
            page.evaluate("scrollTo(0, 0)")
        page.evaluate("media.dispatchEvent(new Event('ended'))")
    expect(playing.locator(".play")).to_have_accessible_name("Play sentence 28")
    assert page.evaluate("scrollY") == 0
    button(page, "Find the sentence that is playing").tap()
    expect(playing).to_be_in_viewport()


def test_the_servers_refusals_are_told_in_a_persons_words(new_page, site):
    job, broken = make(site, BOOK), make(site, "Hi.\n\nIt is broken now.")
    page = visit(new_page(), site, job)
    file = {"file": ("my_job.md", BOOK)}
    replies = [
        site.http.get("/v1/jobs/0"),
        site.http.post(f"{job}/pause"),
        site.http.post(f"{job}/redo", json={"undo": True}),
        site.http.post(f"{job}/redo", json={"segments": [0], "revision": 9}),
        site.http.post(f"{job}/redo", json={"segments": [0], "voice": "nobody"}),
        site.http.post(f"{job}/redo", json={"pronunciations": {"Nobody": "Noone"}}),
        site.http.post(f"{job}/redo", json={"pronunciations": {"": "Noone"}}),
        site.http.post("/v1/jobs", files=file, data={"cast": '{"a:b": "leo"}'}),
        site.http.post("/v1/jobs", files=file, data={"encoding": "x" * 60}),
        site.http.post("/v1/jobs", files={"file": ("long.txt", "word " * 410_000)}),
        site.http.post("/v1/synthesize", json={"text": "Спокойной ночи, дорогие друзья, и до завтра."}),
        site.http.post("/v1/jobs", files=file, headers={"Origin": "http://tts.example.com"}),
    ]
    errors = [reply.json()["error"] for reply in replies]
    errors.append(eventually(lambda: site.http.get(broken).json()["error"], timeout=60, interval=0.1))
    site.http.delete(broken)
    users_own = site.http.post("/v1/jobs", files={"file": ("my job_1.epub", b"\0" * 99)}).json()["error"]
    describe = "async errors => errors.map((await import('./web/error-wording.js')).describeError)"
    *told, named = page.evaluate(describe, [*errors, users_own])
    assert [message for message in told if not message or API_WORDS.search(message)] == []
    assert "'my job_1.epub'" in named
