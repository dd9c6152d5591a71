"""All that is kept of jobs: a database, and a folder for each. Every method blocks, and suits any thread."""

import contextlib
import re
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from tts_server.alignment.timing import SpokenSegment
from tts_server.errors import NotReady, Overloaded, TTSError
from tts_server.jobs.database import connect
from tts_server.jobs.folder import Folder
from tts_server.jobs.job import Checkpoint, Job, Status
from tts_server.speech.options import Options

MAX_UNFINISHED_JOBS = 100
MAX_TRUNCATIONS_NAMED = 1_000
ROWS_AT_A_TIME = 256
MAX_TTL_SECONDS = 1e11
_JOB_ID = re.compile(r"[0-9a-f]{32}")


class Store:
    """Keeps jobs under data_dir, in a database and a folder for each."""

    def __init__(self, data_dir: Path, ttl_hours: float) -> None:
        self._root = data_dir / "jobs"
        self._database = self._root / "jobs.sqlite"
        self._ttl = min(ttl_hours * 3600, MAX_TTL_SECONDS)
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._closed = False

    def folder(self, job_id: str) -> Folder:
        return Folder(self._root / job_id)

    def add(self, owner: str, text: bytes, characters: int, options: Options) -> Job:
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        job = Job(secrets.token_hex(16), owner, options, characters, time.time())
        with self._transaction() as database:
            unfinished = "SELECT count(*) FROM jobs WHERE ended_at IS NULL AND owner = ?"
            if database.execute(unfinished, [owner]).fetchone()[0] >= MAX_UNFINISHED_JOBS:
                raise Overloaded(
                    f"You have {MAX_UNFINISHED_JOBS} unfinished jobs, which is the limit. Wait for one, or cancel one.",
                    code="too_many_jobs",
                )
            try:
                self.folder(job.id).create(text)
                database.execute(
                    "INSERT INTO jobs (id, owner, options, characters, created_at) VALUES (?, ?, ?, ?, ?)",
                    [job.id, owner, options.model_dump_json(), characters, job.created_at],
                )
                database.commit()
            except BaseException:
                self.folder(job.id).remove()
                raise
        return job

    def find(self, job_id: str) -> Job | None:
        """None also for a job that has expired and is yet to be removed."""
        if not _JOB_ID.fullmatch(job_id):
            return None
        with self._lock:
            rows = self._select("SELECT * FROM jobs WHERE id = ?", job_id)
            job = self._job(rows[0]) if rows else None
        return None if job and job.expires_at and job.expires_at <= time.time() else job

    def unfinished(self) -> list[tuple[str, str]]:
        """The id and the voice of each, oldest first."""
        query = "SELECT id, json_extract(options, '$.voice') FROM jobs WHERE ended_at IS NULL ORDER BY rowid"
        return [(job_id, voice) for job_id, voice in self._select(query)]

    def advance(self, job_id: str, checkpoint: Checkpoint, segment: SpokenSegment) -> None:
        """Record one more finished segment, whose audio must be on the disk already."""
        key, times = [job_id, checkpoint.segments], [segment.start, segment.end]
        with self._transaction() as database:
            database.execute("INSERT INTO times VALUES (?, ?, ?, ?)", [*key, *times])
            if segment.truncated:
                place = [segment.text, segment.text_start, segment.text_end]
                database.execute("INSERT INTO truncations VALUES (?, ?, ?, ?, ?, ?, ?)", [*key, *place, *times])
            database.execute(
                "UPDATE jobs SET segments = ?, samples = ?, text_end = ?, setbacks = 0 WHERE id = ?",
                [checkpoint.segments, checkpoint.samples, checkpoint.text_end, job_id],
            )

    def count_setback(self, job_id: str) -> int:
        """How often the engine has now failed the job since its last finished segment."""
        with self._transaction() as database:
            database.execute("UPDATE jobs SET setbacks = setbacks + 1 WHERE id = ?", [job_id])
            return int(database.execute("SELECT setbacks FROM jobs WHERE id = ?", [job_id]).fetchone()[0])

    def times(self, job_id: str) -> Iterator[tuple[float, float]]:
        """The start and the end of each finished segment, in seconds."""
        query = "SELECT start, end FROM times WHERE job = ? AND segment > ? ORDER BY segment LIMIT ?"
        done = 0
        while rows := self._select(query, job_id, done, ROWS_AT_A_TIME):
            yield from ((start, end) for start, end in rows)
            done += len(rows)

    def complete(self, job_id: str, samples: int) -> None:
        self.folder(job_id).sync()
        with self._transaction() as database:
            database.execute("UPDATE jobs SET samples = ? WHERE id = ?", [samples, job_id])
            self._end(database, job_id, Status.DONE)
        self.folder(job_id).keep_only_results()

    def abandon(self, job_id: str, error: TTSError | None = None) -> None:
        """End a job as failed, or without an error as cancelled."""
        # The files go first, here and in `delete`: on a full disk that makes room for the record.
        self.folder(job_id).remove()
        with self._transaction() as database:
            self._end(database, job_id, Status.FAILED if error else Status.CANCELLED, error)

    def delete(self, job_id: str) -> None:
        self.folder(job_id).remove()
        with self._transaction() as database:
            database.execute("DELETE FROM jobs WHERE id = ?", [job_id])

    def delete_expired(self) -> None:
        for (job_id,) in self._select("SELECT id FROM jobs WHERE ended_at <= ?", time.time() - self._ttl):
            self.delete(job_id)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._connection:
                self._connection.close()

    @staticmethod
    def _end(database: sqlite3.Connection, job_id: str, status: Status, error: TTSError | None = None) -> None:
        database.execute(
            "UPDATE jobs SET status = ?, ended_at = ?, error_code = ?, error_message = ? WHERE id = ?",
            [status.value, time.time(), error and error.code, error and error.message, job_id],
        )
        database.execute("DELETE FROM times WHERE job = ?", [job_id])

    def _job(self, row: sqlite3.Row) -> Job:
        query = "SELECT text, text_start, text_end, start, end FROM truncations WHERE job = ? ORDER BY segment LIMIT ?"
        truncations = self._select(query, row["id"], MAX_TRUNCATIONS_NAMED)
        return Job(
            row["id"],
            row["owner"],
            Options.model_validate_json(row["options"]),
            row["characters"],
            row["created_at"],
            Status(row["status"]),
            Checkpoint(row["segments"], row["samples"], row["text_end"]),
            expires_at=row["ended_at"] and row["ended_at"] + self._ttl,
            error=row["error_code"] and TTSError(row["error_message"], code=row["error_code"]),
            truncated_count=self._select("SELECT count(*) FROM truncations WHERE job = ?", row["id"])[0][0],
            truncated=tuple(SpokenSegment(**dict(truncation), truncated=True) for truncation in truncations),
        )

    def _select(self, query: str, *values: object) -> list[sqlite3.Row]:
        """Reading makes nothing on the disk: without a database there are no rows."""
        if not (self._connection or self._database.exists()):
            return []
        with self._lock:
            return self._open().execute(query, values).fetchall()

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._open() as database:
            yield database

    def _open(self) -> sqlite3.Connection:
        if self._closed:
            raise NotReady("The server is shutting down. Try again when it is back.", code="shutting_down")
        if self._connection is None:
            self._connection = connect(self._database)
            self._sweep()
        return self._connection

    def _sweep(self) -> None:
        """Remove what a killed server left half made or half removed."""
        statuses = {row["id"]: row["status"] for row in self._select("SELECT id, status FROM jobs")}
        for job_id in [path.name for path in self._root.iterdir() if _JOB_ID.fullmatch(path.name)]:
            if statuses.get(job_id) == Status.QUEUED:
                self.folder(job_id).keep_only_work()
            elif statuses.get(job_id) == Status.DONE:
                self.folder(job_id).keep_only_results()
            else:
                self.folder(job_id).remove()
