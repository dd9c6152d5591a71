"""Turn a job's recordings into its audio file, captions and word times, and again if one is damaged. Blocks."""

import io
import json
import logging
import wave
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tts_server.alignment.captions import HEADERS, cue_block, cues_of
from tts_server.audio.pcm import BYTES_PER_SAMPLE, SAMPLE_RATE
from tts_server.books.book import Book, check_audible, tags_of
from tts_server.books.recordings import RecordingLost
from tts_server.books.script import digest_of
from tts_server.books.threads import Throttle
from tts_server.errors import Conflict, NotFound, StorageError
from tts_server.export import BookWriter, WorkContext
from tts_server.export.pieces import length_of
from tts_server.jobs.disk_space import bytes_of_cover, bytes_per_second
from tts_server.jobs.folder import CheckedFile, JobFolder, Revision, WrittenResults
from tts_server.jobs.job import Job, JobStatus
from tts_server.jobs.migrations import seems_whole
from tts_server.jobs.store import JobStore
from tts_server.speech.service import Service
from tts_server.text import TextRules
from tts_server.timing import TimedSegment, word_in_json
from tts_server.utils.files import atomic_path


def results_lost() -> NotFound:
    return NotFound("The job's files are no longer in data_dir. Send the job again.")


def results_changed() -> StorageError:
    return StorageError("This file of the job has been cut or changed in data_dir. Send the job again.")


logger = logging.getLogger(__name__)


def write_results(
    job: Job, folder: JobFolder, book: Book, rules: TextRules, on_progress: Callable[[float], None], parts: Path | None
) -> WrittenResults:
    files, options = folder.revision(job.revision), job.options
    pieces = book.pieces(job.about.chapters)
    check_audible(pieces)
    tags, work = tags_of(folder.document(job)), WorkContext(book.throttle.over, on_progress)
    spans = BookWriter(options.encoding(), options.loudness, tags, parts, work).write(files.audio, pieces)
    _write_captions(files, book.timed_segments(spans), rules)
    if options.timestamps:
        _write_words(files, book.timed_segments(spans))
    files.sync()
    return WrittenResults(
        [CheckedFile.read(path, book.throttle) for path in files.results.values() if path.exists()],
        [span.start for piece, span in zip(pieces, spans, strict=True) if piece.read],
        round(length_of(spans, options.loudness) * SAMPLE_RATE),
    )


def whole_result(store: JobStore, job: Job, path: Path, service: Service, throttle: Throttle) -> CheckedFile:
    """Read all of a result that may have changed, and write the results again if it has."""
    finished = store.finished(job)
    if file := verified(store, finished, path, throttle):
        return file
    files, is_old = store.files(finished), path.is_file() and not store.checked_file(job, path)
    if is_old and seems_whole(finished, files, path, store.recorded_size(job, path)):
        store.note_checked(job, file := CheckedFile.read(path, throttle))
        return file
    if not files.script.exists():
        raise results_changed() if path.exists() else results_lost()
    logger.warning("The file %s of job %s is damaged or gone, and is written again.", path.name, job.label)
    folder = store.folder(job.id)
    store.check_script(finished)
    rules = service.rules_for(finished.options)
    # A redo that runs, or is resumed meanwhile, needs the parts to itself.
    parts = folder.parts if job.status is JobStatus.DONE and not job.can_resume else None
    try:
        written = write_results(finished, folder, store.book(finished, throttle), rules, lambda _: None, parts)
    except RecordingLost:
        raise StorageError(
            "This file of the job is damaged, and so is a recording that it is made of. "
            "Redo any one segment, which also speaks the lost ones again."
        ) from None
    store.replace_results(finished, written)
    return next(file for file in written.files if file.path == path)


def verified(store: JobStore, job: Job, path: Path, throttle: Throttle) -> CheckedFile | None:
    """None unless the file has checksums, and matches them."""
    if not (recorded := store.checked_file(job, path)) or not path.is_file():
        return None
    if recorded.looks_untouched():
        return recorded
    present = CheckedFile.read(path, throttle)
    if (present.size, present.checksums) != (recorded.size, recorded.checksums):
        return None
    store.note_checked(job, present)
    return present


def _write_words(files: Revision, segments: Iterable[TimedSegment]) -> None:
    with atomic_path(files.words) as partial, partial.open("w", encoding="ascii") as file:
        file.write('{"words": [')
        for index, word in enumerate(word for segment in segments for word in segment.words):
            file.write(", " * bool(index) + json.dumps(word_in_json(word)))
        file.write("]}")


def _write_captions(files: Revision, segments: Iterable[TimedSegment], rules: TextRules) -> None:
    with ExitStack() as stack:
        opened = {}
        for format, path in files.captions.items():
            opened[format] = stack.enter_context(stack.enter_context(atomic_path(path)).open("wb"))
            opened[format].write(HEADERS[format].encode())
        for number, cue in enumerate(cues_of(segments, rules), 1):
            for format, file in opened.items():
                file.write(cue_block(number, cue, format).encode())


# MERGED excerpts: The audio of one segment or one chapter, as soon as it has been spoken. Blocks.

# Each chapter file holds the cover, so one picture could otherwise take thousands of times its size.
MAX_BYTES_OF_COVERS = 2**28


def segment_as_wav(store: JobStore, job: Job, index: int) -> bytes:
    with store.segments(job) as segments:
        if (key := segments.key_of(index)) is None:
            raise NotFound(f"There is no segment {index}: the job has {segments.count()}, and the first is 0.")
    with _once_spoken(job, "segment"):
        pcm = store.folder(job.id).recordings.pcm(key)
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, BYTES_PER_SAMPLE, SAMPLE_RATE, 0, "NONE", ""))
        writer.writeframes(pcm)
    return file.getvalue()


def chapter_file(store: JobStore, job: Job, index: int, throttle: Throttle) -> CheckedFile:
    """It is encoded when it is first asked for, and again if a redo has changed it or it is damaged."""
    chapters, folder, encoding = job.about.chapters, store.folder(job.id), job.options.encoding()
    store.check_script(job)
    with _once_spoken(job, "chapter"):
        pieces = store.book(job, throttle).pieces(chapters, only_chapter=index)
    if all(piece.is_silent for piece in pieces):
        raise NotFound(f"Chapter {index} has no speech.")
    content = " ".join(f"{piece.digest}:{piece.samples}" for piece in pieces)
    path = folder.chapters / f"{index}.{digest_of(content.encode())}"
    if file := verified(store, job, path, throttle):
        return file
    tags = tags_of(folder.document(job)).of_chapter(chapters[index].title, index + 1, len(chapters))
    cover = bytes_of_cover(len(tags.cover or b""))
    folder.chapters.mkdir(exist_ok=True)
    store.remove_files(job, list(folder.chapters.glob(f"{index}.*")))
    if cover:
        newest_first = sorted(folder.chapters.iterdir(), key=lambda each: -each.stat().st_mtime_ns)
        store.remove_files(job, newest_first[int(MAX_BYTES_OF_COVERS / cover) :])
    audio = sum(piece.samples for piece in pieces) / SAMPLE_RATE * bytes_per_second(encoding)
    store.check_room(job.owner, audio + cover)
    BookWriter(encoding, job.options.loudness, tags, work=WorkContext(throttle.over)).write(path, pieces)
    store.note_checked(job, file := CheckedFile.read(path, throttle))
    return file


@contextmanager
def _once_spoken(job: Job, what: str) -> Iterator[None]:
    """Until a job is done, a missing recording is still to come."""
    try:
        yield
    except RecordingLost:
        if job.status is JobStatus.DONE:
            raise
        message = f"This {what} has not been spoken yet. Ask again when the job has got further."
        raise Conflict(message, code="not_spoken") from None
