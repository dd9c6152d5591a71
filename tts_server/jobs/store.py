"""All that is kept of jobs: a database, and a folder for each. Every method blocks, and suits any thread."""

import contextlib
import dataclasses
import logging
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from tts_server.alignment.timing import TimedSegment
from tts_server.errors import NotReady, Overloaded, TTSError
from tts_server.jobs.database import connect
from tts_server.jobs.folder import ARRIVING, JOB_ID, SET_ASIDE, Folder
from tts_server.jobs.job import Checkpoint, Job, Status
from tts_server.jobs.recovery import reconcile
from tts_server.jobs.room import check_room
from tts_server.jobs.rows import FlawRows, job_of
from tts_server.jobs.times import Times, encode_words
from tts_server.speech.options import Options

logger = logging.getLogger(__name__)

MAX_UNFINISHED_JOBS = 100
MAX_FLAWS_NAMED = 1_000
ROWS_AT_A_TIME = 256
MAX_TTL_SECONDS = 1e11


class Store:
    """Keeps jobs under data_dir, in a database and a folder for each."""

    def __init__(self, data_dir: Path, ttl_hours: float) -> None:
        self._root = data_dir / "jobs"
        self._database = self._root / "jobs.sqlite"
        self._ttl = min(ttl_hours * 3600, MAX_TTL_SECONDS)
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._closed = False
        self._reported: set[str] = set()

    def folder(self, job_id: str) -> Folder:
        return Folder(self._root / job_id)

    def add(self, owner: str, text: str, options: Options, expected_seconds: float) -> Job:
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        job = Job(secrets.token_hex(16), owner, options, len(text), time.time(), expected_seconds=expected_seconds)
        # Until the row is safe the folder has another name, by which a restart knows that nobody was promised it.
        arriving = Folder(self._root / f"{job.id}{ARRIVING}")
        with self._transaction() as database:
            unfinished = self.unfinished()
            if sum(other.owner == owner for other in unfinished) >= MAX_UNFINISHED_JOBS:
                raise Overloaded(
                    f"You have {MAX_UNFINISHED_JOBS} unfinished jobs, which is the limit. Wait for one, or cancel one.",
                    code="too_many_jobs",
                )
            check_room(self._root, job, unfinished)
            try:
                arriving.create(text.encode())
                database.execute(
                    "INSERT INTO jobs (id, owner, options, characters, created_at, expected_seconds)"
                    " VALUES (?, ?, ?, ?, ?, ?)",
                    [job.id, owner, options.model_dump_json(), job.characters, job.created_at, expected_seconds],
                )
                database.commit()
                arriving.move_to(self.folder(job.id))
            except BaseException:
                arriving.remove()
                raise
        return job

    def find(self, job_id: str) -> Job | None:
        """None also for a job that has expired and is yet to be removed."""
        if not JOB_ID.fullmatch(job_id):
            return None
        with self._lock:
            if not (rows := self._select("SELECT * FROM jobs WHERE id = ?", job_id)):
                return None
            flaws = self._flaws(job_id, "truncated"), self._flaws(job_id, "doubt IS NOT NULL")
            job = self._noted(job_of(rows[0], self._ttl, *flaws))
        return None if job.expires_at and job.expires_at <= time.time() else job

    def unfinished(self) -> list[Job]:
        """Oldest first, and without their flaws."""
        rows = self._select("SELECT * FROM jobs WHERE ended_at IS NULL ORDER BY rowid")
        return [job for row in rows if not (job := self._noted(job_of(row, self._ttl))).has_ended]

    def record_script(self, job: Job, expected_seconds: float) -> None:
        """Raises StorageError if the job has turned out longer than was thought, and too long for the disk."""
        with self._transaction() as database:
            if expected_seconds > job.expected_seconds:
                others = [other for other in self.unfinished() if other.id != job.id]
                check_room(self._root, dataclasses.replace(job, expected_seconds=expected_seconds), others)
            database.execute("UPDATE jobs SET expected_seconds = ? WHERE id = ?", [expected_seconds, job.id])
            self._record_sizes(database, job.id, self.folder(job.id).script)

    def recorded_size(self, job_id: str, path: Path) -> object:
        """None for a file that format version 1 wrote."""
        rows = self._select("SELECT bytes FROM sizes WHERE job = ? AND file = ?", job_id, path.name)
        return rows[0][0] if rows else None

    def advance(self, job_id: str, checkpoint: Checkpoint, timed: TimedSegment) -> None:
        """Record one more finished segment, whose audio must be on the disk already."""
        key, segment = {"job": job_id, "segment": checkpoint.segments}, dataclasses.asdict(timed.segment)
        with self._transaction() as database:
            row = {**key, **segment, "words": encode_words(timed.words)}
            database.execute("INSERT INTO times VALUES (:job, :segment, :start, :end, :words)", row)
            if timed.segment.truncated or timed.segment.doubt:
                database.execute(
                    "INSERT INTO flaws VALUES"
                    " (:job, :segment, :text, :text_start, :text_end, :start, :end, :truncated, :takes, :doubt)",
                    row,
                )
            database.execute(
                "UPDATE jobs SET segments = ?, samples = ?, text_end = ?, setbacks = 0 WHERE id = ?",
                [checkpoint.segments, checkpoint.samples, checkpoint.text_end, job_id],
            )

    def count_setback(self, job_id: str) -> int:
        """How often the engine has now failed the job since its last finished segment."""
        with self._transaction() as database:
            database.execute("UPDATE jobs SET setbacks = setbacks + 1 WHERE id = ?", [job_id])
            return int(database.execute("SELECT setbacks FROM jobs WHERE id = ?", [job_id]).fetchone()[0])

    def times(self, job_id: str) -> Iterator[Times]:
        """Those of each finished segment."""
        query = "SELECT start, end, words FROM times WHERE job = ? AND segment > ? ORDER BY segment LIMIT ?"
        done = 0
        while rows := self._select(query, job_id, done, ROWS_AT_A_TIME):
            yield from (Times(*row) for row in rows)
            done += len(rows)

    def complete(self, job_id: str, samples: int) -> None:
        folder = self.folder(job_id)
        folder.sync()
        with self._transaction() as database:
            self._record_sizes(database, job_id, *(path for path in folder.results.values() if path.exists()))
            database.execute("UPDATE jobs SET samples = ? WHERE id = ?", [samples, job_id])
            self._end(database, job_id, Status.DONE)
        folder.keep_only_results()

    def abandon(self, job_id: str, error: TTSError | None = None) -> None:
        """End a job as failed, or without an error as cancelled."""
        # The files go first, here and in `delete`: on a full disk that makes room for the record.
        self.folder(job_id).remove()
        with self._transaction() as database:
            self._end(database, job_id, Status.FAILED if error else Status.CANCELLED, error)

    def delete(self, job_id: str) -> None:
        if JOB_ID.fullmatch(str(job_id)):  # A damaged id could name any folder.
            self.folder(job_id).remove()
            Folder(self._root / SET_ASIDE / job_id).remove()
        with self._transaction() as database:
            database.execute("DELETE FROM jobs WHERE id = ?", [job_id])

    def delete_expired(self) -> None:
        """A time that is damaged, or that the status denies, does not show that a job has expired."""
        query = (
            "SELECT id FROM jobs WHERE ended_at <= ? AND created_at <= ? AND status IN ('done', 'failed', 'cancelled')"
        )
        latest = time.time() - self._ttl
        for (job_id,) in self._select(query, latest, latest):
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

    @staticmethod
    def _record_sizes(database: sqlite3.Connection, job_id: str, *paths: Path) -> None:
        rows = [(job_id, path.name, path.stat().st_size) for path in paths]
        database.executemany("INSERT OR REPLACE INTO sizes VALUES (?, ?, ?)", rows)

    def _flaws(self, job_id: str, condition: str) -> FlawRows:
        rows = f"FROM flaws WHERE job = ? AND {condition}"
        count = self._select(f"SELECT count(*) {rows}", job_id)[0][0]
        return count, self._select(f"SELECT * {rows} ORDER BY segment LIMIT ?", job_id, MAX_FLAWS_NAMED)

    def _noted(self, job: Job) -> Job:
        if job.is_damaged and job.id not in self._reported:
            self._reported.add(job.id)
            logger.warning("The row of job %.40r in %s is damaged. Its files are kept.", job.id, self._database)
        return job

    def _select(self, query: str, *values: object) -> list[sqlite3.Row]:
        """Before the first job there are no rows, and reading makes nothing on the disk."""
        if not (self._connection or self._root.is_dir()):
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
            jobs = (self._noted(job_of(row, self._ttl)) for row in self._select("SELECT * FROM jobs"))
            reconcile(self._root, {job.id: job for job in jobs})
        return self._connection
