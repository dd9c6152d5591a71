"""`say` and Python on a long text."""

import asyncio
import json
import signal
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import av
import pytest

from testbed.server import command
from testbed.tone import ToneEngine, tone_pcm
from tests.documents.support import words_in
from tests.jobs.support import HaltingEngine, book
from tests.support.hearing import pcm_of
from tests.support.programs import interrupt
from tests.support.service import until
from tts_server import AsyncSynthesizer, Synthesizer, TruncationWarning, TTSError
from tts_server.books import kept_work
from tts_server.cli import main
from tts_server.utils.scratch import locked

pytestmark = pytest.mark.usefixtures("desk")

# Each takes about 2.8 s, so a segment of 7 s holds two.
SENTENCES = [f"Sentence {letter} is of a middling kind, Tom." for letter in "BCDEFGHJKLMNOP"]
PARAGRAPH = " ".join(SENTENCES)


def test_an_epub_becomes_an_audiobook(desk, capsys):
    assert desk.say("--file", "book.epub", "-o", "book.m4b") == ["Out.", "In."]
    with av.open("book.m4b") as file:
        assert file.metadata["title"] == "Low Water"
        assert [chapter["metadata"]["title"] for chapter in file.chapters()] == ["Ebb", "Flow"]
    told = capsys.readouterr().err
    assert all(words in told for words in (f"kept in {desk.books}", "Speaking    0%", " left", "Wrote book.m4b"))


def test_a_file_for_each_chapter_needs_nothing_spoken_again(desk, capsys):
    desk.say("--file", "book.epub", "-o", "book.mp3")
    assert desk.say("--file", "book.epub", "-o", "book.wav", "--per-chapter", "--timestamps") == []
    first, second = pcm_of("book/01 Ebb.wav"), pcm_of("book/02 Flow.wav")
    assert (first, second) == (tone_pcm("Out.") + bytes(96_000), tone_pcm("In."))
    assert json.loads(capsys.readouterr().out)["words"][1]["start_ms"] == pytest.approx(len(first) / 48, abs=20)


def test_only_what_an_edit_or_a_pronunciation_changes_is_spoken(desk, capsys):
    assert len(desk.say(PARAGRAPH)) == 7
    whole = pcm_of("speech.wav")
    assert (desk.say(PARAGRAPH), pcm_of("speech.wav")) == ([], whole)
    assert "Reused 7 of 7 segments" in capsys.readouterr().err

    edited = f"This sentence is new, and comes first. {PARAGRAPH}".replace(SENTENCES[5], "Ann left.")
    assert desk.say(edited) == ["This sentence is new, and comes first.", f"{SENTENCES[4]} Ann left."]
    assert desk.say(edited, "--pronunciations", '{"Ann": "On"}') == [f"{SENTENCES[4]} On left."]
    assert pcm_of("speech.wav").endswith(tone_pcm(" ".join(SENTENCES[-2:])))
    assert (desk.say(PARAGRAPH), pcm_of("speech.wav")) == ([], whole)


def test_a_sentence_that_is_taken_out_and_put_back_is_not_spoken_again(desk):
    desk.say(PARAGRAPH)
    assert desk.say(PARAGRAPH.replace(f"{SENTENCES[2]} ", "")) == [SENTENCES[3]]
    assert desk.say(PARAGRAPH) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "other", [["--chapters", "2"], ["--chapters", "2", "--fresh"], ["--voice", "leo"], ["--file", "book.epub"]]
)
def test_no_run_costs_the_speech_of_an_earlier_one(desk, other):
    """After the edit, the first chapter is not split as a first run would split it."""
    for opening in ("", "This sentence is new, and comes first. "):
        Path("story.md").write_text(f"# One\n\n{opening}{PARAGRAPH}\n\n# Two\n\nIt ends.")
        desk.say("--file", "story.md")
    desk.say("--file", "story.md", *other)
    assert desk.say("--file", "story.md") == desk.say("--file", "story.md", "--chapters", "1") == []


def test_speech_is_reused_only_from_the_model_that_spoke_it(desk):
    for model, said in (("first", ["Out.", "In."]), ("trained again", ["Out.", "In."]), ("first", [])):
        desk.make_engine = partial(ToneEngine, model=model)
        assert desk.say("--file", "book.epub") == said


@pytest.mark.parametrize("change", [["--fresh"], ["--voice", "leo", "--speed", "1.1"]])
def test_all_is_spoken_again_when_asked_or_for_another_sound(desk, change):
    desk.say("--file", "book.epub")
    assert desk.say("--file", "book.epub", *change) == ["Out.", "In."]


def test_a_book_neither_fills_the_segment_cache_nor_takes_from_it(desk):
    with Synthesizer(cache_mb=10) as tts:
        tts.save("Out.", "cached.wav")
        tts.save("Out.", "cached.wav")
        assert desk.said() == ["Out."]
        tts.save_book("book.epub", "book.wav", fresh=True)
        assert desk.said() == ["Out.", "In."]
        tts.save("In.", "other.wav")
        assert desk.said() == ["In."]


def test_a_damaged_recording_is_spoken_again_and_only_the_others_count_as_reused(desk, capsys):
    desk.say(PARAGRAPH)
    damaged = desk.recordings()[0]
    damaged.write_bytes(damaged.read_bytes()[:-2] + b"??")
    assert len(desk.say(f"{PARAGRAPH}\n\nThe end.")) == 2
    assert "Reused 6 of 8 segments" in capsys.readouterr().err


def test_a_short_text_is_spoken_each_time_and_nothing_is_kept(desk):
    assert desk.say("Hi.") == desk.say("Hi.") == ["Hi."]
    assert not desk.books.parent.exists()


def test_a_failure_keeps_the_old_file_and_the_work_and_what_was_not_said_is_tried_again(desk, capsys):
    Path("speech.wav").write_text("The old file.")
    desk.say(f"{PARAGRAPH}\n\nIt is broken.", status=1)
    assert Path("speech.wav").read_text() == "The old file."
    for _ in range(2):
        assert set(desk.say(f"{PARAGRAPH}\n\nIt is mute.")) == {"It is mute."}
        assert "'It is mute.'" in capsys.readouterr().err


def test_a_book_is_made_also_where_its_work_cannot_be_kept(desk, caplog, monkeypatch):
    clock = SimpleNamespace(monotonic=count().__next__, sleep=lambda _: None)  # Each look at it is a second later.
    monkeypatch.setattr(kept_work, "time", clock)
    desk.say("--file", "book.epub")
    with locked(next(desk.books.iterdir())):
        assert desk.say("--file", "book.epub", "--fresh") == ["Out.", "In."]
    assert desk.say("--file", "book.epub") == []
    assert desk.say("--file", "book.epub", "--data-dir", "book.epub") == ["Out.", "In."]
    assert "another run is using it" in caplog.text
    assert "it cannot be written" in caplog.text


@pytest.mark.parametrize(
    ("output", "words"), [("-", "Name a file"), ("book.epub.mp3", "a file has its name"), ("no/b.mp3", "Cannot write")]
)
def test_a_folder_that_cannot_be_made_is_refused_before_loading(desk, capsys, output, words):
    assert main(["say", "Hi.", "--per-chapter", "-o", output]) == 1
    assert (words in capsys.readouterr().err, hasattr(desk, "engine")) == (True, False)


@pytest.mark.slow
def test_after_ctrl_c_and_a_kill_the_same_command_goes_on(desk):
    text = book(40)
    for ending, status in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)):
        wanted = len(desk.recordings()) + 3
        say = command("say", text, tone={"cost": 0.2, "streams": 1})
        ended_with = interrupt(say, ending, lambda wanted=wanted: len(desk.recordings()) >= wanted)
        assert (ended_with, Path("speech.wav").exists()) == (status, False)
    kept = len(desk.recordings())
    rest = desk.say(text)
    everything = desk.say(text, "-o", "unbroken.wav")
    assert (rest, pcm_of("speech.wav")) == (everything[kept:], pcm_of("unbroken.wav"))


def test_python_makes_the_same_book_from_the_same_work(desk):
    desk.say("--file", "book.epub", "-o", "book.wav")
    with Synthesizer() as tts:
        result = tts.save_book("book.epub", Path("book.flac"))
        assert (desk.said(), pcm_of("book.flac")) == ([], pcm_of("book.wav"))
        assert (result.reason, result.duration) == ("complete", len(pcm_of("book.wav")) / 48_000)
        assert [word.text for word in result.words] == ["Out", "In"]
        tts.save_book("book.epub", "book.wav", keep="notes", chapters="2", per_chapter=True)
        assert (desk.said(), [file.name for file in Path("book").iterdir()]) == (["Far in."], ["02 Flow.wav"])

        Path("story.txt").write_text("A runaway.")
        with pytest.warns(TruncationWarning) as warned:
            assert tts.save_book("story.txt", "story.wav").reason == "truncated"
        assert warned[0].filename == __file__
        for file, choices in (
            ("missing.epub", {}),
            (3, {}),
            ("book.epub", {"chapters": 2}),
            ("book.epub", {"keep": 1}),
        ):
            with pytest.raises(TTSError) as refused:
                tts.save_book(file, "book.wav", **choices)
            assert refused.value.code == "invalid_request"


async def test_a_cancelled_book_goes_on_in_the_next_call(desk):
    desk.make_engine = lambda: HaltingEngine("In")
    async with AsyncSynthesizer() as tts:
        making = asyncio.create_task(tts.save_book("book.epub", "book.wav"))
        await until(lambda: desk.recordings())
        making.cancel()
        await asyncio.wait([making])
        desk.engine.word = None
        await tts.save_book("book.epub", "book.wav")
    assert desk.said() == ["Out.", "In."]


@pytest.mark.parametrize("title", ["", "# Ebb\n\n"], ids=["at once", "as a book"])
def test_a_file_is_a_manuscript_and_what_it_loses_is_named(desk, capsys, title):
    Path("story.md").write_bytes(f"{title}*Smiles.* “Grüße aus München.” <!-- Cut this? -->".encode("cp1252"))
    assert words_in(desk.say("--file", "story.md")[-1]) == ["Smiles", "Grüße", "aus", "München"]
    errors = capsys.readouterr().err
    assert "Read as Windows-1252." in errors
    assert f"Not spoken, comments:\n  line {3 if title else 1}: Cut this?\n" in errors


def test_python_gives_the_report_too(desk):
    Path("story.md").write_bytes("*Smiles.* Déjà vu. <!-- Cut this? -->".encode("mac-roman"))
    with Synthesizer() as tts:
        result = tts.save_book("story.md", "story.wav", encoding="macintosh")
    assert (desk.said(), result.encoding) == (["Smiles. Déjà vu."], "macintosh")
    assert [(each.kind, each.place, each.text) for each in result.omissions] == [("comments", "line 1", "Cut this?")]


async def test_python_reports_without_speaking_and_warns_of_a_cast_that_matches_nothing(desk, caplog):
    async with AsyncSynthesizer() as tts:
        report = await tts.check_book("book.epub", title="Mine", cast={"EVE": "leo"})
        assert (desk.said(), report.document.title, desk.books.exists()) == ([], "Mine", False)
        await tts.save_book("book.epub", "book.wav", cast={"EVE": "leo"})
    assert [chapter.title for chapter in report.chapters] == ["Ebb", "Flow"]
    assert [problem.code for problem in report.problems] == ["unmatched_cast"]
    assert "No line is spoken by EVE" in caplog.text


def test_say_warns_of_a_cast_that_matches_nothing(desk, capsys):
    desk.say("Hi.", "--cast", '{"ADAM": "leo"}')
    assert "warning: No line is spoken by ADAM" in capsys.readouterr().err
