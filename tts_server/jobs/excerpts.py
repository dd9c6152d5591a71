"""The audio of one segment or one chapter, as soon as it has been spoken. Blocks."""

import io
import wave
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tts_server.audio.delivery import BookWriter, Overseer
from tts_server.books.book import tags_of
from tts_server.books.recordings import RecordingLost
from tts_server.books.script import digest_of
from tts_server.books.threads import Throttle
from tts_server.errors import Conflict, NotFound
from tts_server.jobs.job import Job
from tts_server.jobs.room import bytes_per_second
from tts_server.jobs.store import Store
from tts_server.pcm import BYTES_PER_SAMPLE, SAMPLE_RATE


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


def chapter_file(store: Store, job: Job, index: int, throttle: Throttle) -> Path:
    """It is encoded when it is first asked for, and kept until a redo changes it."""
    chapters, folder, encoding = job.about.chapters, store.folder(job.id), job.options.encoding()
    store.check_script(job)
    with _once_spoken(job, "chapter"):
        pieces = store.book(job, throttle).pieces(chapters, only_chapter=index)
    if all(piece.is_silent for piece in pieces):
        raise NotFound(f"Chapter {index} has no speech.")
    content = " ".join(f"{piece.digest}:{piece.samples}" for piece in pieces)
    path = folder.chapters / f"{index}.{digest_of(content.encode())}"
    if not path.exists():
        store.check_room(sum(piece.samples for piece in pieces) / SAMPLE_RATE * bytes_per_second(encoding))
        folder.chapters.mkdir(exist_ok=True)
        for outdated in folder.chapters.glob(f"{index}.*"):
            outdated.unlink()
        tags = tags_of(folder.document(job)).of_chapter(chapters[index].title, index + 1, len(chapters))
        BookWriter(encoding, job.options.loudness, tags, overseer=Overseer(throttle.over)).write(path, pieces)
    return path


@contextmanager
def _once_spoken(job: Job, what: str) -> Iterator[None]:
    """Until a job has ended, a missing recording is still to come."""
    try:
        yield
    except RecordingLost:
        if job.has_ended:
            raise
        message = f"This {what} has not been spoken yet. Ask again when the job has got further."
        raise Conflict(message, code="not_spoken") from None
