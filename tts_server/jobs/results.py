"""The files that a job serves: its audio, captions and word times, and the audio of one chapter or one segment.

A file that is damaged is written again from the recordings. Everything here blocks.
"""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tts_server.alignment.captions import HEADERS, cue_block, cues_of
from tts_server.audio.encode import wav_header
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.books.book import Book, tags_of
from tts_server.books.builder import write_audio
from tts_server.books.recordings import RecordingLost
from tts_server.books.script import digest_of
from tts_server.errors import Conflict, NotFound, StorageError
from tts_server.export import BookWriter
from tts_server.jobs.disk_space import bytes_of_cover, bytes_per_second
from tts_server.jobs.folder import CheckedFile, JobFolder, Revision, WrittenResults
from tts_server.jobs.job import Job, JobStatus
from tts_server.jobs.limits import JobLimits
from tts_server.jobs.migrations import seems_whole
from tts_server.jobs.store import JobStore
from tts_server.speech.service import Service
from tts_server.text import TextRules
from tts_server.timing import TimedSegment, word_in_json
from tts_server.utils.files import atomic_path
from tts_server.utils.work import WorkContext

logger = logging.getLogger(__name__)


def write_results(job: Job, folder: JobFolder, book: Book, service: Service, parts: Path | None) -> WrittenResults:
    """Write the audio, the captions and, if the job asks for them, the words' times. Raises RecordingLost."""
    files, options = folder.revision(job.revision), job.options
    rules = service.rules_for(options, manuscript=job.metadata.is_manuscript)
    times = write_audio(book, folder.document(job), options, files.audio, parts)
    _write_captions(files, book.timed_segments(times.spans), rules)
    if options.timestamps:
        _write_words(files, book.timed_segments(times.spans))
    files.sync()
    checked = [CheckedFile.read(path, book.work) for path in files.results.values() if path.exists()]
    return WrittenResults(checked, times.segment_starts, round(times.duration * SAMPLE_RATE))


def _write_captions(files: Revision, segments: Iterable[TimedSegment], rules: TextRules) -> None:
    with ExitStack() as stack:
        opened = {}
        for format, path in files.captions.items():
            opened[format] = stack.enter_context(stack.enter_context(atomic_path(path)).open("wb"))
            opened[format].write(HEADERS[format].encode())
        for number, cue in enumerate(cues_of(segments, rules), 1):
            for format, file in opened.items():
                file.write(cue_block(number, cue, format).encode())


def _write_words(files: Revision, segments: Iterable[TimedSegment]) -> None:
    with atomic_path(files.words) as partial, partial.open("w", encoding="ascii") as file:
        file.write('{"words": [')
        for index, word in enumerate(word for segment in segments for word in segment.words):
            file.write(", " * bool(index) + json.dumps(word_in_json(word)))
        file.write("]}")


def intact_result(store: JobStore, job: Job, path: Path, service: Service, work: WorkContext) -> CheckedFile:
    """Read all of a result that may have changed, and write the results again if it has."""
    finished = store.finished(job)
    if file := _verified(store, finished, path, work):
        return file
    files, lacks_checksums = store.files(finished), path.is_file() and not store.checked_file(job, path)
    if lacks_checksums and seems_whole(finished, files, path, store.recorded_size(job, path)):
        store.note_checked(job, file := CheckedFile.read(path, work))
        return file
    if not files.script.exists():
        if not path.exists():
            raise results_lost()
        raise StorageError("This file of the job has been cut or changed in data_dir. Send the job again.")
    logger.warning("The file %s of job %s is damaged or gone, and is written again.", path.name, job.label)
    folder = store.folder(job.id)
    store.check_script(finished)
    # A redo that runs, or is resumed meanwhile, needs the parts to itself.
    parts = folder.parts if job.status is JobStatus.DONE and not job.can_resume else None
    try:
        written = write_results(finished, folder, store.book(finished, work), service, parts)
    except RecordingLost:
        raise StorageError(
            "This file of the job is damaged, and so is a recording that it is made of. "
            "Redo any one segment, which also speaks the lost ones again."
        ) from None
    store.replace_results(finished, written)
    return next(file for file in written.files if file.path == path)


def results_lost() -> NotFound:
    return NotFound("The job's files are no longer in data_dir. Send the job again.")


def _verified(store: JobStore, job: Job, path: Path, work: WorkContext) -> CheckedFile | None:
    """None unless the file has checksums, and matches them."""
    if not (recorded := store.checked_file(job, path)) or not path.is_file():
        return None
    if recorded.looks_untouched():
        return recorded
    present = CheckedFile.read(path, work)
    if (present.size, present.checksums) != (recorded.size, recorded.checksums):
        return None
    store.note_checked(job, present)
    return present


def chapter_file(store: JobStore, job: Job, index: int, limits: JobLimits, work: WorkContext) -> CheckedFile:
    """A chapter is encoded when it is first asked for, and again if a redo has changed it or it is damaged."""
    chapters, folder, encoding = job.metadata.chapters, store.folder(job.id), job.options.encoding()
    store.check_script(job)
    with _once_spoken(job, "chapter"):
        pieces = store.book(job, work).pieces(chapters, only_chapter=index)
    if all(piece.is_silent for piece in pieces):
        raise NotFound(f"Chapter {index} has no speech.")
    content = " ".join(f"{piece.digest}:{piece.samples}" for piece in pieces)
    path = folder.chapters / f"{index}.{digest_of(content.encode())}"
    if file := _verified(store, job, path, work):
        return file
    tags = tags_of(folder.document(job)).of_chapter(chapters[index].title, index + 1, len(chapters))
    cover = bytes_of_cover(len(tags.cover or b""))
    folder.chapters.mkdir(exist_ok=True)
    store.remove_files(job, list(folder.chapters.glob(f"{index}.*")))
    if cover:
        newest_first = sorted(folder.chapters.iterdir(), key=lambda each: -each.stat().st_mtime_ns)
        store.remove_files(job, newest_first[int(limits.max_cover_bytes / cover) :])
    audio = sum(piece.samples for piece in pieces) / SAMPLE_RATE * bytes_per_second(encoding)
    store.check_disk_space(job.owner, audio + cover)
    BookWriter(encoding, job.options.loudness, tags, work=work).write(path, pieces)
    store.note_checked(job, file := CheckedFile.read(path, work))
    return file


def segment_as_wav(store: JobStore, job: Job, index: int) -> bytes:
    with store.segments(job) as segments:
        if (key := segments.key_of(index)) is None:
            raise NotFound(f"There is no segment {index}: the job has {segments.count()}, and the first is 0.")
    with _once_spoken(job, "segment"):
        pcm = store.folder(job.id).recordings.pcm(key)
    return wav_header(SAMPLE_RATE, len(pcm)) + pcm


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
