"""The `segments` table: a copy of each script with its recordings' facts, so that requests need read no files."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.books.book import Book, by_chapter, samples_of
from tts_server.books.recordings import Recording
from tts_server.jobs.database import damaged_record
from tts_server.jobs.job import ChapterPlace, Flaws, Job, JobDetails, JobStatus, StoredCount, StoredSeconds
from tts_server.text import Pause
from tts_server.timing import SpokenSegment

MAX_FLAWS_NAMED = 1_000

_OWN = "job = :job AND revision = :revision"
_IS_FLAWED = "(truncated OR doubt IS NOT NULL)"
_FLAW = "text, text_start, text_end, start, end, truncated, takes, doubt"
# Until the file is written, a segment that is still to be spoken counts with its expected length.
_PLACED = f"""(
    SELECT *, start + samples / {SAMPLE_RATE}.0 AS end FROM segments JOIN (
        SELECT segment, coalesce(
            start_in_file,
            (sum(pause + coalesce(samples, expected)) OVER (ORDER BY segment) - samples) / {SAMPLE_RATE}.0
        ) AS start FROM segments WHERE {_OWN}
    ) USING (segment) WHERE {_OWN}
)"""


class SegmentRow(NamedTuple):
    """A segment as it is inserted, under the names of the table's columns. Lengths are in samples."""

    key: str
    chapter: int
    text: str
    text_start: int
    text_end: int
    characters: int
    """Counted from the end of the segment before it."""
    voice: str
    speed: float
    pause: int
    """The silence before it."""
    expected: int
    kept_takes: int
    samples: int | None = None
    """None until it is spoken."""
    truncated: bool = False
    takes: int = 0
    doubt: str | None = None


def segment_rows(book: Book, job: Job) -> list[SegmentRow]:
    rows: list[SegmentRow] = []
    pause = 0
    for chapter, entry in by_chapter(book.entries(), job.metadata.chapters):
        if isinstance(entry, Pause):
            pause += samples_of(entry)
            continue
        segment = entry.segment
        place = segment.text, segment.start, segment.end, segment.end - (rows[-1].text_end if rows else 0)
        voice, speed = str(segment.style.voice or job.options.voice), segment.style.speed or job.options.speed
        expected = round(segment.expected_seconds / speed * SAMPLE_RATE)
        row = SegmentRow(entry.key, chapter, *place, voice, speed, pause, expected, entry.kept_takes)
        if kept := book.recordings.find(entry.key):
            row = row._replace(samples=kept.samples, truncated=kept.truncated, takes=kept.takes, doubt=kept.doubt)
        rows.append(row)
        pause = 0
    return rows


class ListedSegment(BaseModel):
    """A segment as a caller sees it. It has times once it is spoken."""

    segment: StoredCount
    chapter: StoredCount
    text: str
    text_start: StoredCount
    text_end: StoredCount
    voice: str
    speed: float | None
    """None in a row from before format 6."""
    start: StoredSeconds | None
    end: StoredSeconds | None
    truncated: bool
    takes: StoredCount
    kept_takes: StoredCount
    doubt: str | None


class _Flaw(BaseModel):
    text: str
    text_start: StoredCount
    text_end: StoredCount
    start: StoredSeconds
    end: StoredSeconds
    truncated: bool
    takes: StoredCount
    doubt: str | None


class _ChapterRow(BaseModel):
    chapter: StoredCount
    first_segment: StoredCount
    start: StoredSeconds | None
    end: StoredSeconds | None


class SegmentTable:
    """The rows of one revision's segments, for use within one of the store's transactions."""

    def __init__(self, database: sqlite3.Connection, job: Job) -> None:
        self._database = database
        self.job = job

    def replace(self, rows: Sequence[SegmentRow]) -> None:
        job = self.job
        self._run(f"DELETE FROM segments WHERE {_OWN}")
        columns = "job", "revision", "segment", *SegmentRow._fields
        self._database.executemany(
            f"INSERT INTO segments ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})",
            ((job.id, job.revision, index, *row) for index, row in enumerate(rows)),
        )
        self._run("UPDATE jobs SET segments = 0, samples = 0, text_end = 0 WHERE id = :job")
        self._add_to_totals("samples IS NOT NULL")
        voices = json.dumps(sorted({row.voice for row in rows if row.samples is None}))
        self._run("UPDATE jobs SET voices = :voices WHERE id = :job", voices=voices)

    def record(self, key: str, recording: Recording) -> int:
        """Note a new recording in each row that has its key. Returns how many samples the job now has."""
        self._run(
            "UPDATE segments INDEXED BY segments_by_key"
            " SET samples = :samples, truncated = :truncated, takes = :takes, doubt = :doubt"
            f" WHERE {_OWN} AND key = :key",
            key=key,
            **dict(recording),
        )
        self._add_to_totals("key = :key", "INDEXED BY segments_by_key", key=key)
        self._run("UPDATE jobs SET setbacks = 0 WHERE id = :job")
        return int(self._run("SELECT samples FROM jobs WHERE id = :job").fetchone()[0])

    def place(self, starts: Iterable[float]) -> None:
        """Note where each segment starts in the finished file."""
        self._database.executemany(
            "UPDATE segments SET start_in_file = ? WHERE job = ? AND revision = ? AND segment = ?",
            ((start, self.job.id, self.job.revision, index) for index, start in enumerate(starts)),
        )

    def freeze_flaws(self) -> None:
        """Copy the flaws of a job that is done to the table `flaws`, which counts segments from 1."""
        if self.count():
            self._run("DELETE FROM flaws WHERE job = :job")
            self._run(f"INSERT INTO flaws SELECT job, segment + 1, {_FLAW} FROM {_PLACED} WHERE {_IS_FLAWED}")

    def count(self) -> int:
        return int(self._run(f"SELECT count(*) FROM segments WHERE {_OWN}").fetchone()[0])

    def key_of(self, index: int) -> str | None:
        row = self._run(f"SELECT key FROM segments WHERE {_OWN} AND segment = :index", index=index).fetchone()
        try:
            return row and bytes.fromhex(row[0]).hex()  # A damaged key could name any file.
        except (ValueError, TypeError):
            raise damaged_record() from None

    def first_with(self, key: str) -> tuple[int, int] | None:
        """The index of the first segment that has this key, and its offset in the text."""
        query = f"SELECT segment, text_start FROM segments WHERE {_OWN} AND key = :key ORDER BY segment"
        row = self._run(query, key=key).fetchone()
        return (row[0], row[1]) if row else None

    def texts(self) -> list[str]:
        return [str(text) for (text,) in self._run(f"SELECT text FROM segments WHERE {_OWN} ORDER BY segment")]

    def page(
        self, offset: int, limit: int, *, only_flawed: bool = False, among: Sequence[int] | None = None
    ) -> list[ListedSegment]:
        is_among = "TRUE" if among is None else "segment IN (SELECT value FROM json_each(:among))"
        rows = self._run(
            f"SELECT * FROM {_PLACED} WHERE {_IS_FLAWED if only_flawed else 'TRUE'} AND {is_among}"
            " ORDER BY segment LIMIT :limit OFFSET :offset",
            among=json.dumps(among),
            limit=limit,
            offset=offset,
        )
        try:
            return [ListedSegment.model_validate(dict(row)) for row in rows]
        except ValidationError:
            raise damaged_record() from None

    def details(self) -> JobDetails:
        """Raises ValidationError for a damaged row."""
        count = self.count()
        is_live = bool(count) and self.job.status is not JobStatus.DONE
        truncated, doubtful = (self._flaws(kind, is_live=is_live) for kind in ("truncated", "doubt IS NOT NULL"))
        return JobDetails(count, truncated, doubtful, self._chapters() if self.job.metadata.chapters else {})

    def _flaws(self, condition: str, *, is_live: bool) -> Flaws:
        counted = f"segments WHERE {_OWN}" if is_live else "flaws WHERE job = :job"
        if not (count := self._run(f"SELECT count(*) FROM {counted} AND {condition}").fetchone()[0]):
            return Flaws()
        rows = self._run(
            f"SELECT {_FLAW} FROM {_PLACED if is_live else 'flaws'} WHERE job = :job AND {condition}"
            f" ORDER BY segment LIMIT {MAX_FLAWS_NAMED}"
        )
        return Flaws(count, tuple(SpokenSegment(**dict(_Flaw.model_validate(dict(row)))) for row in rows))

    def _chapters(self) -> dict[int, ChapterPlace]:
        when_whole = "CASE WHEN count(samples) = count(*) THEN"
        rows = self._run(
            f"SELECT chapter, min(segment) AS first_segment, {when_whole} min(start) END AS start,"
            f" {when_whole} max(end) END AS end FROM {_PLACED} GROUP BY chapter"
        )
        checked = (_ChapterRow.model_validate(dict(row)) for row in rows)
        return {row.chapter: ChapterPlace(row.first_segment, row.start, row.end) for row in checked}

    def _add_to_totals(self, condition: str, index: str = "", **values: object) -> None:
        self._run(
            "UPDATE jobs SET (segments, samples, text_end) = ("
            " SELECT jobs.segments + count(*), jobs.samples + total(pause + samples), jobs.text_end + total(characters)"
            f" FROM segments {index} WHERE {_OWN} AND {condition}) WHERE id = :job",
            **values,
        )

    def _run(self, statement: str, **values: object) -> sqlite3.Cursor:
        return self._database.execute(statement, {"job": self.job.id, "revision": self.job.revision, **values})
