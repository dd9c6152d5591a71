"""Cut the audio of a job that format version 1, 2 or 3 had begun into recordings."""

import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, Json, ValidationError

from tts_server.audio.pcm import BYTES_PER_SAMPLE, SAMPLE_RATE
from tts_server.books.book import Book
from tts_server.jobs.disk_space import bytes_per_second
from tts_server.jobs.folder import JobFolder, Revision, work_lost
from tts_server.jobs.job import Job, StoredCount, StoredSeconds
from tts_server.text import Segment
from tts_server.timing import SpokenSegment, SpokenWord, TimedSegment, TimingSource

OLD_TIMES = """
SELECT times.start, times.end, words, coalesce(truncated, 0) AS truncated, coalesce(takes, 1) AS takes, doubt
FROM times LEFT JOIN flaws USING (job, segment) WHERE job = ? ORDER BY segment
"""


class _Times(BaseModel):
    start: StoredSeconds
    end: StoredSeconds
    words: Json[list[tuple[str, int, int, float, float, TimingSource]]]
    truncated: bool
    takes: StoredCount
    doubt: str | None


def upgrade(folder: JobFolder, book: Book, old_times: Sequence[sqlite3.Row]) -> None:
    """It goes from the end, and shortens the old file as it does, so it needs no room and may be killed at any point.

    A segment that the old file has lost is spoken again.
    """
    lines = list(book.lines())
    if len(lines) < len(old_times):
        raise work_lost("text")
    with folder.speech.open("rb+") as speech:
        for index in book.throttle.over(reversed(range(len(old_times)))):
            line, timed = lines[index], _timed(lines[index].segment, old_times[index])
            start, end = (
                round(time * SAMPLE_RATE) * BYTES_PER_SAMPLE for time in (timed.segment.start, timed.segment.end)
            )
            if speech.seek(0, os.SEEK_END) < end:
                continue
            speech.seek(start)
            book.recordings.add(line, timed, speech.read(end - start))
            folder.sync_recordings()
            speech.truncate(start)
    folder.speech.unlink()


def _timed(segment: Segment, row: sqlite3.Row) -> TimedSegment:
    try:
        old = _Times.model_validate(dict(row))
    except ValidationError:
        raise work_lost("timing") from None
    place = segment.text, segment.start, segment.end, old.start, max(old.start, old.end)
    words = [SpokenWord(*fields) for fields in old.words]
    return TimedSegment(SpokenSegment(*place, old.truncated, old.takes, old.doubt), words)


# MERGED wholeness: Judge the results of format versions 1 to 4, which have no checksums, and name what cannot be
# written again.

WAV_HEADER_BYTES = 44
# An encoder may round its last frame away.
ENCODER_SLACK = 0.2
RESAMPLER_SLACK = 0.005


def seems_whole(job: Job, files: Revision, path: Path, recorded_size: object) -> bool:
    """Format version 1 recorded no sizes, so its results are judged by what they hold."""
    if recorded_size is not None:
        return path.stat().st_size == recorded_size
    return _audio_is_whole(job, path) if path == files.audio else _captions_are_whole(files, path)


def _audio_is_whole(job: Job, path: Path) -> bool:
    encoding, size, seconds = job.options.encoding(), path.stat().st_size, job.spoken.samples / SAMPLE_RATE
    if encoding.name == "aac":  # It has neither a steady bit rate nor a length in its header.
        return size > 0
    if encoding.name in ("flac", "opus"):
        return _has_audio_at(path, max(0.0, seconds - ENCODER_SLACK))
    if encoding.sample_rate != SAMPLE_RATE or encoding.name == "mp3":
        seconds -= ENCODER_SLACK if encoding.name == "mp3" else RESAMPLER_SLACK
    return size >= round(seconds * bytes_per_second(encoding)) + (WAV_HEADER_BYTES if encoding.name == "wav" else 0)


def _has_audio_at(path: Path, seconds: float) -> bool:
    import soundfile

    try:
        with soundfile.SoundFile(path) as file:
            file.seek(int(seconds * file.samplerate))
            return len(file.read(1)) == 1
    except soundfile.SoundFileError:
        return False


def _captions_are_whole(files: Revision, path: Path) -> bool:
    """Both files have the same cues, and each cue ends in a blank line."""
    contents = {each: each.read_bytes() for each in files.captions.values() if each.is_file()}
    cues = {each: content.count(b" --> ") for each, content in contents.items()}
    may_be_empty = path == files.captions["srt"] and not contents[path]
    return cues[path] == max(cues.values()) and (may_be_empty or contents[path].endswith(b"\n\n"))
