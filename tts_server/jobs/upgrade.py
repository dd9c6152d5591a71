"""Cut the audio of a job that format version 1, 2 or 3 had begun into recordings."""

import os
import sqlite3
from collections.abc import Sequence

from pydantic import BaseModel, Json, ValidationError

from tts_server.audio.pcm import BYTES_PER_SAMPLE, SAMPLE_RATE
from tts_server.books.book import Book
from tts_server.jobs.folder import Folder, work_lost
from tts_server.jobs.rows import Count, Seconds
from tts_server.text import Segment
from tts_server.timing import SpokenSegment, SpokenWord, TimedSegment, TimingSource

OLD_TIMES = """
SELECT times.start, times.end, words, coalesce(truncated, 0) AS truncated, coalesce(takes, 1) AS takes, doubt
FROM times LEFT JOIN flaws USING (job, segment) WHERE job = ? ORDER BY segment
"""


class _Times(BaseModel):
    start: Seconds
    end: Seconds
    words: Json[list[tuple[str, int, int, float, float, TimingSource]]]
    truncated: bool
    takes: Count
    doubt: str | None


def upgrade(folder: Folder, book: Book, old_times: Sequence[sqlite3.Row]) -> None:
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
