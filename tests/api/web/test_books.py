"""The Books view."""

import re

import pytest
from playwright.sync_api import expect

from testbed.books import epub_files, zipped
from testbed.server import eventually, running_server
from testbed.tone import tone_pcm
from tests.api.web.support import (
    COVER,
    MARKUP,
    PHONE,
    alert,
    assert_fits_a_phone,
    button,
    choose,
    give_key,
    ready,
    samples_of,
    saved_by,
    sentences,
    start,
    unfold,
    wait_for_book,
)
from tts_server.audio.pcm import SAMPLE_RATE

pytestmark = [pytest.mark.slow, pytest.mark.browser]

BOOK = """---
title: The Café
author: A. Keeper
---

# Dusk

Siobhan lit the lamp.

"Who is there?"

# Night

Nothing stirred.

# Dawn

Bob: Good morning.

Siobhan slept.
"""
PLAY = """---
title: The Visit
author: A. Keeper
---

ANN. Who came?

BOB. Nobody.

ANN. I saw Tchaikhovna.

BOB. When?

ANN. Now.

BOB. So did I.

ANN. Good.
"""
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


@pytest.fixture
def page(new_page, site):
    return ready(new_page(), f"{site.url}/#books")


def test_a_dropped_document_becomes_a_book_as_it_was_chosen(new_page, site):
    page = ready(new_page(), site.url)
    page.evaluate(DROP, ["book.md", BOOK])
    expect(page.get_by_role("heading", name="The Café")).to_be_focused()
    expect(page.locator("#chapter-choices .name")).to_have_text(["Dusk", "Night", "Dawn"])
    page.get_by_label("All chapters").uncheck()
    button(page, "Start").click()
    expect(alert(page)).to_contain_text("No chapter is chosen")
    for chapter in ("Dusk", "Dawn"):
        page.get_by_role("checkbox", name=chapter).check()
    page.get_by_label("Narrator", exact=True).select_option("leo")
    page.get_by_label("Quoted speech").select_option("mia")
    unfold(page, "Speakers")
    button(page, "Add a speaker").click()
    page.keyboard.type("Bob:")
    page.get_by_label("Are spoken by").select_option("zac")
    job = start(page, "m4b")
    wait_for_book(page, "Done")

    voices = {each["text"]: each["voice"] for each in site.http.get(f"{job}/segments").json()["segments"]}
    expect(sentences(page)).to_have_text([*voices])
    assert not any("stirred" in text for text in voices)
    for words, voice in {"lit the lamp": "leo", "Who is there": "mia", "Good morning": "zac"}.items():
        assert [voices[text] for text in voices if words in text] == [voice]
    assert saved_by(page, "Download book") == ("The Café.m4b", site.http.get(f"{job}/audio").content)
    unfold(page, "More files")
    for kind in ("srt", "vtt"):
        captions = site.http.get(f"{job}/captions?format={kind}").content
        assert saved_by(page, f"Captions ({kind.upper()})") == (f"The Café.{kind}", captions)

    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect(page.get_by_text("None yet.")).to_be_visible()
    assert site.status(job) == 404


def test_what_is_left_out_can_be_kept(page):
    choose(page, "# One\n\nA claim.[^1]\n\n# Two\n\nThe end.\n\n[^1]: Some proof.\n")
    page.get_by_text("Not spoken").first.click()
    expect(page.locator("#draft-omissions li").first).to_have_text(re.compile("line 9.*Some proof"))
    page.get_by_role("checkbox", name="One").uncheck()
    with page.expect_response("**/preview"):
        page.get_by_label("Footnotes and endnotes").check()
    expect(page.locator("#draft-omissions")).not_to_contain_text("Some proof")
    expect(page.get_by_role("checkbox", name="One")).not_to_be_checked()
    start(page)
    expect(page.locator("#sentences")).to_contain_text("Some proof.")
    expect(page.locator("#book-omissions summary")).to_have_text("Not spoken: Marks of notes and pages")


def test_chapters_whose_titles_repeat_keep_their_ticks_when_kept_text_brings_a_chapter(page):
    story = {f"{place}.xhtml": f"<h1>Interlude</h1><p>Story {'and so on ' * place}{place}.</p>" for place in (1, 2, 3)}
    front = {"0.xhtml": '<section epub:type="copyright-page"><h1>Interlude</h1><p>All rights reserved.</p></section>'}
    choose(page, zipped(epub_files(front | story, dict.fromkeys(front | story, "Interlude"))), "book.epub")
    boxes, keep = page.locator("#chapter-choices input"), page.get_by_label("The copyright page")
    boxes.nth(1).uncheck()
    for is_kept, ticks in [(True, [True, True, False, True]), (False, [True, False, True])]:
        keep.set_checked(is_kept)
        expect(boxes).to_have_count(len(ticks))
        assert [box.is_checked() for box in boxes.all()] == ticks
    keep.check()
    start(page)  # At once, so it has to wait for the chapters' new numbers.
    expect(page.locator("#sentences")).to_contain_text(re.compile(r"reserved.*on 1\..*on 3\.", re.DOTALL))
    expect(page.locator("#sentences")).not_to_contain_text("on 2.")


def test_cancel_leaves_no_book_even_if_the_server_has_taken_it(page, site):
    held = []
    page.route("**/v1/jobs", lambda route: held.append((route, route.fetch())))
    choose(page, "Good night.")
    button(page, "Start").click()
    route, reply = eventually(lambda: page.wait_for_timeout(1) or held)[0]
    expect(page.locator("#draft-activity")).to_have_text("Sending book.md…")
    button(page, "Cancel").click()
    choose(page, "Good morning.", "next.md")
    expect(button(page, "Start")).to_be_enabled()
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        route.fulfill(response=reply)
    assert site.status(reply.headers["location"]) == 404
    expect(page.locator("#draft-title")).to_have_text("next.md")
    eventually(lambda: reply.json()["id"] not in page.evaluate("JSON.stringify(localStorage)"))


def test_a_play_is_checked_cast_respelled_and_tagged_before_it_is_spoken(new_page, site):
    def let_zac_speak_german(route):
        listed = route.fetch().json()
        next(voice for voice in listed["voices"] if voice["name"] == "zac")["language"] = "de"
        route.fulfill(json=listed)

    page = new_page()
    page.route("**/v1/voices", let_zac_speak_german)
    choose(ready(page, f"{site.url}/#books"), PLAY, "play.md")
    groups = page.locator("#narrator optgroup")
    assert groups.evaluate_all("all => all.map(each => each.label)") == ["English", "German"]
    expect(groups.last.locator("option")).to_have_text(["zac"])

    expect(page.locator("#found-speakers li > div")).to_have_text(["ANN4 speeches", "BOB3 speeches"])
    page.get_by_label("Voice of BOB").select_option("leo")
    button(page, "Give each a voice").click()
    anns = page.get_by_label("Voice of ANN").input_value()
    assert anns not in ("", "tara", "leo", "zac")
    button(page, "Add a speaker").click()
    page.keyboard.type("Carl")
    page.keyboard.press("Tab")
    expect(page.locator("#draft-warnings")).to_contain_text("No line is spoken by Carl")
    page.get_by_label("Lines that begin with").fill("")

    unfold(page, "Names to listen")
    expect(page.locator("#draft-warnings")).to_have_text("")
    page.get_by_label("How Tchaikhovna should sound").fill("Chai")
    button(page, "Listen to Tchaikhovna").click()
    heard = eventually(lambda: page.evaluate("seen.played"), timeout=30)
    assert heard == pytest.approx([len(tone_pcm("Chai.")) / 2 / SAMPLE_RATE], abs=0.01)
    button(page, "Add a name").click()
    page.keyboard.type("Job")
    page.keyboard.press("Tab")
    page.keyboard.type("Jobe")
    picker, saved = page.locator("#pronunciations-file"), {"name": "saved.json", "mimeType": "application/json"}
    picker.set_input_files(saved | {"buffer": b"[1]"})
    expect(alert(page)).to_contain_text("does not hold pronunciations")
    picker.set_input_files(saved | {"buffer": b'{"=Reading": "Redding"}'})
    expect(page.get_by_label("How Reading should sound")).to_have_value("Redding")

    unfold(page, "Title, cover")
    draft = page.locator("#draft")
    expect(draft.get_by_label("Author")).to_have_value("A. Keeper")
    for label, text in {"Title": "My Play", "Author": "", "Narrator’s name": "N. Reader"}.items():
        draft.get_by_label(label, exact=True).fill(text)
    draft.get_by_label("Cover, as").set_input_files(COVER)
    draft.get_by_label("Loudness", exact=True).select_option("other")
    draft.get_by_label("Level in LUFS").fill("-5")
    button(page, "Start").click()
    expect(draft.get_by_label("Level in LUFS")).to_be_focused()
    draft.get_by_label("Level in LUFS").fill("-20")
    job = start(page, "flac")
    wait_for_book(page, "Done")

    made = site.http.get(job).json()
    assert [made[name] for name in ("title", "author", "narrator", "loudness")] == ["My Play", None, "N. Reader", -20]
    assert site.http.get(f"{job}/cover").content == COVER["buffer"]
    table = {"Tchaikhovna": "Chai", "=Job": "Jobe", "JOB": "Jobe", "=Reading": "Redding"}
    assert site.http.get(f"{job}/pronunciations").json() == table
    for words, voice in {"Who came": anns, "Nobody": "leo"}.items():
        expect(page.locator("#sentences li", has_text=words).locator(".note")).to_contain_text(voice)

    page.go_back()
    choose(page, PLAY, "play.md")
    expect(page.get_by_label("Voice of BOB")).to_have_value("")
    expect(draft.get_by_label("Title", exact=True)).to_have_value("The Visit")
    expect(page.locator("#rare-names .said")).to_have_value("")
    page.evaluate(DROP, ["nacht.md", "---\nlang: de\n---\n\nGute Nacht."])
    expect(page.get_by_label("Narrator", exact=True)).to_have_value("zac")
    page.unroute_all(behavior="wait")


def test_doubtful_sentences_and_names_are_corrected(page):
    choose(page, "Siobhan lit the lamp.\n\nIt was a runaway.\n\nGood night.")
    job = start(page)
    wait_for_book(page, "Done")
    page.get_by_label("Show").select_option(label="Doubtful (1)")
    expect(sentences(page)).to_have_text(["It was a runaway."])
    expect(page.locator(".remark")).to_contain_text("Cut short")

    dialog = page.get_by_role("dialog")
    button(page, "Correct sentence 2").click()
    dialog.get_by_label("Sentence", exact=True).fill("It was a horse.")
    page.keyboard.press("Escape")
    button(page, "Correct sentence 2").click()
    button(dialog, "Redo").dblclick()
    expect(page.get_by_text("No sentence is in doubt.")).to_be_visible()
    wait_for_book(page, "Done")

    button(page, "Correct a name").click()
    for word, key in [("Shiobhan", "Tab"), ("Shivawn", "Enter")]:
        page.keyboard.type(word)
        page.keyboard.press(key)
    expect(alert(dialog)).to_contain_text("Check the spelling")
    expect(dialog.get_by_label("As it should sound")).to_have_value("Shivawn")
    dialog.get_by_label("As it is written").fill("Siobhan")
    page.keyboard.press("Enter")
    expect(dialog).to_be_hidden()
    wait_for_book(page, "Done")
    name, wav = saved_by(page, "Download book")
    assert name == "book.wav"
    audio = samples_of(wav)
    assert tone_pcm("Shivawn lit the lamp.") in audio
    assert tone_pcm("It was a horse.") in audio

    page.get_by_label("Show").select_option("all")
    button(page, "Correct sentence 3").click()
    with page.expect_request(f"**{job}/redo") as redo:
        button(dialog, "Redo").click()
    assert redo.value.post_data_json == {"segments": [2], "revision": 2}


def test_a_book_that_has_stopped_says_why_and_is_resumed_or_corrected(page, site):
    choose(page, "All mute.")
    job = start(page)
    wait_for_book(page, "Stopped by a fault")
    expect(page.locator("#book-error")).to_contain_text("The model gave no audio")
    with page.expect_response(f"**{job}/resume") as resumed:
        button(page, "Resume").click()
    assert resumed.value.json()["error"] is None
    eventually(lambda: site.http.get(job).json()["status"] == "failed")

    dialog = page.get_by_role("dialog")
    button(page, "Correct sentence 1").click()
    dialog.get_by_label("Sentence", exact=True).fill("Too late.")
    site.http.post(f"{job}/redo", json={"segments": [0], "text": "From elsewhere."}).raise_for_status()
    button(dialog, "Redo").click()
    expect(alert(dialog)).to_contain_text("changed elsewhere")
    page.keyboard.press("Escape")
    page.reload()
    wait_for_book(page, "Done")
    expect(sentences(page)).to_have_text(["From elsewhere."])
    expect(button(page, "Resume")).to_be_hidden()


def test_listening_to_the_doubtful_sentences_passes_over_the_others(page, site):
    choose(page, "Mute.\n\nGood night.\n\nRunaway.")
    job = start(page)
    wait_for_book(page, "Done")
    page.get_by_label("Show").select_option(label="Doubtful (2)")
    expect(page.locator(".remark")).to_contain_text(["Left out", "Cut short"])
    button(page, "Listen").click()
    last = site.http.get(f"{job}/segments").json()["segments"][-1]
    played = eventually(lambda: page.evaluate("seen.played"), timeout=30)
    assert played == pytest.approx([(last["end_ms"] - last["start_ms"]) / 1000], abs=0.01)
    expect(page.get_by_label("Now playing")).to_be_hidden()


def test_a_book_is_heard_while_it_is_made_and_outlasts_a_pause_a_reload_and_a_restart(new_page, tmp_path):
    page = new_page()
    with running_server(tone={"cost": 0.5, "streams": 1}, data_dir=tmp_path) as slow:
        ready(page, f"{slow.url}/#books")
        choose(page, "Hi.\n\nHello.\n\n" + "\n\n".join(f"This is line {n} of many." for n in range(150)), "lines.txt")
        start(page)
        button(page, "Listen").click()
        eventually(lambda: page.evaluate("seen.played.length") >= 2, timeout=30)
        lengths = [len(tone_pcm(text)) / 2 / SAMPLE_RATE for text in ("Hi.", "Hello.")]
        assert page.evaluate("seen.played")[:2] == pytest.approx(lengths, abs=0.01)
        expect(page.locator("#sentences [aria-current=true]")).to_contain_text("This is line")
        page.keyboard.press("Escape")
        assert page.evaluate("media.paused")
        expect(page.locator("#book-left")).to_have_text(re.compile(r"\d+% · about .+ left"))
        button(page, "Pause").click()
        wait_for_book(page, "Paused")
        slow.process.kill()
        expect(alert(page)).to_contain_text("does not answer")
    with running_server(tone={}, data_dir=tmp_path, port=slow.port):
        expect(alert(page)).to_have_count(0)
        page.get_by_role("link", name="All books").click()
        page.reload()
        expect(page.locator("#shelf li")).to_contain_text("Paused")
        page.get_by_role("link", name="lines.txt").click()
        button(page, "Resume").click()
        wait_for_book(page, "Done")


def test_a_book_of_200_000_words_puts_one_page_of_sentences_on_the_screen(page, site):
    paragraph = "The keeper climbed the long stairs and lit the lamp. " * 10
    text = "".join(f"# Chapter {n}\n\n" + f"{paragraph}\n\n" * 20 for n in range(1, 101))
    assert len(text.split()) > 200_000
    choose(page, text)
    expect(page.locator("#chapter-choices input")).to_have_count(100, timeout=90_000)
    page.set_default_timeout(90_000)
    job = start(page, "opus")
    try:
        expect(sentences(page)).to_have_count(25, timeout=90_000)
        button(page, "Pause").click()
        page.get_by_label("Chapter", exact=True).select_option(label="Chapter 100")
        expect(sentences(page).first).to_contain_text("Chapter 100")
        first = site.http.get(job).json()["chapters"][-1]["first_segment"]
        button(page, "Earlier").click()
        expect(page.locator("#page")).to_contain_text(f"{first - 24:,}–{first:,} of")
        expect(page.get_by_label("Chapter", exact=True)).to_have_value("98")
        assert page.locator("*").count() < 1_500
    finally:
        site.http.delete(job)


def test_a_bad_file_and_a_book_that_is_gone_are_explained(page, site):
    choose(page, "\0" * 100, "broken.epub")
    expect(alert(page)).to_contain_text("broken.epub")
    choose(page, "Good night.", "night.txt")
    job = start(page)
    wait_for_book(page, "Done")
    site.http.delete(job)
    button(page, "Download book").click()
    expect(page.locator("#book-problem")).to_contain_text("This book is not on the server")
    page.go_back()
    expect(page.locator("#shelf li")).to_contain_text("Expired or deleted")
    button(page, "Forget").click()
    expect(page.locator("#shelf li")).to_have_count(0)


def test_names_stay_text_and_all_of_it_fits_a_phone(new_page, site):
    page = ready(new_page(**PHONE), f"{site.url}/#books")
    name, word = "<img src=x onerror=alert(1)>" + "unbroken" * 8, "unbroken" * 8

    def assert_safe_and_fits():
        assert page.locator("main :is(img, script)").count() == 0
        assert_fits_a_phone(page)

    choose(page, f"# {word}\n\nSay {MARKUP} now.\n\n# A <img src=x> b\n\nBye.", name)
    expect(page.locator("#draft-title")).to_have_text(name)
    for fold in ("Speakers", "Names to listen", "Title, cover"):
        unfold(page, fold)
    button(page, "Add a speaker").tap()
    button(page, "Add a name").tap()
    assert_safe_and_fits()
    start(page)
    wait_for_book(page, "Done")
    expect(page.locator("#sentences")).to_contain_text("<img src=x onerror=alert(1)>")
    unfold(page, "More files")
    assert_safe_and_fits()
    button(page, "Export…").tap()
    assert page.get_by_role("dialog").evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
    page.go_back()
    expect(page.locator("#shelf a")).to_have_text(name)
    assert_safe_and_fits()


def test_with_a_key_the_server_lists_the_books(new_page, closed_site):
    made = closed_site.http.post("/v1/jobs?format=mp3", content=BOOK, headers=(key := {"X-Api-Key": "sesame"}))
    page = ready(new_page(), f"{closed_site.url}/#books")
    button(page, "Enter API key").click()
    give_key(page, "sesame")
    page.get_by_role("link", name="The Café").click()
    wait_for_book(page, "Done")
    page.reload()
    give_key(page, "sesame")
    audio = closed_site.http.get(f"{made.headers['location']}/audio", headers=key).content
    assert saved_by(page, "Download book") == ("The Café.mp3", audio)
    button(page, "Play sentence 1").click()
    eventually(lambda: page.evaluate("seen.played"))
