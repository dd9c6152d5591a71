"""What is known of a job."""

import re
from dataclasses import dataclass
from enum import StrEnum

from tts_server.alignment.timing import SpokenSegment
from tts_server.errors import TTSError
from tts_server.speech.options import Options

# The file and the captions are still to be written when the last word has been spoken.
MAX_PROGRESS_BEFORE_DONE = 0.99
OWNER = re.compile("([0-9a-f]{64})?")


class Status(StrEnum):
    """Where a job stands."""

    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


ENDINGS = (Status.DONE, Status.FAILED, Status.CANCELLED)


@dataclass(frozen=True)
class Checkpoint:
    """How far a job has safely come: the end of its last finished segment."""

    segments: int = 0
    samples: int = 0
    text_end: int = 0


@dataclass(frozen=True)
class Flaws:
    """The segments of a job that have one kind of flaw."""

    count: int = 0
    first: tuple[SpokenSegment, ...] = ()


@dataclass(frozen=True)
class Job:
    """A long document to speak, and how far that has got."""

    id: str
    owner: str
    options: Options
    """With the voice, its sampling, the format and the sample rate filled in, so that no later default changes them."""
    characters: int
    created_at: float
    status: Status = Status.QUEUED
    checkpoint: Checkpoint = Checkpoint()
    expected_seconds: float = 0.0
    expires_at: float | None = None
    error: TTSError | None = None
    truncated: Flaws = Flaws()
    doubtful: Flaws = Flaws()
    is_damaged: bool = False
    """Its row cannot be read. It counts as failed, but its files are kept."""

    def belongs_to(self, identity: str) -> bool:
        """If the owner itself is damaged, whoever has the id may see that, and delete the job."""
        return self.owner == identity or not OWNER.fullmatch(self.owner)

    @property
    def has_ended(self) -> bool:
        return self.status in ENDINGS

    @property
    def progress(self) -> float:
        if self.status is Status.DONE:
            return 1.0
        return min(self.checkpoint.text_end / self.characters, MAX_PROGRESS_BEFORE_DONE)
