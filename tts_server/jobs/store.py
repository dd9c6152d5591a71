"""The store of jobs, which keeps their database and their folders in step."""

import contextlib
import dataclasses
import logging
import secrets
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from pydantic import ValidationError

from tts_server.books.book import Book
from tts_server.documents import Document
from tts_server.errors import Conflict, NotReady, Overloaded, StorageError, TTSError
from tts_server.jobs.database import SELECT_JOBS, connect, damaged_job, damaged_record, job_of
from tts_server.jobs.disk_space import bytes_to_come, check_free_space, check_quota
from tts_server.jobs.folder import (
    JOB_ID,
    SET_ASIDE,
    UNWANTED,
    CheckedFile,
    JobFolder,
    Revision,
    WrittenResults,
    work_lost,
)
from tts_server.jobs.housekeeping import Expiry, reconcile
from tts_server.jobs.job import Job, JobDetails, JobOrigin, JobStatus, Metadata
from tts_server.jobs.limits import DEFAULT_LIMITS, JobLimits
from tts_server.jobs.migrations import SELECT_OLD_TIMES
from tts_server.jobs.segments import SegmentRow, SegmentTable
from tts_server.logs import job_label
from tts_server.speech.options import Options
from tts_server.utils.work import WorkContext

logger = logging.getLogger(__name__)

_REVISION_COLUMNS = "revision, options, characters, about, samples"


class JobStore:
    """The jobs under data_dir: a database, and a folder for each. Every method blocks, and suits any thread."""

    def __init__(
        self,
        data_dir: Path,
        ttl_hours: float | None,
        quota_of: Callable[[str], float | None] = lambda _: None,
        limits: JobLimits = DEFAULT_LIMITS,
    ) -> None:
        """`quota_of` gives the gigabytes that an owner's jobs may take."""
        self._root = data_dir / "jobs"
        self._database = self._root / "jobs.sqlite"
        self.set_ttl(ttl_hours)
        self._quota_of = quota_of
        self._limits = limits
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._closed = False
        self._logged_as_damaged: set[str] = set()
        self._replaced: dict[Revision, float] = {}

    def folder(self, job_id: str) -> JobFolder:
        return JobFolder(self._root / job_id)

    def files(self, job: Job) -> Revision:
        return self.folder(job.id).revision(job.revision)

    def book(self, job: Job, work: WorkContext) -> Book:
        return Book(self.files(job).script, self.folder(job.id).recordings, work)

    @contextlib.contextmanager
    def segments(self, job: Job) -> Iterator[SegmentTable]:
        """The segments of the job's present revision, which a redo may have changed since `job` was read."""
        with self._transaction() as database:
            row = database.execute("SELECT revision FROM jobs WHERE id = ?", [job.id]).fetchone()
            yield SegmentTable(database, dataclasses.replace(job, revision=row[0]) if row else job)

    def add(
        self, owner: str, document: Document, options: Options, expected_seconds: float, origin: JobOrigin | None = None
    ) -> Job:
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        job = Job(secrets.token_hex(16), owner, options, len(document.text), time.time())
        job = dataclasses.replace(job, metadata=Metadata.of(document, origin), expected_seconds=expected_seconds)
        # Until the row is safe the folder has another name, by which a restart knows that nobody was promised it.
        arriving = JobFolder(self._root / f"{job.id}{UNWANTED}")
        with self._transaction() as database:
            self._admit(job, job.metadata.cover_bytes + job.metadata.source_bytes)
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
        return next(iter(self._jobs("WHERE id = ?", job_id)), None) if JOB_ID.fullmatch(job_id) else None

    def finished(self, job: Job) -> Job:
        """The job as it was when its results were written."""
        if job.fallback is None:
            return job
        query = f"SELECT {_REVISION_COLUMNS} FROM fallbacks WHERE job = ? AND revision = ?"
        with self._lock:
            present = self._select(f"{SELECT_JOBS} WHERE id = ?", job.id)
            earlier = self._select(query, job.id, job.fallback)
        columns = {name: value for row in (*present, *earlier) for name, value in dict(row).items()}
        if columns.get("revision") != job.fallback:
            raise Conflict("The job has changed meanwhile. Ask again.", code="job_not_done")
        if (finished := job_of(columns, None)).is_damaged:
            raise damaged_record()
        return dataclasses.replace(finished, status=JobStatus.DONE, fallback=None)

    def in_earlier_form(self, job: Job) -> Job | None:
        """The job as it was finished, if an export has changed its form since."""
        with contextlib.suppress(StorageError):  # A damaged row of the earlier revision does not stop the next.
            if (finished := self.finished(job)).form != job.form:
                return finished
        return None

    def with_details(self, job: Job) -> tuple[Job, JobDetails]:
        try:
            with self.segments(job) as segments:
                return job, segments.details()
        except ValidationError:
            return self._logging_damage(damaged_job(job.id, job.owner)), JobDetails()

    def of_owner(self, owner: str, offset: int, limit: int) -> list[Job]:
        """Newest first."""
        return self._jobs("WHERE owner = ? ORDER BY rowid DESC LIMIT ? OFFSET ?", owner, limit, offset)

    def unfinished(self) -> list[Job]:
        """Oldest first."""
        return [job for job in self._jobs("WHERE ended_at IS NULL ORDER BY rowid") if not job.has_ended]

    def check_disk_space(self, owner: str, needed: float, besides: Job | None = None) -> None:
        """Raises StorageError unless the disk and the owner's quota hold this and what unfinished jobs still need."""
        others = [job for job in self.unfinished() if not besides or job.id != besides.id]
        if (quota := self._quota_of(owner)) is not None:
            ids = [job_id for (job_id,) in self._select("SELECT id FROM jobs WHERE owner = ?", owner)]
            used = sum(self.folder(job_id).bytes_used() for job_id in ids if JOB_ID.fullmatch(str(job_id)))
            check_quota(needed + used + sum(bytes_to_come(job) for job in others if job.owner == owner), quota)
        check_free_space(self._root, needed, others)

    def record_script(self, job: Job, expected_seconds: float) -> None:
        """Raises StorageError if the job has turned out longer than was thought, and too long for the disk."""
        self.files(job).sync()
        with self._transaction() as database:
            database.execute("UPDATE jobs SET expected_seconds = ? WHERE id = ?", [expected_seconds, job.id])
            self._record_script_size(database, job)
        if expected_seconds > job.expected_seconds:
            self.check_disk_space(
                job.owner, bytes_to_come(dataclasses.replace(job, expected_seconds=expected_seconds)), job
            )

    def check_script(self, job: Job) -> None:
        """Raises StorageError if its size has changed. A script cut at a line's end would pass for a shorter text."""
        script = self.files(job).script
        if self.recorded_size(job, script) not in (None, script.stat().st_size):
            raise work_lost("text")

    def recorded_size(self, job: Job, path: Path) -> object:
        """None for a file that format 1 wrote."""
        rows = self._select("SELECT bytes FROM sizes WHERE job = ? AND file = ?", job.id, self._name_of(job, path))
        return rows[0][0] if rows else None

    def checked_file(self, job: Job, path: Path) -> CheckedFile | None:
        """None for a file without checksums, as the formats before 5 wrote them."""
        query = "SELECT bytes, checksums, changed_at FROM sizes WHERE job = ? AND file = ?"
        whole = "typeof(bytes) = 'integer' AND typeof(checksums) = 'blob'"
        rows = self._select(f"{query} AND {whole}", job.id, self._name_of(job, path))
        return CheckedFile(path, *rows[0]) if rows else None

    def note_checked(self, job: Job, file: CheckedFile) -> None:
        """Record a file's checksums if the disk has room. A full one should not stop a download."""
        with contextlib.suppress(sqlite3.Error), self._transaction() as database:
            self._record_files(database, job, [file])

    def note_damaged(self, job: Job, path: Path) -> None:
        """Make the next request for the file read all of it first."""
        with self._transaction() as database:
            query = "UPDATE sizes SET changed_at = NULL WHERE job = ? AND file = ?"
            database.execute(query, [job.id, self._name_of(job, path)])

    def remove_files(self, job: Job, paths: Sequence[Path]) -> None:
        for path in paths:
            path.unlink(missing_ok=True)
        with self._transaction() as database:
            names = [(job.id, self._name_of(job, path)) for path in paths]
            database.executemany("DELETE FROM sizes WHERE job = ? AND file = ?", names)

    def old_times(self, job: Job) -> list[sqlite3.Row]:
        """The times of each segment that format 1 had finished."""
        return self._select(SELECT_OLD_TIMES, job.id)

    def segment_starts(self, job: Job) -> list[float]:
        """Where the segments lie in the file of a finished revision. Damaged rows are left out."""
        query = "SELECT start_in_file FROM segments WHERE job = ? AND revision = ? AND typeof(start_in_file) = 'real'"
        return [start for (start,) in self._select(f"{query} ORDER BY segment", job.id, job.revision)]

    def replace_segments(self, job: Job, rows: Sequence[SegmentRow]) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM times WHERE job = ?", [job.id])
            SegmentTable(database, job).replace(rows)

    def count_fault(self, job_id: str) -> int:
        """Count one more, and return how many the job has met since its last finished segment."""
        with self._transaction() as database:
            database.execute("UPDATE jobs SET setbacks = setbacks + 1 WHERE id = ?", [job_id])
            return int(database.execute("SELECT setbacks FROM jobs WHERE id = ?", [job_id]).fetchone()[0])

    def set_status(self, job: Job, status: JobStatus) -> None:
        with self._transaction() as database:
            database.execute("UPDATE jobs SET status = ? WHERE id = ? AND ended_at IS NULL", [status.value, job.id])

    def resume(self, job: Job) -> None:
        """Queue a job that has failed or was cancelled, or the stopped redo of one that is done."""
        with self._transaction() as database:
            if job.stopped_redo is not None:
                self._swap_revisions(database, job)
            database.execute(
                "UPDATE jobs SET status = 'queued', setbacks = 0, ended_at = NULL, error_code = NULL,"
                " error_message = NULL WHERE id = ?",
                [job.id],
            )
            if resumed := self.find(job.id):
                self._admit(resumed)

    def revise(self, job: Job, revised: Job, rows: Sequence[SegmentRow]) -> None:
        """Make `revised`, whose text and script are on the disk, the revision that is worked on."""
        with self._transaction() as database:
            self._admit(revised, -self.folder(job.id).bytes_of_parts())  # They are used again, or dropped.
            if job.status is JobStatus.DONE:
                self._keep_as_other_revision(database, job)
            database.execute(
                "UPDATE jobs SET revision = :revision, options = :options, characters = :characters, about = :about,"
                " expected_seconds = :expected_seconds, status = :status, setbacks = 0,"
                " ended_at = NULL, error_code = NULL, error_message = NULL WHERE id = :id",
                _columns_of(revised) | {"status": "paused" if job.status is JobStatus.PAUSED else "queued"},
            )
            SegmentTable(database, revised).replace(rows)
            self._record_script_size(database, revised)
            dropped = job.revisions - {job.finished_revision}
            database.executemany("DELETE FROM segments WHERE job = ? AND revision = ?", [(job.id, n) for n in dropped])
        for number in dropped:
            self.folder(job.id).revision(number).remove()
        if (revised.encoding, revised.options.loudness) != (job.encoding, job.options.loudness):
            self.folder(job.id).drop_parts()

    def discard_draft(self, job: Job, earlier_records: set[Path]) -> None:
        """Remove the files of the job's next revision, unless it has been adopted. The earlier undo records stay."""
        if (current := self.find(job.id)) and current.next_revision <= job.next_revision:
            self.folder(job.id).drop_draft(job.next_revision, earlier_records)

    def complete(self, job: Job, written: WrittenResults) -> None:
        """End a job as done, and drop the earlier revision. Its recordings stay, as earlier takes."""
        folder = self.folder(job.id)
        if self.in_earlier_form(job):
            self.remove_files(job, list(folder.chapters.glob("[0-9]*")))
        with self._transaction() as database:
            self._end(database, job.id, JobStatus.DONE)
            database.execute("DELETE FROM segments WHERE job = ? AND revision != ?", [job.id, job.revision])
            for table in ("times", "fallbacks"):
                database.execute(f"DELETE FROM {table} WHERE job = ?", [job.id])
            # A redo's files are named by its number. Those of the revision just replaced may still be asked for.
            outdated = "file GLOB '[0-9]*/*' AND CAST(file AS INTEGER) NOT IN (?, ?)"
            database.execute(
                f"DELETE FROM sizes WHERE job = ? AND {outdated}", [job.id, job.revision, job.fallback or 0]
            )
            self._record_results(database, job, written)
        if job.fallback is not None:
            self._replaced[folder.revision(job.fallback)] = time.monotonic()
        folder.drop_replaced_covers(job)

    def replace_results(self, job: Job, written: WrittenResults) -> None:
        """Record the results of a finished revision, which were written again."""
        with self._transaction() as database:
            self._record_results(database, job, written)

    def stop(self, job_id: str, error: TTSError | None = None) -> None:
        """End a job as failed, or without an error as cancelled, and keep its work.

        During a redo or an export, the job is done again with its finished revision, and the other is kept beside that.
        """
        if (job := self.find(job_id)) is None or job.has_ended:
            return
        with self._transaction() as database:
            if job.fallback is None:
                self._end(database, job_id, JobStatus.FAILED if error else JobStatus.CANCELLED, error)
                return
            if error:
                message = f"The redo or export failed, and the job is as it was before. {error.message}"
                error = TTSError(message, code=error.code)
            self._swap_revisions(database, job)
            self._end(database, job_id, JobStatus.DONE, error)

    def delete(self, job_id: str) -> None:
        """The files go first: on a full disk that makes room for the record."""
        if JOB_ID.fullmatch(str(job_id)):  # A damaged id could name any folder.
            self.folder(job_id).remove()
            JobFolder(self._root / SET_ASIDE / job_id).remove()
        with self._transaction() as database:
            database.execute("DELETE FROM jobs WHERE id = ?", [job_id])

    def set_ttl(self, hours: float | None) -> None:
        self._expiry = None if hours is None else Expiry(hours)

    def delete_expired(self) -> None:
        """A job whose times are damaged, or do not fit its status, never expires."""
        if (expiry := self._expiry) is None:
            return
        rows = self._select(
            "SELECT id, max(ended_at, created_at) FROM jobs"
            " WHERE ended_at <= 1e11 AND created_at <= 1e11 AND status IN ('done', 'failed', 'cancelled')"
        )
        for job_id in expiry.due({row[0]: row[1] for row in rows}):
            self.delete(job_id)
            hours = expiry.ttl / 3600
            logger.info("Job %s has expired and is deleted, since job_ttl_hours is %g.", job_label(job_id), hours)

    def drop_replaced_revisions(self) -> None:
        for revision, replaced_at in list(self._replaced.items()):
            if time.monotonic() - replaced_at >= self._limits.replaced_results_linger:
                revision.remove()
                del self._replaced[revision]

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._connection:
                self._connection.close()

    def _admit(self, job: Job, extra_bytes: int = 0) -> None:
        limit = self._limits.max_unfinished_jobs
        if sum(other.owner == job.owner and other.id != job.id for other in self.unfinished()) >= limit:
            raise Overloaded(
                f"You have {limit} unfinished jobs, which is the limit. Wait for one, or cancel one.",
                code="too_many_jobs",
            )
        self.check_disk_space(job.owner, bytes_to_come(job) + extra_bytes, job)

    @staticmethod
    def _keep_as_other_revision(database: sqlite3.Connection, job: Job) -> None:
        database.execute(f"REPLACE INTO fallbacks SELECT id, {_REVISION_COLUMNS} FROM jobs WHERE id = ?", [job.id])

    def _swap_revisions(self, database: sqlite3.Connection, job: Job) -> None:
        other = database.execute(f"SELECT {_REVISION_COLUMNS} FROM fallbacks WHERE job = ?", [job.id]).fetchone()
        self._keep_as_other_revision(database, job)
        database.execute(f"UPDATE jobs SET ({_REVISION_COLUMNS}) = (?, ?, ?, ?, ?) WHERE id = ?", [*other, job.id])

    @staticmethod
    def _end(database: sqlite3.Connection, job_id: str, status: JobStatus, error: TTSError | None = None) -> None:
        database.execute(
            "UPDATE jobs SET status = ?, ended_at = ?, error_code = ?, error_message = ? WHERE id = ?",
            [status.value, time.time(), error and error.code, error and error.message, job_id],
        )

    def _record_results(self, database: sqlite3.Connection, job: Job, written: WrittenResults) -> None:
        self._record_files(database, job, written.files)
        values = [written.samples, job.id, job.revision]
        database.execute("UPDATE jobs SET samples = ? WHERE id = ? AND revision = ?", values)
        database.execute("UPDATE fallbacks SET samples = ? WHERE job = ? AND revision = ?", values)
        segments = SegmentTable(database, job)
        segments.place(written.starts)
        segments.freeze_flaws()

    def _record_files(self, database: sqlite3.Connection, job: Job, files: Iterable[CheckedFile]) -> None:
        rows = [(job.id, self._name_of(job, file.path), file.size, file.checksums, file.changed_at) for file in files]
        database.executemany("REPLACE INTO sizes VALUES (?, ?, ?, ?, ?)", rows)

    def _record_script_size(self, database: sqlite3.Connection, job: Job) -> None:
        script = self.files(job).script
        row = job.id, self._name_of(job, script), script.stat().st_size
        database.execute("REPLACE INTO sizes (job, file, bytes) VALUES (?, ?, ?)", row)

    def _name_of(self, job: Job, path: Path) -> str:
        return path.relative_to(self.folder(job.id).path).as_posix()

    def _jobs(self, clause: str, *values: object) -> list[Job]:
        ttl = expiry.ttl if (expiry := self._expiry) else None
        return [
            self._logging_damage(job_of(dict(row), ttl)) for row in self._select(f"{SELECT_JOBS} {clause}", *values)
        ]

    def _logging_damage(self, job: Job) -> Job:
        if job.is_damaged and job.id not in self._logged_as_damaged:
            self._logged_as_damaged.add(job.id)
            logger.warning("The row of job %s in %s is damaged. Its files are kept.", job.label, self._database)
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
    return vars(job) | {"options": job.options.model_dump_json(), "about": job.metadata.model_dump_json()}
