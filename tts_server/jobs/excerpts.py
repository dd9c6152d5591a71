"""The audio of one segment or one chapter, as soon as it has been spoken. Blocks."""

import io
import wave
from collections.abc import Iterator
from contextlib import contextmanager

from tts_server.audio.pcm import BYTES_PER_SAMPLE, SAMPLE_RATE
from tts_server.books.book import tags_of
from tts_server.books.recordings import RecordingLost
from tts_server.books.script import digest_of
from tts_server.books.threads import Throttle
from tts_server.errors import Conflict, NotFound
from tts_server.export import BookWriter, WorkContext
from tts_server.jobs.checksums import CheckedFile
from tts_server.jobs.job import Job, Status
from tts_server.jobs.results import verified
from tts_server.jobs.room import bytes_of_cover, bytes_per_second
from tts_server.jobs.store import Store

# Each chapter file holds the cover, so one picture could otherwise take thousands of times its size.
MAX_BYTES_OF_COVERS = 2**28


def segment_as_wav(store: Store, job: Job, index: int) -> bytes:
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


def chapter_file(store: Store, job: Job, index: int, throttle: Throttle) -> CheckedFile:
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
        if job.status is Status.DONE:
            raise
        message = f"This {what} has not been spoken yet. Ask again when the job has got further."
        raise Conflict(message, code="not_spoken") from None
