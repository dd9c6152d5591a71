"""The writing of a read-along book: its audio in this process, and all that reads a caller's markup in a child."""

import asyncio
import itertools
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.books.book import Book, in_a_row
from tts_server.books.read_along.assembly import ReadAlongBook, audio_path, prepare_for_assembly
from tts_server.books.read_along.narration import Narration
from tts_server.books.splitting import items_by_chapter
from tts_server.documents import Document
from tts_server.documents.child import LimitReached, Value, call_in_child, limits_for
from tts_server.documents.forkserver import ResourceLimits
from tts_server.errors import TooLarge
from tts_server.export import BookWriter
from tts_server.export.pieces import AudioPiece, PieceSpan
from tts_server.text import Segment, Segmenter, TextRules
from tts_server.timing import to_ms
from tts_server.utils.files import atomic_path
from tts_server.utils.scratch import own_folder
from tts_server.utils.work import WorkContext

# Reading systems load an audio file whole, so a longer chapter gets several.
TRACK_SECONDS = 1800
_AUDIO_SHARE = 0.9
# One piece in so many may open a track. Its samples decide, so that a redo does not move the later cuts.
_PIECES_PER_CUT = 64
_LONGER_THAN_ANY_SENTENCE = 3_600.0
_COPIED_AT_ONCE = 2**18
_SECONDS_BETWEEN_CHECKS = 0.02
# A file's limit is for reading it once. Here it is read, and then compared and written.
_READINGS = 3


def write_read_along(
    book: Book,
    document: Document,
    path: Path,
    writer: BookWriter,
    pieces: list[AudioPiece],
    *,
    language: str,
    has_markup: bool = True,
    limits: Callable[[int], ResourceLimits] = limits_for,
    track_seconds: float = TRACK_SECONDS,
) -> list[list[PieceSpan]]:
    """Write the EPUB whole or not at all, and return the spans in each of its audio files. Blocks."""
    allowed = limits(len(document.source or b"") + len(document.text))
    allowed = ResourceLimits(_READINGS * allowed.cpu_seconds, allowed.memory + len(document.source or b""))
    with atomic_path(path) as partial_path, tempfile.TemporaryDirectory(dir=own_folder()) as scratch:
        # As a file, the source is not copied in this process's memory on its way to the child.
        source = Path(scratch, "source.epub") if document.source else None
        if source and document.source:
            source.write_bytes(document.source)
        epub = ReadAlongBook(replace(document, source=None, omissions=()), source, language, has_markup)
        folder = _in_child(epub.folder, allowed, book.work)
        with zipfile.ZipFile(partial_path, "w") as archive:
            archive.writestr(zipfile.ZipInfo("mimetype"), "application/epub+zip")
            tracks = _write_audio(archive, folder, writer, _as_tracks(pieces, track_seconds), Path(scratch))
        spans, edges = in_a_row(tracks, writer.loudness)
        narration = Narration(document.text, [*map(to_ms, edges)])
        narration.add_words(book.timed_segments(spans))
        narration.add_sentences(_sentences(document, epub.rules, book.work.part(_AUDIO_SHARE, 1)))
        _in_child(partial(epub.write, partial_path, narration), allowed, book.work)
    return tracks


def _as_tracks(pieces: Sequence[AudioPiece], track_seconds: float) -> Iterator[AudioPiece]:
    """The pieces, with a chapter mark wherever an audio file is to begin."""
    title, length = "", 0.0
    for piece in pieces:
        if piece.chapter is None and not piece.is_silent and length >= track_seconds:
            is_cut = zlib.crc32(piece.digest.encode()) % _PIECES_PER_CUT == 0 or length >= 2 * track_seconds
            piece = replace(piece, chapter=title) if is_cut else piece
        if piece.chapter is not None:
            title, length = piece.chapter, 0.0
        length += piece.samples / SAMPLE_RATE
        yield piece


def _write_audio(
    archive: zipfile.ZipFile, folder: str, writer: BookWriter, pieces: Iterator[AudioPiece], scratch: Path
) -> list[list[PieceSpan]]:
    """Each track moves into the archive as soon as it is encoded, so that the audio is never on the disk twice."""
    numbers = itertools.count()

    @contextmanager
    def moving_into_archive(track: Path) -> Iterator[None]:
        yield
        entry = zipfile.ZipInfo.from_file(track, audio_path(folder, next(numbers)))
        with track.open("rb") as audio, archive.open(entry, "w") as stored:
            stored.writelines(writer.work.steps(iter(partial(audio.read, _COPIED_AT_ONCE), b"")))
        track.unlink()

    plain = replace(writer, tags=replace(writer.tags, cover=None), work=writer.work.part(0, _AUDIO_SHARE))
    return [file.spans for file in plain.write_chapters(scratch, list(pieces), around_each=moving_into_archive)]


def _sentences(document: Document, rules: TextRules, work: WorkContext) -> Iterator[range]:
    """A segment may hold several sentences, or a part of one, so the text is split again."""
    segmenter = Segmenter(rules, max_seconds=_LONGER_THAN_ANY_SENTENCE, streamed=True)
    for items in items_by_chapter(document, segmenter, work):
        yield from (range(item.start, item.end) for item in items if isinstance(item, Segment))


def _in_child(call: Callable[[], Value], limits: ResourceLimits, work: WorkContext) -> Value:
    async def until_cancelled() -> Value:
        child = asyncio.create_task(call_in_child(call, limits, prepare_for_assembly))
        for _ in work.steps(iter(child.done, True)):
            await asyncio.wait([child], timeout=_SECONDS_BETWEEN_CHECKS)
        return child.result()

    try:
        return asyncio.run(until_cancelled())
    except LimitReached as limit:
        cause = f"The pages of this book take more than the limit of {limit} to make into a read-along EPUB."
        raise TooLarge(f"{cause} Its speech is kept: choose a format such as m4b.") from None
