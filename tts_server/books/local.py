"""Make a book in this process, for `say` and Python: split, speak what is missing, and write the file."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from tts_server.alignment.timing import TimedSegment
from tts_server.audio.atomic import check_writable
from tts_server.audio.book import Piece, Span, length_of
from tts_server.audio.delivery import BookWriter, Overseer
from tts_server.books.book import Book, check_audible, tags_of
from tts_server.books.boundaries import surviving_boundaries
from tts_server.books.chapters import all_chapters
from tts_server.books.kept_work import kept_work
from tts_server.books.keys import Keys
from tts_server.books.narrator import Narrator, with_repair
from tts_server.books.progress import Progress, Stage
from tts_server.books.recordings import Recordings
from tts_server.books.script import write_script
from tts_server.books.splitting import split
from tts_server.books.threads import WorkerThread, new_throttle
from tts_server.documents import Document
from tts_server.errors import StorageError
from tts_server.speech.items import check_text
from tts_server.speech.options import Options
from tts_server.speech.request import LOCAL_FILE, UtteranceRequest
from tts_server.speech.saving import file_encoding
from tts_server.speech.service import Service


@dataclass(frozen=True)
class Order:
    """A book to make."""

    document: Document
    options: Options
    output: Path
    per_chapter: bool = False
    fresh: bool = False
    """Drop the work that was kept."""

    @property
    def destination(self) -> Path:
        """With a file for each chapter, their folder."""
        return self.output.with_suffix("") if self.per_chapter else self.output

    def check(self) -> None:
        """Raise now what would otherwise fail after hours."""
        check_text(self.document.text)
        file_encoding(self.output, self.options)
        if not self.per_chapter:
            check_writable(self.output)
        elif self.destination.is_dir():
            check_writable(self.destination / self.output.name)
        elif self.destination.exists():
            raise StorageError(f"Cannot make the folder {self.destination}: a file has its name. Choose another.")
        else:
            check_writable(self.destination)


@dataclass(frozen=True)
class Made:
    """The files of chapters are timed as if they were played in a row."""

    segments: list[TimedSegment]
    duration: float
    reused: int = 0
    """How many segments had been spoken in earlier runs."""


async def make_book(service: Service, order: Order, progress: Progress) -> Made:
    """If it fails or is cancelled, the output is as it was, and what has been spoken is kept."""
    service.check_ready()
    thread, held = _LocalThread("book"), ExitStack()
    try:
        folder = await thread.run(held.enter_context, kept_work(service.settings, order.output, fresh=order.fresh))
        return await _Maker(service, order, folder, thread, progress).make()
    finally:
        try:
            await thread.run(held.close)
        finally:
            thread.close()


class _LocalThread(WorkerThread):
    def explain(self, error: Exception) -> Exception | None:
        if not isinstance(error, OSError):
            return None
        return StorageError(
            f"Cannot keep the book's work: {error.strerror or error}. Set data_dir to a writable folder with room."
        )


class _Maker:
    def __init__(self, service: Service, order: Order, folder: Path, thread: WorkerThread, progress: Progress) -> None:
        self._service = service
        self._order = order
        self._thread = thread
        self._progress = progress
        self._throttle = new_throttle(service, rest_alone=0)
        self._book = Book(folder / "script.jsonl", Recordings(folder / "recordings"), self._throttle)
        self._parts = folder / "parts"

    async def make(self) -> Made:
        await self._thread.run(self._split, stopping=self._throttle)
        return await with_repair(self._book, self._thread, self._speak_and_write)

    def _split(self) -> None:
        service, document, options = self._service, self._order.document, self._order.options
        self._progress.begin(Stage.SPLITTING)
        splitter = service.splitter(options, service.rules_for(options))
        with suppress(OSError):  # There was no earlier run, or its script is damaged.
            splitter.keep_apart(surviving_boundaries(document.text, self._book.lines()))
        entries = split(document, splitter, Keys(service, options), self._throttle, self._progress.reach)
        write_script(self._book.script, entries)
        self._book.drop_empty_recordings()  # What the model would not say is tried again in each run.

    async def _speak_and_write(self) -> Made:
        request = UtteranceRequest(self._order.options, LOCAL_FILE)
        narrator = Narrator(self._book, self._service, request, self._thread, self._progress)
        await narrator.survey()
        while not narrator.is_done:
            await narrator.speak()
        return await self._thread.run(self._write, narrator.reused, stopping=self._throttle)

    def _write(self, reused: int) -> Made:
        self._progress.begin(Stage.WRITING)
        pieces = self._book.pieces(all_chapters(self._order.document))
        check_audible(pieces)
        spans: list[Span] = []
        duration = 0.0
        for own in self._deliver(pieces):
            spans += (Span(duration + span.start, duration + span.end) for span in own)
            duration += length_of(own, self._order.options.loudness)
        self._book.drop_unused_recordings()
        return Made(list(self._book.timed_segments(spans)), duration, reused)

    def _deliver(self, pieces: list[Piece]) -> list[list[Span]]:
        """Returns the spans in each file."""
        order = self._order
        encoding = file_encoding(order.output, order.options)
        overseer = Overseer(self._throttle.over, self._progress.reach)
        writer = BookWriter(encoding, order.options.loudness, tags_of(order.document), self._parts, overseer)
        if order.per_chapter:
            return [file.spans for file in writer.write_chapters(order.destination, pieces)]
        return [writer.write(order.destination, pieces)]
