"""Write the text and script of a job's next revision. The job itself goes on meanwhile. Blocks."""

from dataclasses import replace
from typing import NamedTuple

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.books.recordings import RecordingKeys
from tts_server.books.redo import Redo, RedoPlan
from tts_server.books.script import write_script
from tts_server.books.threads import Throttle
from tts_server.config.tables import merge_pronunciations
from tts_server.documents.upload import storable
from tts_server.errors import InvalidInput
from tts_server.jobs.job import Job, SpokenTotals
from tts_server.jobs.runner import job_splitter
from tts_server.jobs.segments import SegmentRow, lay_out
from tts_server.jobs.store import JobStore
from tts_server.jobs.uploads import check_length
from tts_server.speech.options import Options, parse
from tts_server.speech.service import Service


class RedoDraft(NamedTuple):
    job: Job
    rows: list[SegmentRow]
    new_characters: int
    """In the segments that the redo adds to what is spoken."""


def write_draft(job: Job, redo: Redo, service: Service, store: JobStore, throttle: Throttle) -> RedoDraft:
    """Raises InvalidInput, and may then have left files."""
    store.check_script(job)
    book, document = store.book(job, throttle), store.folder(job.id).document(job)
    successor = RedoPlan(book, document, replace(redo, text=redo.text and storable(redo.text)))
    text = successor.document.text
    check_length(len(text))
    pronunciations = merge_pronunciations(job.options.pronunciations, redo.pronunciations)
    options = parse(Options, job.options.model_dump() | {"pronunciations": pronunciations})
    about = job.about.model_copy(update={"chapters": successor.document.chapters})
    revised = replace(job, revision=job.next_revision, options=options, characters=len(text), about=about)

    files = store.files(revised)
    files.create(text)
    splitter = job_splitter(service, options, service.keys.owner(job.owner))
    write_script(files.script, successor.entries(splitter, RecordingKeys(service, options), revised.revision))
    files.sync()

    rows = lay_out(store.book(revised, throttle), revised)
    earlier = {line.key for line in book.lines()}
    new_characters = sum(len(row.text) for row in rows if row.key not in earlier)
    if not new_characters and text == document.text:
        message = "These pronunciations change no segment. Check their spelling against the text."
        raise InvalidInput(message, field="pronunciations")
    unspoken = sum(row.expected for row in rows if row.samples is None)
    seconds = max(splitter.seconds, job.expected_seconds, (job.spoken.samples + unspoken) / SAMPLE_RATE)
    spoken = SpokenTotals(round(seconds * SAMPLE_RATE) - unspoken)
    return RedoDraft(replace(revised, expected_seconds=seconds, spoken=spoken), rows, new_characters)
