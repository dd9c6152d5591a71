"""Make a job of its row in the database, which may be damaged in any column."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, Json, model_validator

from tts_server.errors import InvalidInput, StorageError, TTSError
from tts_server.jobs.folder import JOB_ID
from tts_server.jobs.job import ENDINGS, OWNER, About, Job, Spoken, Status
from tts_server.jobs.room import guess_seconds
from tts_server.speech.options import Options

# `fallbacks` holds the revision that is not in `jobs`: the finished one during a redo, and a redo that has stopped.
JOBS = "SELECT *, (SELECT revision FROM fallbacks WHERE job = id) AS other_revision FROM jobs"

Count = Annotated[int, Field(ge=0)]
Seconds = Annotated[float, Field(ge=0, le=1e11)]


class _Row(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    id: str = Field(pattern=f"^{JOB_ID.pattern}$", strict=True)
    owner: str = Field(pattern=f"^{OWNER.pattern}$", strict=True)
    options: Json[Options]
    characters: int = Field(gt=0)
    created_at: Seconds
    status: Status
    segments: Count
    samples: Count
    text_end: Count
    ended_at: Seconds | None
    error_code: str | None
    error_message: str | None
    expected_seconds: Seconds | None
    about: Json[About]
    voices: Json[tuple[str, ...]]
    revision: Count
    other_revision: Count | None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        self.options.encoding()
        if self.status is Status.RUNNING or (self.status in ENDINGS) != (self.ended_at is not None):
            raise ValueError("the status does not fit the time of the end")
        if not (self.options.voice and self.options.format):
            raise ValueError("the options are not whole")
        return self


def job_of(row: Mapping[str, object], ttl: float | None) -> Job:
    """A damaged row gives a job that has failed."""
    try:
        stored = _Row.model_validate(row)
    except (ValueError, InvalidInput):
        return damaged_job(str(row["id"]), str(row["owner"]))
    is_done, ended_at = stored.status is Status.DONE, stored.ended_at
    return Job(
        stored.id,
        stored.owner,
        stored.options,
        stored.characters,
        stored.created_at,
        stored.status,
        stored.about,
        Spoken(stored.samples, stored.text_end),
        expected_seconds=stored.expected_seconds or guess_seconds(stored.characters, stored.options),
        expires_at=None if ended_at is None or ttl is None else max(ended_at, stored.created_at) + ttl,
        error=TTSError(stored.error_message or "", code=stored.error_code) if stored.error_code else None,
        voices=stored.voices,
        revision=stored.revision,
        fallback=None if is_done else stored.other_revision,
        stopped_redo=stored.other_revision if is_done else None,
    )


def damaged_record() -> StorageError:
    return StorageError("The job's record in data_dir is damaged. Delete the job, and send it again.")


def damaged_job(job_id: str, owner: str) -> Job:
    options = Options.model_validate({})
    return Job(job_id, owner, options, 1, 0.0, Status.FAILED, error=damaged_record(), is_damaged=True)
