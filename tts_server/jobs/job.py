"""The `Job` record, and the smaller records that describe a job."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, NamedTuple, Self

from pydantic import BaseModel, Field

from tts_server.books.book import Stage, all_chapters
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


class Metadata(BaseModel, frozen=True):
    """The facts of a job's document, without its text and its picture. The column `about` holds them."""

    title: str | None = None
    author: str | None = None
    language: str | None = None
    cover: str | None = None
    """The picture's media type."""
    cover_bytes: int = 0
    chapters: tuple[Chapter, ...] = ()
    left_out: dict[str, int] = {}
    omissions: tuple[Omission, ...] = ()
    encoding: str | None = None
    is_manuscript: bool = False
    """False for a job of an earlier release, whose redos and captions must read its text as its script did."""

    @classmethod
    def of(cls, document: Document) -> Self:
        return cls(
            title=document.title,
            author=document.author,
            language=document.language,
            cover=document.cover.media_type if document.cover else None,
            cover_bytes=len(document.cover.data) if document.cover else 0,
            chapters=all_chapters(document),
            left_out=dict(document.left_out),
            omissions=document.omissions,
            encoding=document.encoding,
            is_manuscript=document.is_manuscript,
        )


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
    """The number of its wording. Each redo makes the next."""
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
    def needed_voices(self) -> list[str]:
        options = self.options
        return [*filter(None, (options.voice, options.dialogue_voice)), *options.cast.values(), *self.voices]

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
