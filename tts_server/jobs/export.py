"""The draft of an export: a job's next revision, with the same speech in another format or under other tags."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.documents.own_tags import OwnTags
from tts_server.errors import InvalidInput
from tts_server.jobs.folder import recording_damaged
from tts_server.jobs.job import Job, JobStatus, for_files
from tts_server.jobs.redo import RevisionDraft
from tts_server.jobs.segments import segment_rows
from tts_server.jobs.store import JobStore
from tts_server.speech.options import Options
from tts_server.utils.work import WorkContext

FILE_OPTIONS = {"format", "loudness", "bitrate", "sample_rate"}


@dataclass(frozen=True)
class Export:
    """A request to write a job's results again. What it does not name stays as it is."""

    options: Mapping[str, object] = field(default_factory=dict)
    """Valid values for some of `FILE_OPTIONS`. None stands for the default."""
    tags: OwnTags = field(default_factory=OwnTags)
    revision: int | None = None
    """The revision that was proofed. If the job has another by now, the export is refused."""


def draft_export(job: Job, export: Export, store: JobStore, work: WorkContext) -> RevisionDraft:
    """Blocks. Raises InvalidInput and StorageError, and may then have left files for `JobStore.discard_draft`."""
    store.check_script(job)
    folder, number = store.folder(job.id), job.next_revision
    options = exported_options(job.options, export.options)
    for_files(options).encoding().check_installed()
    rows = segment_rows(store.book(job, work), job)
    seconds = job.expected_seconds
    if job.status is JobStatus.DONE:
        if any(row.samples is None for row in rows):
            raise recording_damaged()
        seconds = job.spoken.samples / SAMPLE_RATE

    metadata = job.metadata.with_tags_of(export.tags.applied_to(folder.document(job)))
    if export.tags.cover:
        folder.add_cover(number, export.tags.cover)
        metadata = metadata.model_copy(update={"cover_revision": number})
    folder.revision(number).copy_wording(store.files(job))
    revised = replace(job, revision=number, options=options, metadata=metadata, expected_seconds=seconds)
    return RevisionDraft(revised, rows)


def exported_options(options: Options, given: Mapping[str, object]) -> Options:
    """The options with the given ones in their place. Raises InvalidInput if those do not go together.

    A sample rate or a bitrate that is not given stays only if it was the user's choice, and fits the new format.
    """
    if for_files(options.model_copy(update={"sample_rate": None})).encoding() == for_files(options).encoding():
        options = options.model_copy(update={"sample_rate": None})
    for dropped in ((), ("bitrate",), ("sample_rate",)):
        with suppress(InvalidInput):
            return _changed(options, {**dict.fromkeys(dropped), **given})
    return _changed(options, {"bitrate": None, "sample_rate": None, **given})


def _changed(options: Options, changes: Mapping[str, object]) -> Options:
    options = options.model_copy(update=changes)
    encoding = for_files(options).encoding("wav")
    return options.model_copy(update={"format": encoding.name, "sample_rate": encoding.sample_rate})
