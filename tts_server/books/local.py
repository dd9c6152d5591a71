"""Books that are made in this process, for `say` and Python."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from tts_server.books.book import Book, all_chapters, by_chapter, tags_of
from tts_server.books.builder import BookBuilder, write_audio
from tts_server.books.kept_work import kept_work
from tts_server.books.migrations import OldKeys, old_lines
from tts_server.books.recordings import Recording, Recordings
from tts_server.books.saving import file_encoding
from tts_server.books.script import ScriptLine
from tts_server.books.splitting import BoundaryHistory
from tts_server.books.tracks import TrackFolder
from tts_server.documents import Document
from tts_server.errors import StorageError
from tts_server.export import BookWriter
from tts_server.export.pieces import AudioPiece, PieceSpan
from tts_server.speech.items import check_text
from tts_server.speech.options import Options
from tts_server.speech.request import JOB, UtteranceRequest
from tts_server.speech.service import Service
from tts_server.timing import TimedSegment
from tts_server.utils.files import NamedFile, check_distinct, check_writable
from tts_server.utils.work import WorkContext, WorkerThread


@dataclass(frozen=True)
class BookRequest:
    """A document to read aloud, and the file or the tracks to make of it."""

    document: Document
    options: Options
    output: Path
    per_chapter: bool = False
    fresh: bool = False
    """Speak every segment again, in place of its kept recording."""

    @property
    def destination(self) -> Path:
        """The output, or with a file for each chapter, their folder."""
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
        check_text(self.document.text, markup=self.options.markup != "none")
        file_encoding(self.output, self.options)
        tracks = self.tracks() if self.per_chapter else {}
        written = [(f"track {number}", tracks[number]) for number in self.track_numbers if tracks]
        check_distinct(inputs, [*(written or [("the audio", self.output)]), *other_outputs])
        if self.per_chapter:
            self._check_track_folder(other_outputs)
        else:
            check_writable(self.output)

    def _check_track_folder(self, other_outputs: Sequence[NamedFile]) -> None:
        check_distinct([("the tracks' folder", self.destination)], other_outputs)
        if self.destination.is_dir():
            check_writable(self.destination / self.output.name)
        elif self.destination.exists():
            raise StorageError(f"Cannot make the folder {self.destination}: a file has its name. Choose another.")
        else:
            check_writable(self.destination)


@dataclass(frozen=True)
class BookResult:
    """The segments and the length of what was written. Tracks are timed as if they were played in a row."""

    segments: list[TimedSegment]
    duration: float
    reused: int = 0
    """How many segments had been spoken in earlier runs."""


async def make_book(service: Service, request: BookRequest, work: WorkContext) -> BookResult:
    """Make the book in its folder of kept work. After a failure or a cancel, the output is as it was."""
    service.check_ready()
    work_folder, held = kept_work(service.settings, request.output, request.document.title), ExitStack()
    with closing(WorkerThread("book", work, _explain)) as thread:
        try:
            folder = await thread.run(held.enter_context, work_folder)
            return await _LocalBuilder(service, request, folder, thread, work).build()
        finally:
            await thread.run(held.close)


class _LocalBuilder(BookBuilder[BookResult]):
    """The builder of a book in a folder of kept work. Each run splits the text anew, since it may have been edited."""

    def __init__(
        self, service: Service, request: BookRequest, folder: Path, thread: WorkerThread, work: WorkContext
    ) -> None:
        book = Book(folder / "script.jsonl", Recordings(folder / "recordings"), work)
        # Like a job, it gives way to all other speech and leaves the segment cache alone.
        super().__init__(service, book, UtteranceRequest(request.options, JOB), thread)
        self._request = request
        self._folder = folder
        self._newly_spoken: set[str] = set()

    def _split(self) -> None:
        service, book, options, document = self._service, self._book, self._options, self._request.document
        splitter = service.splitter(options, service.rules_for(options, manuscript=document.is_manuscript))
        history, old = BoundaryHistory(self._folder / "boundaries.json", document), old_lines(self._folder)
        if not self._request.fresh:
            splitter.keep_apart(history.boundaries([book.lines(), book.work.steps(old)]))
        self._write_script(document, splitter)
        history.remember(book.lines())
        if old:
            OldKeys(service, options).adopt(chain(book.work.steps(old), book.lines()), book.recordings)
        if self._request.fresh:
            book.drop_recordings()
        book.drop_empty_recordings()  # What the model would not say is tried again in each run.

    def _on_recorded(self, line: ScriptLine, recording: Recording) -> None:
        self._newly_spoken.add(line.key)

    def _write(self) -> BookResult:
        book, request = self._book, self._request
        write_tracks = self._write_tracks if request.per_chapter else None
        times = write_audio(book, request.document, self._options, request.output, self._folder / "parts", write_tracks)
        reused = sum(line.key not in self._newly_spoken for line in book.lines())
        return BookResult(list(book.timed_segments(times.spans)), times.duration, reused)

    def _write_tracks(self, writer: BookWriter, pieces: list[AudioPiece]) -> list[list[PieceSpan]]:
        request = self._request
        entries = by_chapter(self._book.entries(), all_chapters(request.document))
        spoken = sorted({index for index, entry in entries if isinstance(entry, ScriptLine)})
        track_numbers, tracks = request.track_numbers, request.tracks()
        folder = TrackFolder(request.destination, self._folder / "tracks.json")
        numbers = [track_numbers[index] for index in spoken]
        files = writer.write_chapters(request.destination, pieces, numbers, len(tracks), folder.replacing)
        current = [*(file.path for file in files), *(tracks[number] for number in request.document.unchosen)]
        folder.remove_outdated(current, writer.encoding.format.extensions[0])
        return [file.spans for file in files]


def _explain(error: Exception) -> Exception | None:
    if not isinstance(error, OSError):
        return None
    return StorageError(
        f"Cannot keep the book's work: {error.strerror or error}. Set data_dir to a writable folder with room."
    )
