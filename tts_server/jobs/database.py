"""Open the jobs' SQLite file, for one server alone."""

import sqlite3
from pathlib import Path

from tts_server.errors import NotReady, StorageError

FORMAT_VERSION = 1
LOCK_WAIT = 0.05

_SCHEMA = f"""
BEGIN;
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    options TEXT NOT NULL,
    characters INTEGER NOT NULL,
    created_at REAL NOT NULL,
    status TEXT NOT NULL DEFAULT 'queued',
    segments INTEGER NOT NULL DEFAULT 0,
    samples INTEGER NOT NULL DEFAULT 0,
    text_end INTEGER NOT NULL DEFAULT 0,
    setbacks INTEGER NOT NULL DEFAULT 0,
    ended_at REAL,
    error_code TEXT,
    error_message TEXT
);
CREATE INDEX jobs_by_end ON jobs (ended_at);
CREATE TABLE times (
    job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    segment INTEGER NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    PRIMARY KEY (job, segment)
) WITHOUT ROWID;
CREATE TABLE truncations (
    job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    segment INTEGER NOT NULL,
    text TEXT NOT NULL,
    text_start INTEGER NOT NULL,
    text_end INTEGER NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    PRIMARY KEY (job, segment)
) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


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
    if version > FORMAT_VERSION:
        raise StorageError(
            f"The jobs in data_dir have format version {version}, but this release reads only up to {FORMAT_VERSION}. "
            "Upgrade tts-server, or give it another data_dir.",
            code="newer_job_format",
        )
    # A short log is soon written over in place, so the database seldom needs room that a full disk would deny it.
    connection.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 32; PRAGMA synchronous = FULL;"
        "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
    )
    if version == 0:
        connection.executescript(_SCHEMA)
    connection.row_factory = sqlite3.Row
