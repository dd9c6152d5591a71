"""All that is kept of jobs: a database, and a folder for each. Every method blocks, and suits any thread."""

import contextlib
import dataclasses
import logging
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pydantic import ValidationError

from tts_server.books.book import Book
from tts_server.books.threads import Throttle
from tts_server.documents import Document
from tts_server.errors import NotReady, Overloaded, TTSError
from tts_server.jobs.database import connect
from tts_server.jobs.folder import JOB_ID, SET_ASIDE, UNWANTED, Folder, Revision, work_lost
from tts_server.jobs.job import About, Details, Job, Status
from tts_server.jobs.layout import SegmentRow
from tts_server.jobs.recovery import reconcile
from tts_server.jobs.room import bytes_to_come, check_room
from tts_server.jobs.rows import JOBS, damaged_job, job_of
from tts_server.jobs.segments import Segments
from tts_server.jobs.upgrade import OLD_TIMES
from tts_server.speech.options import Options

logger = logging.getLogger(__name__)

MAX_UNFINISHED_JOBS = 100
MAX_TTL_SECONDS = 1e11
# A download that has just been given the old results has yet to open them.
REPLACED_RESULTS_LINGER = 1.0
_OF_A_REVISION = "revision, options, characters, about, samples"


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
        self._replaced: dict[Revision, float] = {}

    def folder(self, job_id: str) -> Folder:
        return Folder(self._root / job_id)

    def files(self, job: Job) -> Revision:
        return self.folder(job.id).revision(job.revision)

    def book(self, job: Job, throttle: Throttle) -> Book:
        return Book(self.files(job).script, self.folder(job.id).recordings, throttle)

    @contextlib.contextmanager
    def segments(self, job: Job) -> Iterator[Segments]:
        """Those of its present revision, which a redo may have changed since `job` was read."""
        with self._transaction() as database:
            row = database.execute("SELECT revision FROM jobs WHERE id = ?", [job.id]).fetchone()
            yield Segments(database, dataclasses.replace(job, revision=row[0]) if row else job)

    def add(self, owner: str, document: Document, options: Options, expected_seconds: float) -> Job:
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        job = Job(secrets.token_hex(16), owner, options, len(document.text), time.time(), about=About.of(document))
        job = dataclasses.replace(job, expected_seconds=expected_seconds)
        # Until the row is safe the folder has another name, by which a restart knows that nobody was promised it.
        arriving = Folder(self._root / f"{job.id}{UNWANTED}")
        with self._transaction() as database:
            self._admit(job)
            try:
                arriving.create(document)
                database.execute(
                    "INSERT INTO jobs (id, owner, options, characters, created_at, expected_seconds, about)"
                    " VALUES (:id, :owner, :options, :characters, :created_at, :expected_seconds, :about)",
                    _columns_of(job),
                )
                database.commit()
                arriving.move_to(self.folder(job.id))
            except BaseException:
                arriving.remove()
                raise
        return job

    def find(self, job_id: str) -> Job | None:
        """None also for a job that has expired and is yet to be removed."""
        jobs = self._jobs("WHERE id = ?", job_id) if JOB_ID.fullmatch(job_id) else []
        return next((job for job in jobs if not job.expires_at or job.expires_at > time.time()), None)

    def described(self, job: Job) -> tuple[Job, Details]:
        try:
            with self.segments(job) as segments:
                return job, segments.details()
        except ValidationError:
            return self._noted(damaged_job(job.id, job.owner)), Details()

    def of_owner(self, owner: str, offset: int, limit: int) -> list[Job]:
        """Newest first."""
        is_current = "(ended_at IS NULL OR max(ended_at, created_at) > ?)"
        clause = f"WHERE owner = ? AND {is_current} ORDER BY rowid DESC LIMIT ? OFFSET ?"
        return self._jobs(clause, owner, time.time() - self._ttl, limit, offset)

    def unfinished(self) -> list[Job]:
        """Oldest first."""
        return [job for job in self._jobs("WHERE ended_at IS NULL ORDER BY rowid") if not job.has_ended]

    def check_room(self, needed: float, besides: Job | None = None) -> None:
        check_room(self._root, needed, (job for job in self.unfinished() if not besides or job.id != besides.id))

    def record_script(self, job: Job, expected_seconds: float) -> None:
        """Raises StorageError if the job has turned out longer than was thought, and too long for the disk."""
        self.files(job).sync()
        with self._transaction() as database:
            if expected_seconds > job.expected_seconds:
                self.check_room(bytes_to_come(dataclasses.replace(job, expected_seconds=expected_seconds)), job)
            database.execute("UPDATE jobs SET expected_seconds = ? WHERE id = ?", [expected_seconds, job.id])
            self._record_sizes(database, job, [self.files(job).script])

    def check_script(self, job: Job) -> None:
        """One that was cut at the end of a line would pass for a shorter text."""
        script = self.files(job).script
        if self.recorded_size(job, script) not in (None, script.stat().st_size):
            raise work_lost("text")

    def recorded_size(self, job: Job, path: Path) -> object:
        """None for a file that format version 1 wrote."""
        rows = self._select("SELECT bytes FROM sizes WHERE job = ? AND file = ?", job.id, self._name_of(job, path))
        return rows[0][0] if rows else None

    def old_times(self, job: Job) -> list[sqlite3.Row]:
        """Those of each segment that an older format had finished."""
        return self._select(OLD_TIMES, job.id)

    def lay_out(self, job: Job, rows: Sequence[SegmentRow]) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM times WHERE job = ?", [job.id])
            Segments(database, job).replace(rows)

    def count_setback(self, job_id: str) -> int:
        """How often the engine has now failed the job since its last finished segment."""
        with self._transaction() as database:
            database.execute("UPDATE jobs SET setbacks = setbacks + 1 WHERE id = ?", [job_id])
            return int(database.execute("SELECT setbacks FROM jobs WHERE id = ?", [job_id]).fetchone()[0])

    def set_status(self, job: Job, status: Status) -> None:
        with self._transaction() as database:
            database.execute("UPDATE jobs SET status = ? WHERE id = ? AND ended_at IS NULL", [status.value, job.id])

    def revise(self, job: Job, successor: Job, rows: Sequence[SegmentRow]) -> None:
        """Make `successor`, whose text and script are on the disk, the revision that is worked on."""
        with self._transaction() as database:
            self._admit(successor)
            if job.status is Status.DONE:
                database.execute(f"INSERT INTO fallbacks SELECT id, {_OF_A_REVISION} FROM jobs WHERE id = ?", [job.id])
            database.execute(
                "UPDATE jobs SET revision = :revision, options = :options, characters = :characters, about = :about,"
                " expected_seconds = :expected_seconds, status = :status, setbacks = 0,"
                " ended_at = NULL, error_code = NULL, error_message = NULL WHERE id = :id",
                _columns_of(successor) | {"status": "paused" if job.status is Status.PAUSED else "queued"},
            )
            Segments(database, successor).replace(rows)
            self._record_sizes(database, successor, [self.files(successor).script])
            if is_dropped := job.revision != job.finished_revision:
                database.execute("DELETE FROM segments WHERE job = ? AND revision = ?", [job.id, job.revision])
        if is_dropped:
            self.files(job).remove()

    def discard_draft(self, job: Job) -> None:
        """Remove the files of the revision after this one, unless it has been adopted."""
        if (current := self.find(job.id)) and current.revision <= job.revision:
            self.folder(job.id).revision(job.revision + 1).remove()

    def complete(self, job: Job, starts: Iterable[float], samples: int) -> None:
        files = self.files(job)
        files.sync()
        with self._transaction() as database:
            self._record_sizes(database, job, [path for path in files.results.values() if path.exists()])
            database.execute("UPDATE jobs SET samples = ? WHERE id = ?", [samples, job.id])
            segments = Segments(database, job)
            segments.place(starts)
            segments.freeze_flaws()
            self._end(database, job.id, Status.DONE, job.revision)
        self._drop_unused_recordings(job)
        if job.fallback is not None:
            self._replaced[self.folder(job.id).revision(job.fallback)] = time.monotonic()

    def abandon(self, job_id: str, error: TTSError | None = None) -> None:
        """End a job as failed, or without an error as cancelled. A redo is undone instead, and the job is done."""
        if (job := self.find(job_id)) is None or job.has_ended:
            return
        if job.fallback is not None:
            self._undo(job, error)
            return
        # The files go first, here and in `delete`: on a full disk that makes room for the record.
        self.folder(job_id).remove()
        with self._transaction() as database:
            Segments(database, job).freeze_flaws()
            self._end(database, job_id, Status.FAILED if error else Status.CANCELLED, None, error)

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

    def drop_replaced_revisions(self) -> None:
        for revision, replaced_at in list(self._replaced.items()):
            if time.monotonic() - replaced_at >= REPLACED_RESULTS_LINGER:
                revision.remove()
                del self._replaced[revision]

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._connection:
                self._connection.close()

    def _admit(self, job: Job) -> None:
        if sum(other.owner == job.owner and other.id != job.id for other in self.unfinished()) >= MAX_UNFINISHED_JOBS:
            raise Overloaded(
                f"You have {MAX_UNFINISHED_JOBS} unfinished jobs, which is the limit. Wait for one, or cancel one.",
                code="too_many_jobs",
            )
        self.check_room(bytes_to_come(job), job)

    def _undo(self, job: Job, error: TTSError | None) -> None:
        if error:
            error = TTSError(f"The redo failed, and the job is as it was before. {error.message}", code=error.code)
        self.files(job).remove()
        with self._transaction() as database:
            earlier = f"SELECT {_OF_A_REVISION} FROM fallbacks WHERE job = id"
            database.execute(f"UPDATE jobs SET ({_OF_A_REVISION}) = ({earlier}) WHERE id = ?", [job.id])
            self._end(database, job.id, Status.DONE, job.fallback, error)
        self._drop_unused_recordings(job)

    def _drop_unused_recordings(self, job: Job) -> None:
        keys = {key for (key,) in self._select("SELECT key FROM segments WHERE job = ?", job.id)}
        self.folder(job.id).recordings.keep_only(keys)

    @staticmethod
    def _end(
        database: sqlite3.Connection, job_id: str, status: Status, kept: int | None, error: TTSError | None = None
    ) -> None:
        """`kept` is the one revision whose segments stay."""
        database.execute(
            "UPDATE jobs SET status = ?, ended_at = ?, error_code = ?, error_message = ? WHERE id = ?",
            [status.value, time.time(), error and error.code, error and error.message, job_id],
        )
        database.execute("DELETE FROM segments WHERE job = ? AND revision IS NOT ?", [job_id, kept])
        for table in ("times", "fallbacks"):
            database.execute(f"DELETE FROM {table} WHERE job = ?", [job_id])

    def _record_sizes(self, database: sqlite3.Connection, job: Job, paths: Iterable[Path]) -> None:
        rows = [(job.id, self._name_of(job, path), path.stat().st_size) for path in paths]
        database.executemany("INSERT OR REPLACE INTO sizes VALUES (?, ?, ?)", rows)

    def _name_of(self, job: Job, path: Path) -> str:
        return path.relative_to(self.folder(job.id).path).as_posix()

    def _jobs(self, clause: str, *values: object) -> list[Job]:
        return [self._noted(job_of(row, self._ttl)) for row in self._select(f"{JOBS} {clause}", *values)]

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
            reconcile(self._root, {job.id: job for job in self._jobs("")})
        return self._connection


def _columns_of(job: Job) -> dict[str, object]:
    return vars(job) | {"options": job.options.model_dump_json(), "about": job.about.model_dump_json()}
