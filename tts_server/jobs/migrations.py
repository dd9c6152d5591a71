"""The versions of the jobs' stored format, and all that is needed to open the older ones.

    1     A job's audio so far was one file, speech.pcm. A job that was done kept only its results, without their sizes
    2, 3  Never released, and refused
    4     Recordings, the table of segments, and redos. A job that failed or was cancelled still lost its files
    5     Checksums of the files that are served. A finished redo still deleted the takes that it replaced
    6     Kept takes, exports with their own covers, and the EPUB that a job was made from

The database is upgraded when it is opened, and a job's files when they are next needed.
"""

import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from tts_server.audio.pcm import BYTES_PER_SAMPLE, SAMPLE_RATE
from tts_server.books.book import Book
from tts_server.errors import Conflict, StorageError
from tts_server.jobs.disk_space import bytes_per_second
from tts_server.jobs.folder import JobFolder, Revision, work_lost
from tts_server.jobs.job import Job, JobStatus, StoredSeconds
from tts_server.text import Segment
from tts_server.timing import SpokenSegment, TimedSegment

FORMAT_VERSION = 6

_CREATE_1 = """
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    options TEXT NOT NULL,
    characters INTEGER NOT NULL,
    created_at REAL NOT NULL,
    status TEXT NOT NULL DEFAULT 'queued',
    segments INTEGER NOT NULL DEFAULT 0,
    samples INTEGER NOT NULL DEFAULT 0,
    text_end INTEGER NOT NULL DEFAULT 0,
    setbacks INTEGER NOT NULL DEFAULT 0,
    ended_at REAL,
    error_code TEXT,
    error_message TEXT
);
CREATE INDEX jobs_by_end ON jobs (ended_at);
CREATE TABLE times (
    job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    segment INTEGER NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    PRIMARY KEY (job, segment)
) WITHOUT ROWID;
CREATE TABLE truncations (
    job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    segment INTEGER NOT NULL,
    text TEXT NOT NULL,
    text_start INTEGER NOT NULL,
    text_end INTEGER NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    PRIMARY KEY (job, segment)
) WITHOUT ROWID;
"""
_FROM_1_TO_4 = """
ALTER TABLE times ADD COLUMN words TEXT NOT NULL DEFAULT '[]';
ALTER TABLE truncations RENAME TO flaws;
ALTER TABLE flaws ADD COLUMN truncated INTEGER NOT NULL DEFAULT 1;
ALTER TABLE flaws ADD COLUMN takes INTEGER NOT NULL DEFAULT 1;
ALTER TABLE flaws ADD COLUMN doubt TEXT;
ALTER TABLE jobs ADD COLUMN expected_seconds REAL;
ALTER TABLE jobs ADD COLUMN about TEXT NOT NULL DEFAULT '{}';
ALTER TABLE jobs ADD COLUMN voices TEXT NOT NULL DEFAULT '[]';
ALTER TABLE jobs ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
CREATE TABLE sizes (
    job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    file TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    PRIMARY KEY (job, file)
) WITHOUT ROWID;
CREATE TABLE segments (
    job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    revision INTEGER NOT NULL,
    segment INTEGER NOT NULL,
    key TEXT NOT NULL,
    chapter INTEGER NOT NULL,
    text TEXT NOT NULL,
    text_start INTEGER NOT NULL,
    text_end INTEGER NOT NULL,
    characters INTEGER NOT NULL,
    voice TEXT NOT NULL,
    pause INTEGER NOT NULL,
    expected INTEGER NOT NULL,
    samples INTEGER,
    truncated INTEGER NOT NULL,
    takes INTEGER NOT NULL,
    doubt TEXT,
    start_in_file REAL,
    PRIMARY KEY (job, revision, segment)
) WITHOUT ROWID;
CREATE INDEX segments_by_key ON segments (job, revision, key);
CREATE TABLE fallbacks (
    job TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    revision INTEGER NOT NULL,
    options TEXT NOT NULL,
    characters INTEGER NOT NULL,
    about TEXT NOT NULL,
    samples INTEGER NOT NULL
) WITHOUT ROWID;
"""
_FROM_4_TO_5 = """
ALTER TABLE sizes ADD COLUMN checksums BLOB;
ALTER TABLE sizes ADD COLUMN changed_at INTEGER;
"""
# An opening was named after the book, or had no name in a book without one.
_MARK_OPENINGS = """
UPDATE {} SET about = json_set(about, '$.has_opening', json('true')) WHERE CASE WHEN json_valid(about)
    THEN json_extract(about, '$.chapters[0].title') = coalesce(json_extract(about, '$.title'), '') END;
"""
_FROM_5_TO_6 = f"""
ALTER TABLE segments ADD COLUMN speed REAL;
ALTER TABLE segments ADD COLUMN kept_takes INTEGER NOT NULL DEFAULT 1;
{_MARK_OPENINGS.format("jobs")}
{_MARK_OPENINGS.format("fallbacks")}
"""
# Each step, by the version that it starts from. An empty file has the version 0.
_STEPS = {0: _CREATE_1, 1: _FROM_1_TO_4, 4: _FROM_4_TO_5, 5: _FROM_5_TO_6}

SELECT_OLD_TIMES = """
SELECT times.start, times.end, coalesce(truncated, 0) AS truncated
FROM times LEFT JOIN flaws USING (job, segment) WHERE job = ? ORDER BY segment
"""

WAV_HEADER_BYTES = 44
# The seconds by which a whole file may fall short. An encoder may round its last frame away.
ENCODER_SLACK = 0.2
RESAMPLER_SLACK = 0.005


def schema_upgrade(version: int) -> str:
    """The SQL that brings a database of this version up to date. Raises StorageError if there is none."""
    if version == FORMAT_VERSION:
        return ""
    if version > FORMAT_VERSION:
        raise StorageError(
            f"The jobs in data_dir have format version {version}, but this release reads only up to {FORMAT_VERSION}. "
            "Upgrade tts-server, or give it another data_dir.",
            code="newer_job_format",
        )
    if version not in _STEPS:
        raise StorageError(
            f"The jobs in data_dir have format version {version}, which was never released and cannot be upgraded. "
            "They are left as they are. Fetch their results with the build that made them, or use another data_dir."
        )
    steps = "".join(step for start, step in _STEPS.items() if start >= version)
    return f"BEGIN; {steps} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"


class _OldTimes(BaseModel):
    """A row of `SELECT_OLD_TIMES`: where a finished segment lies in speech.pcm."""

    start: StoredSeconds
    end: StoredSeconds
    truncated: bool


def cut_into_recordings(folder: JobFolder, book: Book, old_times: Sequence[sqlite3.Row]) -> None:
    """Turn the speech.pcm of a job that format 1 had begun into recordings. Does nothing for any other job.

    It works from the end and shortens the old file as it goes, so it needs no room and may be killed at any point.
    A segment that the old file has lost is spoken again.
    """
    if not folder.old_speech.exists():
        return
    lines = list(book.lines())
    if len(lines) < len(old_times):
        raise work_lost("text")
    with folder.old_speech.open("rb+") as speech:
        for index in book.work.steps(reversed(range(len(old_times)))):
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
    folder.old_speech.unlink()


def _timed(segment: Segment, row: sqlite3.Row) -> TimedSegment:
    try:
        old = _OldTimes.model_validate(dict(row))
    except ValidationError:
        raise work_lost("timing") from None
    place = segment.text, segment.start, segment.end, old.start, max(old.start, old.end)
    return TimedSegment(SpokenSegment(*place, old.truncated))


def seems_whole(job: Job, files: Revision, path: Path, recorded_size: object) -> bool:
    """Judge a result that has no checksums: by its size in format 4, and by what it holds in format 1."""
    if recorded_size is not None:
        return path.stat().st_size == recorded_size
    return _audio_is_whole(job, path) if path == files.audio else _captions_are_whole(files, path)


def _audio_is_whole(job: Job, path: Path) -> bool:
    encoding, size, seconds = job.encoding, path.stat().st_size, job.spoken.samples / SAMPLE_RATE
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


def has_lost_its_files(job: Job, files: Revision) -> bool:
    """Whether the job failed or was cancelled before format 5, which deleted its files."""
    return job.status in (JobStatus.FAILED, JobStatus.CANCELLED) and not files.text.exists()


def segments_not_kept() -> Conflict:
    """The error for a job that format 1 finished."""
    return Conflict(
        "An earlier release finished this job, and kept its results but not its segments. "
        "To list, hear or redo segments, send the text again.",
        code="old_job_format",
    )
