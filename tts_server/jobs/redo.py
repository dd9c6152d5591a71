"""The draft of a redo: the text and script of a job's next revision, written while the job itself goes on."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.auth import Caller
from tts_server.books.book import samples_of
from tts_server.books.redo import Edition, Redo, revise
from tts_server.documents.upload import storable
from tts_server.jobs.job import Job, SpokenTotals
from tts_server.jobs.limits import JobLimits, check_length, job_splitter
from tts_server.jobs.segments import SegmentRow, segment_rows
from tts_server.jobs.store import JobStore
from tts_server.speech.items import check_duration
from tts_server.speech.service import Service
from tts_server.text import Pause
from tts_server.utils.work import WorkContext


class RevisionDraft(NamedTuple):
    """A revision whose files are written, and which the store has yet to adopt."""

    job: Job
    rows: list[SegmentRow]
    new_characters: int = 0
    """The length of the segments that it has to speak anew, which is charged to the caller."""


def speaks(redo: Redo) -> bool:
    """False for an undo, and for a take that is put back. Those are free, and need no engine."""
    return not redo.undo and redo.take is None


def draft_redo(
    job: Job, redo: Redo, caller: Caller, service: Service, store: JobStore, limits: JobLimits, work: WorkContext
) -> RevisionDraft:
    """Blocks. Raises InvalidInput, and may then have left files for `JobStore.discard_draft`."""
    store.check_script(job)
    folder, book, metadata = store.folder(job.id), store.book(job, work), job.metadata
    if redo.voice is not None:
        redo = replace(redo, voice=service.voices_for(caller).find(redo.voice).name)
    files, owner = folder.revision(job.next_revision), service.keys.owner(job.owner)
    files.path.mkdir(exist_ok=True)
    edition = revise(
        book,
        Edition(folder.document(job), job.options, metadata.last_redo),
        replace(redo, text=redo.text and storable(redo.text)),
        script=files.script,
        history=folder.history,
        service=service,
        splitter_for=partial(job_splitter, service, limits, caller=owner, manuscript=metadata.is_manuscript),
        retake=job.next_revision,
    )
    text = edition.document.text
    check_length(len(text))
    folder.sync_history()
    files.create(text)
    metadata = metadata.model_copy(update={"chapters": edition.document.chapters, "last_redo": edition.last_redo})
    revised = replace(job, revision=job.next_revision, options=edition.options, characters=len(text), metadata=metadata)

    new_book = store.book(revised, work)
    rows = segment_rows(new_book, revised)
    pauses = sum(samples_of(entry) for entry in new_book.entries() if isinstance(entry, Pause))
    spoken = pauses + sum(row.samples or 0 for row in rows)
    seconds = (spoken + sum(row.expected for row in rows if row.samples is None)) / SAMPLE_RATE
    revised = replace(revised, expected_seconds=seconds, spoken=SpokenTotals(spoken))
    if not speaks(redo):
        return RevisionDraft(revised, rows)

    earlier = {line.key for line in book.lines()}
    new_rows = [row for row in rows if row.samples is None and row.key not in earlier]
    if new_rows and seconds > job.expected_seconds:
        check_duration(seconds, service.settings.max_job_hours)
    for voice in {row.voice for row in new_rows}:  # The key may have lost one that an earlier redo chose.
        service.voices_for(caller).find(voice)
    return RevisionDraft(revised, rows, sum(len(row.text) for row in new_rows))
