"""The draft of a redo: the text and script of a job's next revision, written while the job itself goes on."""

from dataclasses import replace
from typing import NamedTuple

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.books.recordings import RecordingKeys
from tts_server.books.redo import Redo, RedoPlan
from tts_server.books.script import write_script
from tts_server.config.tables import merge_pronunciations
from tts_server.documents.upload import storable
from tts_server.errors import InvalidInput
from tts_server.jobs.job import Job, SpokenTotals
from tts_server.jobs.limits import JobLimits, check_length, job_splitter
from tts_server.jobs.segments import SegmentRow, segment_rows
from tts_server.jobs.store import JobStore
from tts_server.speech.options import Options, parse
from tts_server.speech.service import Service
from tts_server.utils.work import WorkContext


class RevisionDraft(NamedTuple):
    """A revision whose files are written, and which the store has yet to adopt."""

    job: Job
    rows: list[SegmentRow]
    new_characters: int
    """The length of the segments that the redo adds, which is charged to the caller."""


def draft_redo(
    job: Job, redo: Redo, service: Service, store: JobStore, limits: JobLimits, work: WorkContext
) -> RevisionDraft:
    """Blocks. Raises InvalidInput, and may then have left files for `JobStore.discard_draft`."""
    store.check_script(job)
    book, document = store.book(job, work), store.folder(job.id).document(job)
    plan = RedoPlan(book, document, replace(redo, text=redo.text and storable(redo.text)))
    text = plan.document.text
    check_length(len(text))
    pronunciations = merge_pronunciations(job.options.pronunciations, redo.pronunciations)
    options = parse(Options, job.options.model_dump() | {"pronunciations": pronunciations})
    metadata = job.metadata.model_copy(update={"chapters": plan.document.chapters})
    revised = replace(job, revision=job.next_revision, options=options, characters=len(text), metadata=metadata)

    files = store.files(revised)
    files.create(text)
    owner = service.keys.owner(job.owner)
    splitter = job_splitter(service, limits, options, owner, manuscript=metadata.is_manuscript)
    write_script(files.script, plan.entries(splitter, RecordingKeys(service, options), revised.revision))
    files.sync()

    rows = segment_rows(store.book(revised, work), revised)
    earlier = {line.key for line in book.lines()}
    new_characters = sum(len(row.text) for row in rows if row.key not in earlier)
    if not new_characters and text == document.text:
        message = "These pronunciations change no segment. Check their spelling against the text."
        raise InvalidInput(message, field="pronunciations")
    unspoken = sum(row.expected for row in rows if row.samples is None)
    seconds = max(splitter.seconds, job.expected_seconds, (job.spoken.samples + unspoken) / SAMPLE_RATE)
    spoken = SpokenTotals(round(seconds * SAMPLE_RATE) - unspoken)
    return RevisionDraft(replace(revised, expected_seconds=seconds, spoken=spoken), rows, new_characters)
