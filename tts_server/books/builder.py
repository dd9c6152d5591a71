"""The pipeline that makes every book, for jobs, `say` and Python alike: split, speak, write."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from tts_server.books.book import Book, Stage, all_chapters, in_a_row, tags_of
from tts_server.books.narrator import Narrator, RoundRobin
from tts_server.books.recordings import Recording, RecordingKeys, RecordingLost
from tts_server.books.saving import file_encoding
from tts_server.books.script import ScriptLine, write_script
from tts_server.books.splitting import split
from tts_server.documents import Document
from tts_server.errors import EngineError
from tts_server.export import BookWriter
from tts_server.export.pieces import AudioPiece, PieceSpan
from tts_server.speech.items import ItemSplitter
from tts_server.speech.options import Options
from tts_server.speech.request import UtteranceRequest
from tts_server.speech.service import Service
from tts_server.utils.work import WorkContext, WorkerThread

Built = TypeVar("Built")

# Seconds of rest for each second of a book's work on the CPU. Even without listeners, a server has requests to answer.
REST_BESIDE_LISTENERS = 5.0
REST_ON_A_SERVER = 0.2


class BookBuilder(ABC, Generic[Built]):
    """The maker of one book. A subclass says when the text is split anew, and which files are written."""

    def __init__(
        self,
        service: Service,
        book: Book,
        request: UtteranceRequest,
        thread: WorkerThread,
        round_robin: RoundRobin | None = None,
    ) -> None:
        """Books that share a `round_robin` take turns at the engine."""
        self._service = service
        self._book = book
        self._options = request.options
        self._thread = thread
        self._narrator = Narrator(book, service, request, thread, round_robin or RoundRobin(), self._on_recorded)

    async def build(self) -> Built:
        """Make the book. After a failure or a cancel its recordings stay, and the next build goes on from them."""
        await self._thread.run(self._split)
        await self._speak()
        try:
            return await self._thread.run(self._write)
        except RecordingLost:  # Damage within a recording shows only when it is read. It is spoken again, once.
            await self._thread.run(self._book.drop_damaged_recordings)
        await self._speak()
        return await self._thread.run(self._write)

    @abstractmethod
    def _split(self) -> None:
        """Make sure that the book has its script, by `_write_script` if it needs a new one. Blocks."""

    async def _speak(self) -> None:
        await self._narrator.speak_missing_lines()

    @abstractmethod
    def _on_recorded(self, line: ScriptLine, recording: Recording) -> None:
        """Take note of a new recording, which is already safe on the disk. Blocks."""

    @abstractmethod
    def _write(self) -> Built:
        """Write the finished files, the audio by `write_audio`. Blocks."""

    def _write_script(self, document: Document, splitter: ItemSplitter) -> None:
        book = self._book
        book.work.begin(Stage.SPLITTING)
        write_script(book.script, split(document, splitter, RecordingKeys(self._service, self._options), book.work))


class AudioTimes(NamedTuple):
    """The times in a book's finished audio, in seconds. Tracks are timed as if they were played in a row."""

    spans: list[PieceSpan]
    """One for each entry of the script."""
    segment_starts: list[float]
    duration: float


def write_audio(
    book: Book,
    document: Document,
    options: Options,
    path: Path,
    parts: Path | None,
    write_tracks: Callable[[BookWriter, list[AudioPiece]], list[list[PieceSpan]]] | None = None,
    *,
    language: str = "en",
) -> AudioTimes:
    """Join a book's recordings into the file `path`. Blocks, and raises RecordingLost.

    `parts` is the folder that keeps encoded audio for the next build. `write_tracks` writes several files in the format
    of `path` instead, and returns the spans in each. `language` is the voice's, by which a read-along book finds
    the ends of its sentences unless the options name another.
    """
    book.work.begin(Stage.WRITING)
    pieces = book.pieces(all_chapters(document))
    if any(piece.read for piece in pieces) and all(piece.is_silent for piece in pieces):
        raise EngineError("The model gave no audio for any of the text. Try another voice.", code="no_audio")
    encoding = file_encoding(path, options)
    writer = BookWriter(encoding.audio, options.loudness, tags_of(document), parts, book.work)
    if encoding.name == "epub":
        from tts_server.books.read_along.writer import write_read_along

        language, has_markup = options.language or language, options.markup != "none"
        write_tracks = partial(write_read_along, book, document, path, language=language, has_markup=has_markup)
    tracks = write_tracks(writer, pieces) if write_tracks else [writer.write(path, pieces)]
    spans, edges = in_a_row(tracks, options.loudness)
    return AudioTimes(spans, [span.start for piece, span in zip(pieces, spans, strict=True) if piece.read], edges[-1])


def background_work(service: Service, idle_rest: float = REST_ON_A_SERVER) -> WorkContext:
    """A context for work that leaves most of the CPU to the service's live streams, whenever it has any."""
    return WorkContext(rest_ratio=lambda: REST_BESIDE_LISTENERS if service.load.listeners else idle_rest)
