"""A job's segments as a proofreader asks for them: listed, searched, and heard take by take. Everything here blocks."""

from typing import NamedTuple

from tts_server.books.recordings import RecordingLost
from tts_server.books.search import segments_holding
from tts_server.books.takes import KeptTake, line_at, listed_takes
from tts_server.errors import Conflict, NotFound
from tts_server.jobs.job import Job
from tts_server.jobs.results import once_spoken
from tts_server.jobs.segments import ListedSegment
from tts_server.jobs.store import JobStore
from tts_server.utils.work import WorkContext


class SegmentQuery(NamedTuple):
    """A request for a page of a job's segments."""

    offset: int
    limit: int
    only_flawed: bool = False
    search: str = ""
    """The words in a row that each must hold, or hold a part of."""


def found_segments(
    store: JobStore, job: Job, query: SegmentQuery, work: WorkContext
) -> tuple[Job, list[ListedSegment]]:
    """The page, and the job with the revision that it belongs to."""
    matches, searched = None, None
    while True:
        with store.segments(job) as segments:
            if not query.search or segments.job.revision == searched:
                page = segments.page(query.offset, query.limit, only_flawed=query.only_flawed, among=matches)
                return segments.job, page
            searched, texts = segments.job.revision, segments.texts()
        # Outside the transaction, which would hold up every other job. So a redo may come in between.
        matches = segments_holding(query.search, work.steps(texts))


def takes_of(store: JobStore, job: Job, index: int, work: WorkContext) -> list[KeptTake]:
    store.check_script(job)
    book = store.book(job, work)
    if (line := line_at(book, index)) is None:
        raise _no_segment(store, job, index)
    return listed_takes(line, book.recordings, job.options)


def segment_as_wav(store: JobStore, job: Job, index: int) -> bytes:
    with store.segments(job) as segments:
        if (key := segments.key_of(index)) is None:
            raise _no_segment(store, job, index)
    return _as_wav(store, job, key)


def take_as_wav(store: JobStore, job: Job, index: int, number: int, work: WorkContext) -> bytes:
    if number >= len(takes := takes_of(store, job, index, work)):
        raise NotFound(f"There is no take {number}: the segment has {len(takes)}, and the first is 0.")
    if (take := takes[number]).current:
        return _as_wav(store, job, take.key)
    try:
        return _as_wav(store, job, take.key)
    except (RecordingLost, Conflict):
        message = "This take was replaced before it was spoken, or its audio is gone. Put it back to have it spoken."
        raise Conflict(message, code="not_spoken") from None


def _as_wav(store: JobStore, job: Job, key: str) -> bytes:
    with once_spoken(job, "segment"):
        return store.folder(job.id).recordings.wav(key)


def _no_segment(store: JobStore, job: Job, index: int) -> NotFound:
    with store.segments(job) as segments:
        return NotFound(f"There is no segment {index}: the job has {segments.count()}, and the first is 0.")
