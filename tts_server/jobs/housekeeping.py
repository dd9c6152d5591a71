"""The tidying of data_dir that no request asks for: after a crash, and when jobs expire."""

import logging
import time
from collections.abc import Mapping
from pathlib import Path

from tts_server.jobs.folder import JOB_ID, SET_ASIDE, UNWANTED, JobFolder
from tts_server.jobs.job import Job, JobStatus
from tts_server.logs import job_label

logger = logging.getLogger(__name__)

MAX_TTL_SECONDS = 1e11
# Time to put right a clock that was wrong when the server started.
GRACE_SECONDS = 6 * 3600.0


def reconcile(root: Path, jobs: Mapping[str, Job]) -> None:
    """Make the folders agree with the database, which may be new, or older than they are.

    Only what is known to be of no use is removed. A folder that the database does not know is set aside.
    """
    for path in (*root.glob(f"*{UNWANTED}"), *root.glob(f"{SET_ASIDE}/*{UNWANTED}")):
        if JOB_ID.fullmatch(path.stem):
            JobFolder(path).remove()
    for job_id in sorted(_ids_in(root) | _ids_in(root / SET_ASIDE)):
        try:
            _reconcile_job(root, job_id, jobs.get(job_id))
        except OSError as error:
            logger.warning("The folder of job %s could not be put in order: %s", job_label(job_id), error.strerror)
    if count := len(_ids_in(root / SET_ASIDE)):
        logger.warning(
            "The folders of %d jobs are set aside in %s, because jobs.sqlite does not know them as they are. To bring "
            "them back, stop the server and put their database back. If they are not wanted, remove them.",
            count,
            root / SET_ASIDE,
        )


def _reconcile_job(root: Path, job_id: str, job: Job | None) -> None:
    folder, aside = JobFolder(root / job_id), JobFolder(root / SET_ASIDE / job_id)
    if job and job.is_damaged:
        return
    if not folder.exists():
        if not (job and _is_known(aside, job)):
            return
        aside.move_to(folder)
        logger.info("Job %s is back: the database knows its folder again.", job.label)
    if job is None or not _is_known(folder, job):
        folder.move_to(aside)
    else:
        folder.keep_only_what_is_used(job)


def _is_known(folder: JobFolder, job: Job) -> bool:
    """Whether the job's row describes what is in the folder.

    An older row may name a text that a redo has replaced. Format 1 removed the text of a job that it had finished, so
    an older row may also take such a job for unfinished.
    """
    if any(folder.revision(number).text.exists() for number in job.revisions):
        return True
    return not folder.was_redone and (job.status is JobStatus.DONE or not folder.revision(0).audio.exists())


def _ids_in(folder: Path) -> set[str]:
    return {path.name for path in folder.glob("*") if JOB_ID.fullmatch(path.name)}


class Expiry:
    """The judge of which ended jobs are past `job_ttl_hours`, which does not trust the wall clock alone.

    Each job gets a deadline on the monotonic clock when it is first seen, and expires when both clocks agree.
    """

    def __init__(self, ttl_hours: float) -> None:
        self.ttl = min(ttl_hours * 3600, MAX_TTL_SECONDS)
        self._deadlines: dict[tuple[str, float], float] = {}

    def due(self, ended_at: Mapping[str, float]) -> list[str]:
        """The ids of the expired jobs. `ended_at` has the Unix time of every job that has ended, by its id."""
        known = self._deadlines
        self._deadlines = {job: known[job] if job in known else self._deadline_of(*job) for job in ended_at.items()}
        return [
            job_id
            for (job_id, end), deadline in self._deadlines.items()
            if time.monotonic() >= deadline and time.time() >= end + self.ttl
        ]

    def _deadline_of(self, job_id: str, ended_at: float) -> float:
        left = ended_at + self.ttl - time.time()
        wait = min(self.ttl, max(left, GRACE_SECONDS))
        if left <= 0:
            message = "Job %s is past job_ttl_hours, and is deleted in %.1f h. If that is wrong, check the clock."
            logger.warning(message, job_label(job_id), wait / 3600)
        return time.monotonic() + wait
