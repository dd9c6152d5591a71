"""Redos, takes and own tags in `say` and Python."""

from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import av
import pytest

from testbed.tone import ToneEngine, tone_pcm
from tests.books.test_kept_work import folder_of
from tests.books.test_say import PARAGRAPH, SENTENCES
from tests.support.hearing import pcm_of
from tts_server import Synthesizer, TTSError
from tts_server.books import kept_work
from tts_server.cli import main
from tts_server.utils.scratch import locked

pytestmark = pytest.mark.slow

PNG = b"\x89PNG\r\n\x1a\n a picture"
STORY = "# One\n\nYes.\n\nAnn came home very late.\n\nSo.\n\n# Two\n\nYes.\n\nThe end.\n"


class NumberingEngine(ToneEngine):
    """No two takes sound alike, in any run."""

    def __init__(self, numbers, **keywords):
        super().__init__(**keywords)
        self.numbers = numbers

    async def speak(self, request, feedback):
        volume = 1 - next(self.numbers) % 90 / 100
        async for frame in super().speak(request, feedback):
            yield frame * volume


@pytest.fixture
def say(desk):
    desk.make_engine = partial(NumberingEngine, count())
    Path("story.md").write_text(STORY)

    def say(*arguments):
        """The voice and the words of all that the engine was given."""
        assert main(["say", "--file", "story.md", *arguments]) == 0
        voices = {request.text: request.voice.name for request in desk.engine.requests}
        return [(voices[text], text) for text in desk.said()]

    say()
    return say


def edit(old, new):
    Path("story.md").write_text(Path("story.md").read_text().replace(old, new))


def heard():
    return pcm_of("speech.wav")


def test_each_redo_is_a_new_take_that_lasts_and_can_be_put_back_or_undone(say):
    books = [heard()]
    for _ in range(2):
        assert say("--redo", "CAME home") == [("tara", "Ann came home very late.")]
        books.append(heard())
    assert len(set(books)) == 3
    assert (say("-o", "speech.flac"), pcm_of("speech.flac")) == ([], books[2])
    assert (say("--redo", "home", "--redo-take", "0"), heard(), say(), heard()) == ([], books[0], [], books[0])
    for book in reversed(books):
        assert (say("--undo"), heard()) == ([], book)
    assert (say("--redo", "home", "--redo-take", "2"), heard()) == ([], books[2])


def test_the_takes_are_listed_with_files_to_hear_and_no_engine(say, desk, capsys):
    first = heard()
    say("--redo", "home", "--redo-voice", "leo", "--redo-speed", "1.5")
    del desk.engine
    capsys.readouterr()
    assert main(["say", "--list-takes", "late"]) == 0
    heading, old, old_file, new, new_file = (line.strip() for line in capsys.readouterr().out.splitlines())
    assert (heading, hasattr(desk, "engine")) == ("Segment 2", False)
    assert old == "Take 0 (tara, speed 1): 'Ann came home very late.'"
    assert new == "Take 1 (leo, speed 1.5, in the book): 'Ann came home very late.'"
    assert pcm_of(old_file) in first and pcm_of(new_file) in heard()
    assert len(pcm_of(old_file)) / len(pcm_of(new_file)) == pytest.approx(1.5, abs=0.1)


def test_a_voice_stays_through_edits_respellings_and_other_runs(say):
    say("--redo", "home", "--redo-voice", "leo")
    edit("Yes.\n\nAnn", "A new line.\n\nAnn")
    assert say() == [("tara", "A new line.")]
    assert say("--pronunciations", '{"Ann": "On"}') == [("leo", "On came home very late.")]
    assert len(say("--voice", "mia")) == 6
    edit("very late", "early")
    assert say() == say("--redo", "early") == [("leo", "Ann came home early.")]
    assert say("--chapters", "2") == say("--title", "Other") == say() == []
    assert ("leo", "Ann came home early.") in say("--fresh")
    edit("Ann came home early.\n\n", "")
    assert say() == []


def test_a_segment_that_an_edit_makes_two_keeps_its_voice_in_both_until_that_is_undone(say):
    Path("story.md").write_text(f"# One\n\n{PARAGRAPH}")
    say()
    say("--redo", "Sentence D", "--redo-voice", "leo")
    edit(SENTENCES[2], longer := f"{SENTENCES[2][:-1]}, and it now goes on for a while.")
    assert say() == [("leo", longer), ("leo", SENTENCES[3])]
    assert say("--redo", "Sentence E", "--redo-voice", "mia") == [("mia", SENTENCES[3])]
    assert say("--undo") == []
    assert say("--undo") == [("tara", longer), ("tara", SENTENCES[3])]


def test_a_redo_in_one_chapter_leaves_the_same_words_in_another(say):
    say("--chapters", "1")
    first_chapter = heard()
    assert say("--chapters", "2", "--redo", "yes", "--redo-voice", "leo") == [("leo", "Yes.")]
    assert (say("--chapters", "1"), heard()) == ([], first_chapter)
    assert (say(), heard().startswith(first_chapter)) == ([], True)


def test_fresh_deletes_no_speech_and_can_be_undone(say, desk):
    before, recordings = heard(), {path: path.read_bytes() for path in desk.recordings()}
    assert len(say("--fresh")) == len(recordings)
    assert (heard() != before, say()) == (True, [])
    assert all(path.read_bytes() == data for path, data in recordings.items())
    assert (say("--undo"), heard()) == ([], before)


def test_a_stopped_redo_goes_on_with_the_same_command(say, desk):
    before = heard()
    edit("The end.", "It is broken.")
    spoken = desk.say("--file", "story.md", "--fresh", status=1)
    edit("It is broken.", "The end.")
    assert ("One." in spoken, say("--fresh")) == (True, [])
    say("--undo")
    assert heard() == before


def test_a_name_leaves_the_everyday_word_alone_unless_an_earlier_format_has_spoken_that(desk):
    Path("story.md").write_text("# JOB\n\nJob left.\n\nA job.\n\nRun nginx.")
    arguments = "--file", "story.md", "--pronunciations", '{"Job": "Jobe", "Nginx": "engine X"}'
    assert desk.say(*arguments) == ["Jobe.", "Jobe left.", "A job.", "Run engine X."]

    desk.say("--file", "story.md", "--pronunciations", '{"job": "Jobe", "nginx": "engine X"}', "-o", "old.wav")
    (folder_of(desk, "old.wav") / "takes.json").unlink()
    assert desk.say(*arguments, "-o", "old.wav") == desk.say(*arguments, "-o", "old.wav") == []


def test_an_engine_that_never_varies_by_itself_gets_a_new_seed_for_each_redo(desk, monkeypatch):
    monkeypatch.setattr(ToneEngine, "varies_unseeded", False)
    seeds = set()
    for redo in ([], ["--redo", "in"], ["--redo", "in"]):
        assert main(["say", "--file", "book.epub", *redo]) == 0
        seeds.add(desk.engine.requests[-1].sampling.seed)
    assert len(seeds) == 3


def test_a_short_text_is_kept_once_it_has_a_redo(desk):
    assert desk.say("Hi.", "--redo", "hi", "--redo-voice", "leo") == ["Hi."]
    assert desk.say("Odd \udcff byte.", "-o", "odd.wav", "--redo", "odd", "--redo-speed", "2")
    assert desk.say("Odd \udcff byte.", "-o", "odd.wav") == []
    assert (desk.say("Hi."), desk.say("Ho."), desk.say("Ho.")) == ([], ["Ho."], ["Ho."])


def test_what_cannot_be_done_is_refused_and_changes_nothing(say, desk, capsys):
    say("--redo", "home", "--redo", "the end")
    edit("very late", "late")
    say()
    before, files = heard(), {path: path.read_bytes() for path in desk.books.glob("*/*.json*")}
    Path("empty.png").touch()
    Path("cover.wav").write_bytes(PNG)
    for arguments, words in [
        (["--redo", "hom"], "No segment holds the words 'hom'"),
        (["--redo", "late home"], "No segment holds"),
        (["--redo", "?"], "no word to look for"),
        (["--redo", "home", "--redo-take", "9"], "has takes 0 to 2"),
        (["--redo", "home", "--redo-take", "0"], "of another wording"),
        (["--redo", "home", "--redo", "end", "--redo-take", "0"], "Give more words"),
        (["--redo", "home", "--redo-voice", "nobody"], "nobody"),
        (["--redo", "home", "--redo-speed", "9"], "speed"),
        (["--redo-voice", "leo"], "needs the words"),
        (["--undo", "--fresh"], "do not go together"),
        (["--undo", "-o", "other.wav"], "no redo to undo"),
        (["--list-takes", "home", "-o", "never.wav"], "No work is kept"),
        (["--redo", "home", "-o", "-"], "Name a file"),
        (["--cover", "empty.png"], "empty file"),
        (["--cover", "cover.wav", "-o", "cover.wav"], "overwrite the cover"),
        (["--save-text", "story.md"], "overwrite the text"),
    ]:
        assert main(["say", "--file", "story.md", *arguments]) == 1
        assert words in capsys.readouterr().err, arguments
    assert (heard(), {path: path.read_bytes() for path in files}) == (before, files)


def test_a_book_is_never_made_without_its_redos(say, desk, capsys, monkeypatch):
    say("--redo", "home")
    before, (takes,) = heard(), desk.books.glob("*/takes.json")
    monkeypatch.setattr(kept_work, "time", SimpleNamespace(monotonic=count().__next__, sleep=lambda _: None))
    with locked(takes.parent):
        assert main(["say", "--file", "story.md"]) == 1
    takes.write_text("{")
    assert main(["say", "--file", "story.md"]) == 1
    told = capsys.readouterr().err
    assert ("another run is using it" in told, "takes.json is damaged" in told, heard()) == (True, True, before)
    takes.unlink()
    assert say("--redo", "home") == [("tara", "Ann came home very late.")]


def test_own_tags_speak_nothing_and_make_a_short_text_a_tagged_file(desk):
    Path("cover.png").write_bytes(PNG)
    desk.say("--file", "book.epub", "-o", "book.m4b")
    tags = "--title", "Mine", "--author", "Me", "--narrator", "Tara", "--cover", "cover.png"
    assert desk.say("--file", "book.epub", "-o", "book.m4b", *tags) == []
    desk.say("Hi.", "-o", "hi.mp3", "--author", "Me")
    with av.open("book.m4b") as book, av.open("hi.mp3") as short:
        assert [book.metadata[name] for name in ("title", "artist", "composer")] == ["Mine", "Me", "Tara"]
        assert (len(book.streams.video), short.metadata["artist"]) == (1, "Me")


def test_a_saved_text_is_the_same_book_also_for_another_output(desk):
    desk.say(
        "--file", "book.epub", "--redo", "in", "--redo-voice", "leo", "--redo-speed", "2", "--save-text", "book.md"
    )
    before = heard()
    assert (desk.say("--file", "book.md"), heard()) == ([], before)
    assert (desk.say("--file", "book.md", "-o", "other.wav"), pcm_of("other.wav")) == (["Out.", "In."], before)


def test_python_shares_the_takes_of_say(desk):
    desk.say("--file", "book.epub", "--redo", "in", "--redo-voice", "leo")
    with Synthesizer() as tts:
        tts.save_book("book.epub", "speech.wav", redo=["in"], redo_speed=2, title="Mine", save_text="book.md")
        takes = tts.takes("speech.wav", "in")
        assert [(take.voice, take.speed, take.current) for take in takes] == [
            ("tara", 1, False),
            ("leo", 1, False),
            ("leo", 2, True),
        ]
        assert (takes[0].file, pcm_of(takes[1].file), desk.said()) == (None, tone_pcm("In."), ["In."])
        assert 'title: "Mine"' in Path("book.md").read_text()
        tts.save_book("book.epub", "speech.wav", undo=True)
        assert (heard().endswith(tone_pcm("In.")), desk.said()) == (True, [])
        for wrong in ({"redo": "nowhere"}, {"redo": 3}, {"redo": ""}, {"cover": 3}, {"title": 3}, {"save_text": 3}):
            with pytest.raises(TTSError) as refused:
                tts.save_book("book.epub", "speech.wav", **wrong)
            assert refused.value.code == "invalid_request"
