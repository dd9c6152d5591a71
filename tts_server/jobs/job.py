"""The `Job` record, and the smaller records that describe a job."""

import re
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Annotated, NamedTuple, Self

from pydantic import BaseModel, Field

from tts_server.audio.formats import Encoding
from tts_server.books.book import Stage, all_chapters, has_opening
from tts_server.documents import Chapter, Document, Omission
from tts_server.errors import TTSError
from tts_server.logs import job_label
from tts_server.speech.options import Options
from tts_server.timing import SpokenSegment

# The file and the captions are still to be written when the last word has been spoken.
MAX_PROGRESS_BEFORE_DONE = 0.99
OWNER = re.compile("([0-9a-f]{64})?")

# The ranges outside which a value in the database counts as damaged.
StoredCount = Annotated[int, Field(ge=0)]
StoredSeconds = Annotated[float, Field(ge=0, le=1e11)]


class JobStatus(StrEnum):
    """The state that a job is in."""

    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


ENDINGS = (JobStatus.DONE, JobStatus.FAILED, JobStatus.CANCELLED)


class JobOrigin(BaseModel, frozen=True):
    """The upload that a job was made from, by which a person tells it from others."""

    file_name: str | None = None
    chosen_chapters: str | None = None


class Metadata(BaseModel, frozen=True):
    """The facts of a job's document, without its text and its picture. The column `about` holds them."""

    title: str | None = None
    author: str | None = None
    narrator: str | None = None
    language: str | None = None
    cover: str | None = None
    """The picture's media type."""
    cover_bytes: int = 0
    cover_revision: StoredCount = 0
    """The revision that brought the picture."""
    source_bytes: int = 0
    """The size of the EPUB that is kept for a read-along export."""
    chapters: tuple[Chapter, ...] = ()
    has_opening: bool = False
    """Whether the first chapter is the text before any heading, which is named after the book."""
    left_out: dict[str, int] = {}
    unchosen: dict[int, str] = {}
    omissions: tuple[Omission, ...] = ()
    encoding: str | None = None
    is_manuscript: bool = False
    """False for a job of an earlier release, whose redos and captions must read its text as its script did."""
    is_converted: bool = False
    origin: JobOrigin = JobOrigin()
    last_redo: str | None = None
    """The name of the record in the job's history from which its last redo is undone."""

    @classmethod
    def of(cls, document: Document, origin: JobOrigin | None = None) -> Self:
        return cls(
            language=document.language,
            source_bytes=len(document.source or b""),
            chapters=all_chapters(document),
            has_opening=has_opening(document),
            left_out=dict(document.left_out),
            unchosen=dict(document.unchosen),
            omissions=document.omissions,
            encoding=document.encoding,
            is_manuscript=document.is_manuscript,
            is_converted=document.is_converted,
            origin=origin or JobOrigin(),
        ).with_tags_of(document)

    def with_tags_of(self, document: Document) -> Self:
        chapters = self.chapters
        if self.has_opening and chapters and document.title != self.title:
            chapters = (replace(chapters[0], title=document.title or ""), *chapters[1:])
        tags = {
            "title": document.title,
            "author": document.author,
            "narrator": document.narrator,
            "cover": document.cover.media_type if document.cover else None,
            "cover_bytes": len(document.cover.data) if document.cover else 0,
            "chapters": chapters,
        }
        return self.model_copy(update=tags)


def for_files(options: Options) -> Options:
    """A job's options as its files are written with them. The volume is in the recordings, so any loudness goes."""
    return options.model_copy(update={"volume": 1.0})


@dataclass(frozen=True)
class SpokenTotals:
    """The amount of a job that is safely recorded."""

    samples: int = 0
    characters: int = 0


@dataclass(frozen=True)
class Job:
    """A long document to speak, and how far that has got."""

    id: str = field(repr=False)
    """On a server without keys it is the job's only secret, so logs and traces get the `label`."""
    owner: str
    options: Options
    """With the voice, its sampling, the format and the sample rate filled in, so that no later default changes them."""
    characters: int
    created_at: float
    status: JobStatus = JobStatus.QUEUED
    metadata: Metadata = field(default_factory=Metadata)
    spoken: SpokenTotals = SpokenTotals()
    expected_seconds: float = 0.0
    expires_at: float | None = None
    error: TTSError | None = None
    voices: tuple[str, ...] = ()
    """The voices that its unspoken segments need."""
    revision: int = 0
    """The number of its wording and form. Each redo and each export makes the next."""
    fallback: int | None = None
    """During a redo, the last finished revision. It is served meanwhile, and comes back if the redo stops."""
    stopped_redo: int | None = None
    """In a job that is done, the revision of a redo that failed or was cancelled. A resume goes on with it."""
    stage: Stage | None = None
    """Only while it runs."""
    seconds_left: float | None = None
    """In that stage, once its speed is known."""
    is_damaged: bool = False
    """Its row cannot be read. It counts as failed, but its files are kept."""

    def belongs_to(self, identity: str) -> bool:
        """If the owner itself is damaged, whoever has the id may see that, and delete the job."""
        return self.owner == identity or not OWNER.fullmatch(self.owner)

    @property
    def has_ended(self) -> bool:
        return self.status in ENDINGS

    @property
    def label(self) -> str:
        return job_label(self.id)

    @property
    def can_resume(self) -> bool:
        if self.status is JobStatus.DONE:
            return self.stopped_redo is not None
        return self.status in (JobStatus.PAUSED, JobStatus.FAILED, JobStatus.CANCELLED) and not self.is_damaged

    @property
    def finished_revision(self) -> int | None:
        return self.revision if self.status is JobStatus.DONE else self.fallback

    @property
    def revisions(self) -> set[int]:
        """The revisions whose files are needed."""
        return {number for number in (self.revision, self.fallback, self.stopped_redo) if number is not None}

    @property
    def next_revision(self) -> int:
        """No number is used twice, so one always means the same wording."""
        return max(self.revisions) + 1

    @property
    def encoding(self) -> Encoding:
        return for_files(self.options).encoding()

    @property
    def form(self) -> tuple[object, ...]:
        """All that an export can change."""
        about = self.metadata
        tags = about.title, about.author, about.narrator, about.cover, about.cover_revision
        return self.encoding, self.options.loudness, *tags

    @property
    def needs_engine(self) -> bool:
        """False for an export or an undo, or any other revision whose segments are all recorded."""
        return not self.revision or bool(self.voices)

    @property
    def needed_voices(self) -> list[str]:
        return [*self.options.voices_named, *self.voices] if self.needs_engine else []

    @property
    def progress(self) -> float:
        if self.status is JobStatus.DONE:
            return 1.0
        return min(self.spoken.characters / self.characters, MAX_PROGRESS_BEFORE_DONE)


@dataclass(frozen=True)
class Flaws:
    """The segments of a job that have one kind of flaw."""

    count: int = 0
    first: tuple[SpokenSegment, ...] = ()


class ChapterPlace(NamedTuple):
    """The place of a chapter in its job. It has times once all of it is spoken."""

    first_segment: int | None = None
    start: float | None = None
    end: float | None = None


@dataclass(frozen=True)
class JobDetails:
    """The facts about a job that take a look at all its segments, and so are not in `Job`."""

    segments: int = 0
    truncated: Flaws = Flaws()
    doubtful: Flaws = Flaws()
    chapters: dict[int, ChapterPlace] = field(default_factory=dict)
