"""Make a book in this process, for `say` and Python: split, speak what is missing, and write the file."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from tts_server.books.book import Book, all_chapters, by_chapter, check_audible, tags_of
from tts_server.books.kept_work import kept_work
from tts_server.books.migrations import OldKeys, old_lines
from tts_server.books.narrator import Narrator, with_repair
from tts_server.books.progress import Progress, Stage
from tts_server.books.recordings import RecordingKeys, Recordings
from tts_server.books.saving import file_encoding
from tts_server.books.script import ScriptLine, write_script
from tts_server.books.splitting import BoundaryHistory, split
from tts_server.books.threads import WorkerThread, new_throttle
from tts_server.books.tracks import TrackFolder
from tts_server.documents import Document
from tts_server.errors import StorageError
from tts_server.export import BookWriter, WorkContext
from tts_server.export.pieces import AudioPiece, PieceSpan, length_of
from tts_server.speech.items import check_text
from tts_server.speech.options import Options
from tts_server.speech.request import LOCAL_FILE, UtteranceRequest
from tts_server.speech.service import Service
from tts_server.timing import TimedSegment
from tts_server.utils.files import NamedFile, check_distinct, check_writable


@dataclass(frozen=True)
class BookRequest:
    """A book to make."""

    document: Document
    options: Options
    output: Path
    per_chapter: bool = False
    fresh: bool = False
    """Speak every segment again, in place of its kept recording."""

    @property
    def destination(self) -> Path:
        """With a file for each chapter, their folder."""
        return self.output.with_suffix("") if self.per_chapter else self.output

    @property
    def track_numbers(self) -> list[int]:
        """For each of the document's chapters, its place in the whole book."""
        count = max(1, len(all_chapters(self.document))) + len(self.document.unchosen)
        return [number for number in range(1, count + 1) if number not in self.document.unchosen]

    def tracks(self) -> dict[int, Path]:
        """The file of each chapter of the whole book, chosen or not, by its number."""
        chosen = [chapter.title for chapter in all_chapters(self.document)] or [""]
        titles = {**self.document.unchosen, **dict(zip(self.track_numbers, chosen, strict=True))}
        writer = BookWriter(file_encoding(self.output, self.options), tags=tags_of(self.document))
        return {
            number: writer.chapter_path(self.destination, title, number, len(titles))
            for number, title in titles.items()
        }

    def check(self, inputs: Iterable[NamedFile], other_outputs: Sequence[NamedFile] = ()) -> None:
        """Raise now what would otherwise fail after hours, or overwrite another of the run's files."""
        check_text(self.document.text)
        file_encoding(self.output, self.options)
        tracks = self.tracks() if self.per_chapter else {}
        written = [(f"track {number}", tracks[number]) for number in self.track_numbers if tracks]
        check_distinct(inputs, [*(written or [("the audio", self.output)]), *other_outputs])
        if self.per_chapter:
            check_distinct([("the tracks' folder", self.destination)], other_outputs)
        if not self.per_chapter:
            check_writable(self.output)
        elif self.destination.is_dir():
            check_writable(self.destination / self.output.name)
        elif self.destination.exists():
            raise StorageError(f"Cannot make the folder {self.destination}: a file has its name. Choose another.")
        else:
            check_writable(self.destination)


@dataclass(frozen=True)
class BookResult:
    """The files of chapters are timed as if they were played in a row."""

    segments: list[TimedSegment]
    duration: float
    reused: int = 0
    """How many segments had been spoken in earlier runs."""


async def make_book(service: Service, order: BookRequest, progress: Progress) -> BookResult:
    """If it fails or is cancelled, the output is as it was, and what has been spoken is kept."""
    service.check_ready()
    thread, held = _LocalThread("book"), ExitStack()
    try:
        folder = await thread.run(held.enter_context, kept_work(service.settings, order.output, order.document.title))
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
    def __init__(
        self, service: Service, order: BookRequest, folder: Path, thread: WorkerThread, progress: Progress
    ) -> None:
        self._service = service
        self._order = order
        self._thread = thread
        self._progress = progress
        self._throttle = new_throttle(service, rest_alone=0)
        self._book = Book(folder / "script.jsonl", Recordings(folder / "recordings"), self._throttle)
        self._folder = folder

    async def make(self) -> BookResult:
        await self._thread.run(self._split, stopping=self._throttle)
        return await with_repair(self._book, self._thread, self._speak_and_write)

    def _split(self) -> None:
        service, document, options = self._service, self._order.document, self._order.options
        self._progress.begin(Stage.SPLITTING)
        splitter = service.splitter(options, service.rules_for(options))
        history, old = BoundaryHistory(self._folder / "boundaries.json", document), old_lines(self._folder)
        if not self._order.fresh:
            splitter.keep_apart(history.boundaries([self._book.lines(), self._throttle.over(old)]))
        entries = split(document, splitter, RecordingKeys(service, options), self._throttle, self._progress.reach)
        write_script(self._book.script, entries)
        history.remember(self._book.lines())
        if old:
            old_keys = OldKeys(service, options)
            for line in chain(self._throttle.over(old), self._book.lines()):
                old_keys.adopt(line.segment, self._book.recordings)
        if self._order.fresh:
            self._book.drop_recordings()
        self._book.drop_empty_recordings()  # What the model would not say is tried again in each run.

    async def _speak_and_write(self) -> BookResult:
        request = UtteranceRequest(self._order.options, LOCAL_FILE)
        narrator = Narrator(self._book, self._service, request, self._thread, self._progress)
        await narrator.survey()
        while not narrator.is_done:
            await narrator.speak()
        return await self._thread.run(self._write, narrator.reused, stopping=self._throttle)

    def _write(self, reused: int) -> BookResult:
        self._progress.begin(Stage.WRITING)
        pieces = self._book.pieces(all_chapters(self._order.document))
        check_audible(pieces)
        spans: list[PieceSpan] = []
        duration = 0.0
        for own in self._deliver(pieces):
            spans += (PieceSpan(duration + span.start, duration + span.end) for span in own)
            duration += length_of(own, self._order.options.loudness)
        return BookResult(list(self._book.timed_segments(spans)), duration, reused)

    def _deliver(self, pieces: list[AudioPiece]) -> list[list[PieceSpan]]:
        """Returns the spans in each file."""
        order = self._order
        encoding = file_encoding(order.output, order.options)
        work = WorkContext(self._throttle.over, self._progress.reach)
        writer = BookWriter(encoding, order.options.loudness, tags_of(order.document), self._folder / "parts", work)
        return self._write_tracks(writer, pieces) if order.per_chapter else [writer.write(order.destination, pieces)]

    def _write_tracks(self, writer: BookWriter, pieces: list[AudioPiece]) -> list[list[PieceSpan]]:
        order = self._order
        entries = by_chapter(self._book.entries(), all_chapters(order.document))
        spoken = sorted({index for index, entry in entries if isinstance(entry, ScriptLine)})
        places, tracks = order.track_numbers, order.tracks()
        folder = TrackFolder(order.destination, self._folder / "tracks.json")
        numbers = [places[index] for index in spoken]
        files = writer.write_chapters(order.destination, pieces, numbers, len(tracks), folder.replacing)
        current = [*(file.path for file in files), *(tracks[number] for number in order.document.unchosen)]
        folder.remove_outdated(current, writer.encoding.format.extensions[0])
        return [file.spans for file in files]
