"""Read-along books through `say`, Python and jobs, and the limits on their work."""

from pathlib import Path

import pytest

from testbed.books import epub_of_chapters
from tests.books.read_along.support import Epub, WordEngine
from tests.jobs.support import job_client, said_by
from tests.support.service import speak
from tts_server import Synthesizer
from tts_server.audio.formats import Encoding
from tts_server.books.book import Book
from tts_server.books.read_along.comparing import common_runs
from tts_server.books.read_along.writer import write_read_along
from tts_server.books.recordings import Recordings
from tts_server.documents import document_of_text
from tts_server.documents.forkserver import ResourceLimits
from tts_server.errors import InvalidInput, TooLarge
from tts_server.export import BookWriter
from tts_server.speech.options import Options
from tts_server.speech.request import HTTP_STREAM
from tts_server.utils.work import WorkCancelled, WorkContext


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ("one two three", "one two three", ["one two three"]),
        ("abcdXXefgh", "abcdefgh", ["abcd", "efgh"]),
        ("1a2b3c", "abc", ["a", "b", "c"]),
        ("abcd" + "x" * 500 + "efgh", "abcdYefgh", ["abcd", "efgh"]),
        ("abc", "xyz", []),
    ],
)
def test_two_texts_share_all_but_their_differences(first, second, shared):
    runs = list(common_runs(first, second, anchor=4))
    assert [first[run.first :][: run.size] for run in runs] == shared
    assert [second[run.second :][: run.size] for run in runs] == shared


async def test_only_a_book_can_be_an_epub(tmp_path):
    async with job_client(tmp_path) as client:
        refused = await client.post("/v1/synthesize", json={"text": "Hello.", "format": "epub"})
        assert (refused.status_code, "save_book" in refused.text) == (400, True)
        with pytest.raises(InvalidInput, match="save_book"):
            speak(client.service, "Hello.", Options(), HTTP_STREAM, encoding=Encoding("epub"))
        assert said_by(client) == []


def test_say_refuses_an_epub_in_place_of_its_source_or_as_tracks(desk, capsys):
    source = Path("book.epub").read_bytes()
    desk.create_engine()
    desk.say("--file", "book.epub", "-o", "book.epub", status=1)
    desk.say("--file", "book.epub", "-o", "out.epub", "--per-chapter", status=1)
    overwrites, tracks = capsys.readouterr().err.split("A read-along EPUB")
    assert "would overwrite" in overwrites and "book.read-along.epub" in overwrites and "one file" in tracks
    assert Path("book.epub").read_bytes() == source


@pytest.mark.slow
def test_one_beside_its_source_has_the_proofed_speech_of_the_audiobook(desk):
    desk.make_engine = WordEngine
    desk.say("--file", "book.epub", "-o", "book.m4b")
    assert desk.say("--file", "book.epub", "-o", "book.m4b", "--redo", "out", "--redo-voice", "leo") == ["Out."]
    assert desk.say("--file", "book.epub", "-o", "book.read-along.epub") == []
    assert Epub(Path("book.read-along.epub")).highlights == ["Out.", "In."]


@pytest.mark.slow
def test_say_and_python_write_one(desk):
    desk.make_engine = WordEngine
    desk.say("Hello there. Bye.", "-o", "short.epub", "--narrator", "Tara")
    book = Epub(Path("short.epub"))
    assert (book.highlights, book.meta("media:narrator")) == (["Hello there.", "Bye."], ["Tara"])
    with Synthesizer() as synthesizer:
        synthesizer.save_book("book.epub", "long.epub")
        with pytest.raises(InvalidInput, match="save_book"):
            synthesizer.save("Hello.", "other.epub")
    assert Epub(Path("long.epub")).highlights == ["Out.", "In."]


@pytest.mark.slow
async def test_a_job_is_exported_with_its_look_and_follows_a_redo(tmp_path):
    source = epub_of_chapters(dict.fromkeys(["Ebb", "Flow"], '<p class="own">It <i>turns</i>.</p><p>Gulls wait.</p>'))
    async with job_client(tmp_path, WordEngine()) as client:
        sent = await client.post("/v1/jobs", files={"file": ("a.epub", source)}, data={"chapters": "2"})
        await client.job(path := sent.headers["location"])
        await client.export(path, format="epub", loudness=-18)
        await client.redo(path, segments=[2], text="Terns dive. Then rest.")
        reply = await client.get(f"{path}/audio")
    book = Epub(reply.content)
    assert reply.headers["content-type"] == "application/epub+zip"
    assert book.markup(0) == '<h1>Ebb</h1><p class="own">It <i>turns</i>.</p><p>Gulls wait.</p>'
    assert book.markup(1) == '<h1>{Flow}</h1><p class="own">{It <i>turns</i>.}</p><p>{Terns dive.} {Then rest.}</p>'
    book.check_durations()
    book.check_audio()


@pytest.mark.slow
async def test_a_rebuild_encodes_only_the_chapter_that_changed(read_along, tmp_path):
    document = document_of_text("# Ebb\n\nOut it goes.\n\n# Flow\n\nIn it comes.\n\n# Slack\n\nIt rests.")

    def parts():
        return {(path, path.stat().st_mtime_ns) for path in tmp_path.rglob("*.frames")}

    await read_along(document)
    before = parts()
    await read_along(document, {"comes": "runs"})
    assert (len(before), len(parts()), len(parts() - before)) == (3, 3, 1)


@pytest.fixture
async def rewrite(read_along, tmp_path):
    """Writes a book of six sentences again, from its kept recordings."""
    document = document_of_text(
        "\n\n".join(f"The {name} wait here." for name in ("gulls", "terns", "auks", "eels", "cod", "dabs"))
    )
    await read_along(document)
    (folder,) = (tmp_path / "data/books").glob("*/")

    def write(work=None, **limits):
        book = Book(folder / "script.jsonl", Recordings(folder / "recordings"), work or WorkContext())
        writer = BookWriter(Encoding("mp3"), work=book.work)
        write_read_along(book, document, tmp_path / "book.epub", writer, book.pieces(()), language="en", **limits)
        return Epub(tmp_path / "book.epub")

    return write


@pytest.mark.slow
def test_a_long_chapter_has_several_audio_files(rewrite):
    book = rewrite(track_seconds=0.5)
    assert len({clip.audio for clip in book.clips}) >= 3
    book.check_durations()
    book.check_audio()


@pytest.mark.slow
def test_a_limit_or_a_cancel_leaves_the_last_book_as_it_was(rewrite, tmp_path):
    before = (tmp_path / "book.epub").read_bytes()
    with pytest.raises(TooLarge, match="CPU time"):
        rewrite(limits=lambda _: ResourceLimits(cpu_seconds=1e-6, memory=2**28))
    work = WorkContext(report=lambda share: share > 0.5 and work.cancel())
    with pytest.raises(WorkCancelled):
        rewrite(work)
    assert (tmp_path / "book.epub").read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["book.epub", "data"]
