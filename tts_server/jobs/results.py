"""The files that a job serves: its audio, captions and word times.

A file that is damaged is written again from the recordings. Everything here blocks.
"""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from tts_server.alignment.captions import HEADERS, cue_block, cues_of
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.books.book import Book
from tts_server.books.builder import write_audio
from tts_server.books.recordings import RecordingLost
from tts_server.engines.voices import VoicesUnknown
from tts_server.errors import Conflict, InvalidInput, NotFound, StorageError
from tts_server.export import BookWriter
from tts_server.export.pieces import AudioPiece, PieceSpan
from tts_server.export.retag import Retagger, copy_file
from tts_server.jobs.folder import CheckedFile, JobFolder, Revision, WrittenResults, recording_damaged
from tts_server.jobs.job import Job, JobStatus, for_files
from tts_server.jobs.migrations import seems_whole
from tts_server.jobs.reuse import EarlierResults
from tts_server.jobs.store import JobStore
from tts_server.speech.service import Service
from tts_server.text import TextRules
from tts_server.timing import TimedSegment, word_in_json
from tts_server.utils.files import atomic_path
from tts_server.utils.work import WorkContext

logger = logging.getLogger(__name__)

_EMOTION_TAG = re.compile(r"<([^<>]+)>")


def write_results(
    job: Job, folder: JobFolder, book: Book, service: Service, parts: Path | None, earlier: EarlierResults | None = None
) -> WrittenResults:
    """Write the audio, the captions and, if the job asks for them, the words' times. Raises RecordingLost."""
    files, options, rules = folder.revision(job.revision), for_files(job.options), _caption_rules(job, book, service)
    document = folder.document(job, with_source=options.format == "epub")
    write = partial(write_audio, book, document, options, files.audio, parts, language=rules.language)
    same_audio = earlier and earlier.lossless_audio_for(job)
    times = write(partial(_retag, same_audio, files.audio) if same_audio else None)
    if earlier and not earlier.have_times(times):
        earlier = None
        times = write(None) if same_audio else times  # A lost recording has been spoken again since.
    if not _copied(earlier, files, *files.captions):
        _write_captions(files, book.timed_segments(times.spans), rules)
    if options.timestamps and not _copied(earlier, files, "words"):
        _write_words(files, book.timed_segments(times.spans))
    files.sync()
    checked = [CheckedFile.read(path, book.work) for path in files.results.values() if path.exists()]
    return WrittenResults(checked, times.segment_starts, round(times.duration * SAMPLE_RATE))


def _retag(earlier: Path, path: Path, writer: BookWriter, pieces: list[AudioPiece]) -> list[list[PieceSpan]]:
    return [Retagger(**vars(writer), earlier=earlier).write(path, pieces)]


def _copied(earlier: EarlierResults | None, files: Revision, *kinds: str) -> bool:
    for kind in kinds:
        if not (earlier and (source := earlier.intact(kind))):
            return False
        copy_file(source, files.results[kind], earlier.work)
    return True


def _caption_rules(job: Job, book: Book, service: Service) -> TextRules:
    """The rules that the script was read by, as far as captions need them. Its voice may be gone by now."""
    options, manuscript = job.options, job.metadata.is_manuscript
    try:
        rules = service.rules_for(options, manuscript=manuscript)
    except (InvalidInput, VoicesUnknown):
        language = options.language or job.metadata.language or TextRules.language
        rules = TextRules(language, markup=options.markup != "none", manuscript=manuscript)
    performed = {tag for line in book.lines() for tag in _EMOTION_TAG.findall(line.segment.spoken)}
    return replace(rules, tags=rules.tags | performed)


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
    with atomic_path(files.words) as new, new.open("w", encoding="ascii") as file:
        file.write('{"words": [')
        for index, word in enumerate(word for segment in segments for word in segment.words):
            file.write(", " * bool(index) + json.dumps(word_in_json(word)))
        file.write("]}")


def intact_result(store: JobStore, job: Job, path: Path, service: Service, work: WorkContext) -> CheckedFile:
    """Read all of a result that may have changed, and write the results again if it has."""
    finished = store.finished(job)
    if file := verified(store, finished, path, work):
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
        raise recording_damaged() from None
    store.replace_results(finished, written)
    return next(file for file in written.files if file.path == path)


def results_lost() -> NotFound:
    return NotFound("The job's files are no longer in data_dir. Send the job again.")


def verified(store: JobStore, job: Job, path: Path, work: WorkContext) -> CheckedFile | None:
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


@contextmanager
def once_spoken(job: Job, what: str) -> Iterator[None]:
    """Until a job is done, a missing recording is still to come."""
    try:
        yield
    except RecordingLost:
        if job.status is JobStatus.DONE:
            raise
        message = f"This {what} has not been spoken yet. Ask again when the job has got further."
        raise Conflict(message, code="not_spoken") from None
