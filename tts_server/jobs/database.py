"""The jobs' SQLite file: opening it for one server alone, and reading a job from its row."""

import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, Json, model_validator

from tts_server.books.length import guess_seconds
from tts_server.errors import InvalidInput, NotReady, StorageError, TTSError
from tts_server.jobs.folder import JOB_ID
from tts_server.jobs.job import (
    ENDINGS,
    OWNER,
    Job,
    JobStatus,
    Metadata,
    SpokenTotals,
    StoredCount,
    StoredSeconds,
    for_files,
)
from tts_server.jobs.migrations import schema_upgrade
from tts_server.speech.options import Options

LOCK_WAIT = 0.05
# `fallbacks` holds the revision that is not in `jobs`: the finished one during a redo, and a redo that has stopped.
SELECT_JOBS = "SELECT *, (SELECT revision FROM fallbacks WHERE job = id) AS other_revision FROM jobs"


def connect(path: Path) -> sqlite3.Connection:
    """The connection holds the file's lock until it is closed or its process dies. That lock guards the folder."""
    connection = sqlite3.connect(path, timeout=LOCK_WAIT, check_same_thread=False)
    try:
        _prepare(connection)
    except BaseException as error:
        connection.close()
        if isinstance(error, sqlite3.OperationalError) and error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise NotReady(
                "Another server is running the jobs in this data_dir. Use that one, or give each its own data_dir.",
                code="data_dir_in_use",
            ) from None
        raise
    return connection


def _prepare(connection: sqlite3.Connection) -> None:
    connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    upgrade = schema_upgrade(version)  # First, so that a file that is refused is left as it is.
    # A short log is soon written over in place, so the database seldom needs room that a full disk would deny it.
    connection.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 32; PRAGMA synchronous = FULL;"
        "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
    )
    connection.executescript(upgrade)
    # One value that is not UTF-8 would fail every query that meets it.
    connection.text_factory = lambda data: data.decode(errors="replace")
    connection.row_factory = sqlite3.Row


class _JobRow(BaseModel):
    """A row of `SELECT_JOBS`, which may be damaged in any column."""

    model_config = ConfigDict(allow_inf_nan=False)

    id: str = Field(pattern=f"^{JOB_ID.pattern}$", strict=True)
    owner: str = Field(pattern=f"^{OWNER.pattern}$", strict=True)
    options: Json[Options]
    characters: int = Field(gt=0)
    created_at: StoredSeconds
    status: JobStatus
    segments: StoredCount
    samples: StoredCount
    text_end: StoredCount
    ended_at: StoredSeconds | None
    error_code: str | None
    error_message: str | None
    expected_seconds: StoredSeconds | None
    about: Json[Metadata]
    voices: Json[tuple[str, ...]]
    revision: StoredCount
    other_revision: StoredCount | None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        for_files(self.options).encoding()
        if self.status is JobStatus.RUNNING or (self.status in ENDINGS) != (self.ended_at is not None):
            raise ValueError("the status does not fit the time of the end")
        if not (self.options.voice and self.options.format):
            raise ValueError("the options are not whole")
        return self


def job_of(row: Mapping[str, object], ttl: float | None) -> Job:
    """A damaged row gives a job that has failed."""
    try:
        stored = _JobRow.model_validate(row)
    except (ValueError, InvalidInput):
        return damaged_job(str(row["id"]), str(row["owner"]))
    is_done, ended_at = stored.status is JobStatus.DONE, stored.ended_at
    return Job(
        stored.id,
        stored.owner,
        stored.options,
        stored.characters,
        stored.created_at,
        stored.status,
        stored.about,
        SpokenTotals(stored.samples, stored.text_end),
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
    return Job(job_id, owner, options, 1, 0.0, JobStatus.FAILED, error=damaged_record(), is_damaged=True)
