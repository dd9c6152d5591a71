"""Make a job of its row in the database, which may be damaged in any column."""

import sqlite3
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, Json, model_validator

from tts_server.alignment.timing import SpokenSegment
from tts_server.errors import InvalidInput, StorageError, TTSError
from tts_server.jobs.folder import JOB_ID
from tts_server.jobs.job import ENDINGS, OWNER, Checkpoint, Flaws, Job, Status
from tts_server.jobs.room import guess_seconds
from tts_server.speech.options import Options

FlawRows = tuple[int, Sequence[sqlite3.Row]]
"""How many there are, and the first of them."""

_Count = Annotated[int, Field(ge=0)]
_Seconds = Annotated[float, Field(ge=0, le=1e11)]


class _Flaw(BaseModel):
    text: str
    text_start: _Count
    text_end: _Count
    start: _Seconds
    end: _Seconds
    truncated: bool
    takes: _Count
    doubt: str | None


class _Row(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    id: str = Field(pattern=f"^{JOB_ID.pattern}$", strict=True)
    owner: str = Field(pattern=f"^{OWNER.pattern}$", strict=True)
    options: Json[Options]
    characters: int = Field(gt=0)
    created_at: _Seconds
    status: Status
    segments: _Count
    samples: _Count
    text_end: _Count
    ended_at: _Seconds | None
    error_code: str | None
    error_message: str | None
    expected_seconds: _Seconds | None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        self.options.encoding()
        if self.status is Status.RUNNING or (self.status in ENDINGS) != (self.ended_at is not None):
            raise ValueError("the status does not fit the time of the end")
        if not (self.options.voice and self.options.format):
            raise ValueError("the options are not whole")
        return self


def job_of(row: sqlite3.Row, ttl: float, truncated: FlawRows = (0, ()), doubtful: FlawRows = (0, ())) -> Job:
    """A damaged row gives a job that has failed."""
    try:
        stored = _Row.model_validate(dict(row))
        flaws = _flaws_of(*truncated), _flaws_of(*doubtful)
    except (ValueError, InvalidInput):
        return _damaged(row)
    return Job(
        stored.id,
        stored.owner,
        stored.options,
        stored.characters,
        stored.created_at,
        stored.status,
        Checkpoint(stored.segments, stored.samples, stored.text_end),
        expected_seconds=stored.expected_seconds or guess_seconds(stored.characters, stored.options),
        expires_at=None if stored.ended_at is None else max(stored.ended_at, stored.created_at) + ttl,
        error=TTSError(stored.error_message or "", code=stored.error_code) if stored.error_code else None,
        truncated=flaws[0],
        doubtful=flaws[1],
    )


def _flaws_of(count: int, rows: Sequence[sqlite3.Row]) -> Flaws:
    return Flaws(count, tuple(SpokenSegment(**dict(_Flaw.model_validate(dict(row)))) for row in rows))


def _damaged(row: sqlite3.Row) -> Job:
    error = StorageError("The job's record in data_dir is damaged. Delete the job, and send it again.")
    options = Options.model_validate({})
    return Job(str(row["id"]), str(row["owner"]), options, 1, 0.0, Status.FAILED, error=error, is_damaged=True)
