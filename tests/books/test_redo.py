"""Redos on a script, with nothing spoken: takes, undo, voices, headings and names."""

import random
from itertools import count

import pytest

from testbed.books import epub_files, zipped
from testbed.tone import ToneEngine
from tests.support.service import running_service
from tts_server.books.book import Book, all_chapters, by_chapter
from tts_server.books.recordings import RecordingKeys, Recordings
from tts_server.books.redo import Edition, Redo, revise
from tts_server.books.saved_text import saved_text
from tts_server.books.script import ScriptLine, write_script
from tts_server.books.search import segments_holding
from tts_server.books.splitting import split
from tts_server.books.takes import line_at, listed_takes
from tts_server.documents import read_document
from tts_server.engines.voices import Voice, Voices
from tts_server.errors import InvalidInput, StorageError
from tts_server.speech.options import Options
from tts_server.utils.work import WorkContext

VOICES = {"voice": "tara", "dialogue_voice": "leo", "cast": {"ANN": "mia", "BOB": "dan"}}
LONG = "This sentence is long enough to fill most of one segment by itself, number {}."
THREE = " ".join(map(LONG.format, ["one", "two", "three"]))


class Proof:
    """A book that is split and redone as a job's is."""

    def __init__(self, service, folder, text, **options):
        self.service, self.folder, self.numbers = service, folder, count(1)
        data = text.encode() if isinstance(text, str) else text
        self.edition = Edition(read_document(data, "book.md"), Options(**VOICES | options))
        self.book = Book(folder / "script.jsonl", Recordings(folder / "recordings"), WorkContext())
        document, options = self.edition.document, self.edition.options
        write_script(
            self.book.script, split(document, self.splitter(options), RecordingKeys(service, options), self.book.work)
        )

    def splitter(self, options):
        return self.service.splitter(options, self.service.rules_for(options, manuscript=True))

    def redo(self, *segments, **fields):
        files = {"script": self.book.script, "history": self.folder / "history"}
        redo, retake = Redo(frozenset(segments), **fields), next(self.numbers)
        self.edition = revise(
            self.book, self.edition, redo, **files, service=self.service, splitter_for=self.splitter, retake=retake
        )
        text = self.edition.document.text
        assert all(text[each.start : each.end] == each.text for each in self.segments())
        return self

    def segments(self):
        return [line.segment for line in self.book.lines()]

    def heard(self):
        return [(segment.style.voice or "tara", segment.spoken) for segment in self.segments()]

    def takes(self, index):
        listed = listed_takes(line_at(self.book, index), self.book.recordings, self.edition.options)
        return [(take.text, take.voice, take.speed, take.current) for take in listed]

    def state(self):
        """All that decides the finished book."""
        entries = [(each.key, each.segment) if isinstance(each, ScriptLine) else each for each in self.book.entries()]
        return entries, self.edition.document, self.edition.options.pronunciations


@pytest.fixture
async def proof(tmp_path):
    engine = ToneEngine()
    engine.segment_seconds = 7
    engine.voices = Voices([*engine.voices, Voice("uwe", language="de"), Voice("ivan", language="ru")])
    async with running_service(engine, calibrate=False) as service:
        yield lambda text, **options: Proof(service, tmp_path, text, **options)


async def test_every_take_is_listed_and_comes_back_with_its_wording_voice_and_speed(proof):
    book = proof("One.\n\nTwo.\n\nThree.")
    states = [book.state()]
    for fields in ({}, {"text": "Two, longer.", "voice": "zoe"}, {"speed": 1.5}):
        states.append(book.redo(1, **fields).state())
    takes = [("Two.", "tara", 1), ("Two.", "tara", 1), ("Two, longer.", "zoe", 1), ("Two, longer.", "zoe", 1.5)]
    assert len({state[0][2][0] for state in states}) == 4
    for number in (0, 3, 1, 2):
        assert book.redo(1, take=number).state() == states[number]
        assert book.takes(1) == [(*take, index == number) for index, take in enumerate(takes)]
    assert book.takes(0) == [("One.", "tara", 1, True)]


async def test_an_undo_keeps_the_take_that_it_takes_back(proof):
    book = proof("One.").redo(0, text="Uno.").redo(0, text="Eins.").redo(undo=True).redo(undo=True)
    assert [(text, current) for text, _, _, current in book.takes(0)] == [
        ("One.", True),
        ("Uno.", False),
        ("Eins.", False),
    ]
    with pytest.raises(InvalidInput, match="no redo to undo"):
        book.redo(undo=True)


@pytest.mark.parametrize("part", [1, 2, 3])
async def test_the_take_of_a_segment_that_became_three_replaces_all_three(proof, part):
    book = proof("Yes.\n\nYes.\n\nYes.")
    before = book.state()
    assert len(book.redo(1, text=THREE).redo(2, text="Between.").segments()) == 5
    assert book.redo(part, take=0).state() == before
    assert len(book.redo(undo=True).segments()) == 5


@pytest.mark.slow
async def test_any_run_of_redos_is_undone_step_by_step(proof):
    book = proof('# Up\n\nJob said "Go." So.\n\nANN: A job.\nBOB: No.\n\n# On\n\nJob again.\n\n# End\n\nAll.')
    texts = [
        "",
        "New.",
        THREE,
        'An "open quote',
        '<voice name="zoe">Open',
        "no stop",
        "A.\n\n[pause 2s] Job.",
        "<!-- a",
    ]
    chance, states = random.Random(5), []
    for step in range(25):
        states.append(book.state())
        index = chance.randrange(len(book.segments()))
        if step % 5 == 4:
            book.redo(index, take=chance.randrange(len(book.takes(index))))
        else:
            fields = [{"text": chance.choice(texts)}] * 3 + [{"voice": "uwe"}, {"pronunciations": {"Job": f"J{step}"}}]
            book.redo(index, **chance.choice(fields))
    while states:
        assert book.redo(undo=True).state() == states.pop()


async def test_an_undo_record_holds_only_the_change_and_a_damaged_one_is_refused(proof, tmp_path):
    book = proof("\n\n".join(f"Line {number}." for number in range(40)))
    for _ in range(10):
        book.redo(7)
    assert max(record.stat().st_size for record in tmp_path.glob("history/*")) < 600
    (tmp_path / "history" / book.edition.last_redo).write_text("{}")
    with pytest.raises(StorageError, match="damaged or gone"):
        book.redo(undo=True)


QUOTE = f'He spoke. "{THREE}" Then he left.'
ELEMENT = f'Before. <voice name="zoe">{THREE}</voice> After.'


@pytest.mark.parametrize(
    ("text", "indexes", "new", "expected"),
    [
        (QUOTE, [0], 'He said "oh.', [("tara", "He said,"), ("leo", '"oh.')]),
        (QUOTE, [1], "No quote.", [("leo", "No quote.")]),
        (QUOTE, [2], 'Closed early."', [("leo", 'Closed early."')]),
        (QUOTE, [3], "Left open.", [("leo", "Left open.")]),
        (QUOTE, [3], 'Done," he said.', [("leo", 'Done,"'), ("tara", "he said.")]),
        (QUOTE, [1], "", []),
        ('"Go."\n\nSo.', [0], '"Go," he said.', [("leo", '"Go,"'), ("tara", "he said.")]),
        ('"Go," he said. So.', [0], "Go on", [("leo", "Go on,")]),
        (ELEMENT, [2], "Shut.</voice>", [("zoe", "Shut.")]),
        (ELEMENT, [2], 'I say "Hi!"', [("zoe", 'I say "Hi!"')]),
        (ELEMENT, [2], '<voice name="dan">Open.', [("dan", "Open.")]),
        (ELEMENT, [0], '<prosody rate="50%">Slow.', [("tara", "Slow.")]),
        (ELEMENT, [0], "Gone <!-- or not.", [("tara", "Gone or not.")]),
        ("ANN: One.\nBOB: Two.\nMore.\nANN: Three.", [1], "", []),
        ("ANN: One.\nBOB: Two.\nANN: Three.", [1], "Zwei.", [("dan", "Zwei.")]),
        ("ANN: One.\nBOB: Two.\nANN: Three.", [1], "Zwei.\nANN: Ja.", [("dan", "Zwei."), ("mia", "Ja.")]),
        (f"ANN: One.\nBOB: {THREE}", [0, 1], "Both.", [("mia", "Both.")]),
        ("So.\n\nOne.\n\nTwo.", [1], "BOB: Mine.", [("dan", "Mine.")]),
    ],
)
async def test_new_text_keeps_its_voice_unless_it_says_otherwise_and_leaves_the_others(
    proof, text, indexes, new, expected
):
    book = proof(text)
    heard, keys = book.heard(), [line.key for line in book.book.lines()]
    first, after = indexes[0], indexes[-1] + 1
    assert book.redo(*indexes, text=new).heard() == heard[:first] + expected + heard[after:]
    now = [line.key for line in book.book.lines()]
    assert now[:first] + now[first + len(expected) :] == keys[:first] + keys[after:]


async def test_a_respelling_keeps_the_voices_that_the_text_has_lost(proof):
    book = proof(QUOTE).redo(1, text="No quote.").redo(pronunciations={"number": "no"})
    assert [voice for voice, _ in book.heard()] == ["tara", "leo", "leo", "leo", "tara"]
    assert book.heard()[2][1].endswith("no two.")


async def test_a_voice_and_a_speed_outlast_later_redos_and_respellings(proof):
    book = proof('So.\n\n"Job has $2."\n\nJob left.').redo(1, voice="zoe", speed=0.8)
    for fields in ({}, {"text": '"Job has $3."'}, {"text": "Job has $4."}, {"pronunciations": {"Job": "Jobe"}}):
        style = book.redo(1, **fields).segments()[1].style
        assert (style.voice, style.speed) == ("zoe", 0.8)
    assert book.heard() == [("tara", "So."), ("zoe", "Jobe has four dollars."), ("tara", "Jobe left.")]


async def test_a_voice_of_another_language_gets_its_own_wording_or_is_refused(proof):
    book = proof("Job hat 2 Hunde. <laugh>\n\nThis is plain English, in the Latin script.").redo(0, voice="uwe")
    assert book.redo(pronunciations={"Job": "Hiob"}).heard()[0] in [
        ("uwe", f"Hiob hat {n} Hunde.") for n in ("2", "zwei")
    ]
    assert book.redo(0, voice="tara").heard()[0] == ("tara", "Hiob hat two Hunde. <laugh>")
    with pytest.raises(InvalidInput, match="nobody"):
        book.redo(0, voice="nobody")


@pytest.mark.parametrize(
    ("text", "index", "new", "title"),
    [
        ("# Teh End\n\nA.\n\n# Two\n\nB.", 0, "The *End* of Mr. Li", "The End of Mr. Li"),
        ("# Teh End\n\nA.\n\n# Two\n\nB.", 0, "The End\n\nA first line.", "The End"),
        ("# Teh End\n\nTeh End.\n\n# Two\n\nB.", 1, "No heading.", "Teh End"),
        ("# Teh End\n\nA.\n\n# Two\n\nB.", 0, "", "Teh End"),
        ("Chapter 1: Teh End\n\nA.\n\nChapter 2\n\nB.", 0, "Chapter 1: The End", "Chapter 1: The End"),
    ],
)
async def test_a_corrected_heading_renames_its_chapter(proof, text, index, new, title):
    book = proof(text)
    first, second = (chapter.title for chapter in book.edition.document.chapters)
    assert [chapter.title for chapter in book.redo(index, text=new).edition.document.chapters] == [title, second]
    book.redo(index, take=0) if new and "\n" not in new else book.redo(undo=True)
    assert book.edition.document.chapters[0].title == first


async def test_a_corrected_name_keeps_to_its_letter_case_and_to_capitals(proof):
    book = proof("THE BOOK OF JOB\n\nJob's job.\n\nA job, Jobs.").redo(pronunciations={"Job": "Jobe"})
    assert [said.lower() for _, said in book.heard()] == ["the book of jobe.", "jobe's job.", "a job, jobs."]
    assert len(book.takes(2)) == 1
    book.redo(pronunciations={"job": "task"}).redo(pronunciations={"Job": "Yob"})
    assert [said.lower() for _, said in book.heard()] == ["the book of yob.", "yob's task.", "a task, jobs."]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"undo": True, "segments": {0}}, "by itself"),
        ({"take": 0, "segments": {0, 1}}, "one segment"),
        ({"take": 0, "segments": {0}, "voice": "leo"}, "no other change"),
        ({"speed": 2.0, "pronunciations": {"a": "b"}}, "chosen segments"),
        ({"speed": 0.0, "segments": {0}}, "0.25"),
    ],
)
def test_fields_that_do_not_go_together_are_refused(fields, words):
    with pytest.raises(InvalidInput, match=words):
        Redo(**fields)


@pytest.mark.parametrize(
    ("words", "text", "holds"),
    [
        ("the end", "At THE\n**End**, he left.", True),
        ("don't go", "“Don’t go!”", True),
        ("job", "Job's", True),
        ("job", "Jobs, a nutjob", False),
        ("end the", "the end", False),
        ("cafe naive", "Café naï\xadve", True),
        ("$4.50", "It cost $4.50.", True),
        ("a b", 'a <voice name="x">b</voice>', True),
        ("voice", 'a <voice name="x">b</voice>', False),
        ("see this now", "See [this](http://a.example/b) now", True),
        ("Q&A", "Q&amp;A", True),
        ("洪水", "第一章大洪水来了", True),
        ("क", "की", False),
        ("STRASSE", "Straße", True),
    ],
)
def test_words_are_found_as_a_listener_would_type_them(words, text, holds):
    assert segments_holding(words, ["Other.", text]) == [1] * holds


def test_a_phrase_finds_every_segment_that_it_touches():
    texts = ["It was late.", "“So,”", "he said. It was", "late"]
    assert [segments_holding(words, texts) for words in ("late so he", "was late", "so")] == [[0, 1, 2], [0, 2, 3], [1]]


SHORT = " ".join(f"Sentence {word} is of a middling kind." for word in ("one", "two", "three", "four", "five", "six"))
EPUB = zipped(
    epub_files(
        {
            "a.xhtml": "<p>Contents</p><p>No *heading* [1] here.</p>",
            "b.xhtml": f"<h2>II</h2><p>{SHORT}</p><h2>Sub</h2>",
        },
        {"a.xhtml": "Ebb --&gt; &amp; Flow", "b.xhtml": "2. Slack"},
        metadata='<dc:title>Low "Water"</dc:title>',
    )
)


@pytest.mark.parametrize(
    ("text", "redos"),
    [
        (EPUB, [(2, {"text": "Two"}), (3, {"text": "Short."})]),
        (
            f"A title page.\n\n# Up\n\n{SHORT}\n\n# On\n\n<!-- chapter: no -->So.",
            [(2, {"text": ""}), (1, {"voice": "zoe"})],
        ),
        (SHORT, [(0, {"text": "no stop"}), (1, {"speed": 0.7})]),
        ("word " * 60 + "end\n\nno stop", [(0, {"text": "Some words"}), (3, {"voice": "zoe", "speed": 2})]),
        (SHORT, [(1, {"text": '<prosody rate="50%"><voice name="zoe">Left open.'})]),
        (QUOTE, [(1, {"text": "No quote."}), (2, {"pronunciations": {"number": "no"}})]),
        ("ANN: One.\nBOB: Two.\nMore.\n\nSo.\nANN: Three.", [(1, {"text": ""}), (0, {"voice": "tara"})]),
    ],
    ids=["epub", "opening", "run-on", "cut sentence", "open tags", "open quote", "label"],
)
@pytest.mark.slow
async def test_a_saved_text_reads_back_as_the_same_book(proof, text, redos):
    def facts(book):
        options, document = book.edition.options, book.edition.document
        chapters = all_chapters(document)
        lines = [
            (index, each) for index, each in by_chapter(book.book.entries(), chapters) if isinstance(each, ScriptLine)
        ]
        sounds = [(each.segment.style.voice or "tara", each.segment.style.speed or options.speed) for _, each in lines]
        texts = [(index, each.segment.text, each.segment.spoken.rstrip(".,")) for index, each in lines]
        return document.title, [chapter.title for chapter in chapters], texts, sounds

    book = proof(text, speed=1.1)
    for index, fields in redos:
        book.redo(index, **fields)
    expected, options = facts(book), book.edition.options
    saved = saved_text(book.book, book.edition.document, book.service, options)
    without_its_voices = options.model_copy(update={"voice": "gone"})
    for each in (saved, saved_text(book.book, book.edition.document, book.service, without_its_voices)):
        assert facts(proof(each.replace("gone", "tara"), speed=1.1, pronunciations=options.pronunciations)) == expected


async def test_a_text_without_redos_is_saved_without_marks(proof):
    book = proof(text := f"{SHORT}\n\n{QUOTE}\n\n{ELEMENT}")
    assert saved_text(book.book, book.edition.document, book.service, book.edition.options).endswith(f"---\n{text}")
