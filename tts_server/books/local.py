"""Books that are made in this process, for `say` and Python."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from tts_server.books.book import Book, Stage, all_chapters, by_chapter, tags_of
from tts_server.books.builder import BookBuilder, write_audio
from tts_server.books.kept_takes import KeptTakes, LocalRedo, TakeMaker
from tts_server.books.kept_work import READ_ALONG_EXTENSION, check_format, kept_work, work_folder
from tts_server.books.migrations import OldKeys, old_lines
from tts_server.books.name_case import with_names_apart
from tts_server.books.recordings import Recording, RecordingKeys, Recordings
from tts_server.books.rewording import Rewording
from tts_server.books.saved_text import saved_text
from tts_server.books.saving import file_encoding
from tts_server.books.script import ScriptLine, lines_of, write_script
from tts_server.books.search import check_words
from tts_server.books.splitting import BoundaryHistory, split
from tts_server.books.take_files import remove_take_files
from tts_server.books.tracks import TrackFolder
from tts_server.config.settings import Settings
from tts_server.documents import Document
from tts_server.errors import InvalidInput, StorageError
from tts_server.export import BookWriter
from tts_server.export.pieces import AudioPiece, PieceSpan
from tts_server.speech.items import check_text
from tts_server.speech.options import Options
from tts_server.speech.request import JOB, UtteranceRequest
from tts_server.speech.service import Service
from tts_server.timing import TimedSegment
from tts_server.utils.files import NamedFile, atomic_path, check_distinct, check_writable
from tts_server.utils.work import WorkContext, WorkerThread


@dataclass(frozen=True)
class BookRequest:
    """A document to read aloud, and the file or the tracks to make of it."""

    document: Document
    options: Options
    output: Path
    per_chapter: bool = False
    redo: LocalRedo = field(default_factory=LocalRedo)
    text_file: Path | None = None
    """Where to save the text as well, in a form that reads back as this book."""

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

    def check(self, inputs: Sequence[NamedFile], other_outputs: Sequence[NamedFile] = ()) -> None:
        """Raise now what would otherwise fail after hours, or overwrite another of the run's files."""
        check_text(self.document.text, markup=self.options.markup != "none")
        check_words(self.redo.words, self.document.text)
        if file_encoding(self.output, self.options).name == "epub":
            self._check_read_along(inputs)
        other_outputs = [*other_outputs, ("the saved text", self.text_file)]
        tracks = self.tracks() if self.per_chapter else {}
        written = [(f"track {number}", tracks[number]) for number in self.track_numbers if tracks]
        check_distinct(inputs, [*(written or [("the audio", self.output)]), *other_outputs])
        if self.per_chapter:
            self._check_track_folder(other_outputs)
        else:
            check_writable(self.output)
        if self.text_file:
            check_writable(self.text_file)

    def _check_read_along(self, inputs: Sequence[NamedFile]) -> None:
        if self.per_chapter:
            cause = "A read-along EPUB is one file with all its chapters."
            raise InvalidInput(f"{cause} Leave out per_chapter, or choose a format such as mp3.", field="per_chapter")
        try:
            check_distinct(inputs, [("the read-along book", self.output)])
        except InvalidInput as clash:
            stem = self.output.stem
            advice = f"{stem}{READ_ALONG_EXTENSION} shares the speech of {stem}.m4b and the like."
            raise InvalidInput(f"{clash.message} {advice}") from None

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


def has_redos(settings: Settings, request: BookRequest) -> bool:
    """Whether earlier runs have redone some of this text for this output. Blocks."""
    check_format(folder := work_folder(settings, request.output))
    return KeptTakes(folder).has_redo_in(request.document.text)


async def make_book(service: Service, request: BookRequest, work: WorkContext) -> BookResult:
    """Make the book in its folder of kept work. After a failure or a cancel, the output is as it was."""
    service.check_ready()
    held = ExitStack()

    def open_folder() -> tuple[Path, KeptTakes]:
        is_needed = request.redo.needs_kept_work or has_redos(service.settings, request)
        folder = held.enter_context(
            kept_work(service.settings, request.output, request.document.title, is_needed=is_needed)
        )
        return folder, KeptTakes(folder)

    with closing(WorkerThread("book", work, _explain)) as thread:
        try:
            return await _LocalBuilder(service, request, *await thread.run(open_folder), thread, work).build()
        finally:
            await thread.run(held.close)


class _LocalBuilder(BookBuilder[BookResult]):
    """The builder of a book in a folder of kept work. Each run splits the text anew, since it may have been edited."""

    def __init__(
        self,
        service: Service,
        request: BookRequest,
        folder: Path,
        takes: KeptTakes,
        thread: WorkerThread,
        work: WorkContext,
    ) -> None:
        book = Book(folder / "script.jsonl", Recordings(folder / "recordings"), work)
        # Like a job, it gives way to all other speech and leaves the segment cache alone.
        super().__init__(service, book, UtteranceRequest(request.options, JOB), thread)
        self._request = request
        self._folder = folder
        self._takes = takes
        self._newly_spoken: set[str] = set()

    def _split(self) -> None:
        service, book, options, document = self._service, self._book, self._options, self._request.document
        book.work.begin(Stage.SPLITTING)
        rules, keys = service.rules_for(options, manuscript=document.is_manuscript), RecordingKeys(service, options)
        table = with_names_apart(rules.pronunciations, document.text, rules.language, self._takes.in_any_case(book))
        rules = replace(rules, pronunciations=table)
        splitter = service.splitter(options, rules)
        history, old = BoundaryHistory(self._folder / "boundaries.json", document), old_lines(self._folder)
        splitter.keep_apart(history.boundaries([book.lines(), book.work.steps(old)]))
        entries = list(split(document, splitter, keys, book.work))
        history.remember(lines_of(entries))
        if old:
            OldKeys(service, options).adopt(book.work.steps(chain(old, lines_of(entries))), book.recordings)
        maker = TakeMaker(options, keys, Rewording(service, options, rules), book.recordings)
        write_script(book.script, self._takes.applied_to(entries, document, self._request.redo, maker))
        remove_take_files(self._folder)
        book.drop_empty_recordings()  # What the model would not say is tried again in each run.

    def _on_recorded(self, line: ScriptLine, recording: Recording) -> None:
        self._newly_spoken.add(line.key)

    def _write(self) -> BookResult:
        book, request = self._book, self._request
        write_tracks = self._write_tracks if request.per_chapter else None
        language, parts = self._service.rules_for(self._options).language, self._folder / "parts"
        times = write_audio(
            book, request.document, self._options, request.output, parts, write_tracks, language=language
        )
        if request.text_file:
            text = saved_text(book, request.document, self._service, self._options)
            with atomic_path(request.text_file) as partial:
                partial.write_bytes(text.encode(errors="replace"))
        self._takes.note_finished()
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
