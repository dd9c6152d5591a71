"""Make the folders agree with the database, which may be new, or older than they are."""

import logging
from collections.abc import Mapping
from pathlib import Path

from tts_server.jobs.folder import ARRIVING, JOB_ID, SET_ASIDE, Folder
from tts_server.jobs.job import Job, Status

logger = logging.getLogger(__name__)


def reconcile(root: Path, jobs: Mapping[str, Job]) -> None:
    """Only what is known to be of no use is removed."""
    for path in root.glob(f"*{ARRIVING}"):
        if JOB_ID.fullmatch(path.stem):
            Folder(path).remove()
    for job_id in sorted(_ids_in(root) | _ids_in(root / SET_ASIDE)):
        try:
            _settle(root, job_id, jobs.get(job_id))
        except OSError as error:
            logger.warning("The folder of job %s could not be put in order: %s", job_id, error)
    if count := len(_ids_in(root / SET_ASIDE)):
        logger.warning(
            "The folders of %d jobs are set aside in %s, because jobs.sqlite does not know them as they are. To bring "
            "them back, stop the server and put their database back. If they are not wanted, remove them.",
            count,
            root / SET_ASIDE,
        )


def _settle(root: Path, job_id: str, job: Job | None) -> None:
    folder, aside = Folder(root / job_id), Folder(root / SET_ASIDE / job_id)
    if job and job.is_damaged:
        return
    if not folder.exists():
        if not (job and job.status in (Status.QUEUED, Status.DONE) and _is_known(aside, job)):
            return
        aside.move_to(folder)
        logger.info("Job %s is back: the database knows its folder again.", job_id)
    if job is None or not _is_known(folder, job):
        folder.move_to(aside)
    elif job.status is Status.QUEUED:
        folder.keep_only_work()
    elif job.status is Status.DONE:
        folder.keep_only_results()
    else:
        folder.remove()


def _is_known(folder: Folder, job: Job) -> bool:
    """An older database takes a job for unfinished whose results have replaced its work."""
    has_work = all(path.exists() for path in (folder.text, folder.script, folder.speech))
    return job.status is not Status.QUEUED or has_work or not folder.audio.exists()


def _ids_in(folder: Path) -> set[str]:
    return {path.name for path in folder.glob("*") if JOB_ID.fullmatch(path.name)}
