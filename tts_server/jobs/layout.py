"""A script and its recordings as rows of the `segments` table, which answers for them without a look at the files."""

from typing import NamedTuple

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.books.book import Book, samples_of
from tts_server.books.chapters import by_chapter
from tts_server.jobs.job import Job
from tts_server.text import Pause


class SegmentRow(NamedTuple):
    """In the order of the table's columns. Lengths are in samples."""

    key: str
    chapter: int
    text: str
    text_start: int
    text_end: int
    characters: int
    """From the end of the segment before it."""
    voice: str
    pause: int
    """Before it."""
    expected: int
    samples: int | None = None
    """None until it is spoken."""
    truncated: bool = False
    takes: int = 0
    doubt: str | None = None


def lay_out(book: Book, job: Job) -> list[SegmentRow]:
    rows: list[SegmentRow] = []
    pause = 0
    for chapter, entry in by_chapter(book.entries(), job.about.chapters):
        if isinstance(entry, Pause):
            pause += samples_of(entry)
            continue
        segment = entry.segment
        place = segment.text, segment.start, segment.end, segment.end - (rows[-1].text_end if rows else 0)
        expected = round(segment.expected_seconds / (segment.style.speed or job.options.speed) * SAMPLE_RATE)
        row = SegmentRow(entry.key, chapter, *place, str(segment.style.voice or job.options.voice), pause, expected)
        if kept := book.recordings.find(entry.key):
            row = row._replace(samples=kept.samples, truncated=kept.truncated, takes=kept.takes, doubt=kept.doubt)
        rows.append(row)
        pause = 0
    return rows
