"""Jobs: books that a server makes in the background, which survive a restart and can be mended and exported.

    routes ─► JobService ─► Intake reads the upload
                  │
                  ├─► JobStore keeps the job: a row in the database, and a folder
                  └─► Dispatcher ─► JobRunner, the book pipeline with retries ─► results

A redo or an export drafts the job's next revision, and the last finished one is served until that is done.
Only the user deletes a job's speech. A failure stops the job, and keeps its work.
"""

from tts_server.jobs.job import Job, JobStatus
from tts_server.jobs.limits import MAX_JOB_LENGTH, JobLimits
from tts_server.jobs.service import JobService

__all__ = ["MAX_JOB_LENGTH", "Job", "JobLimits", "JobService", "JobStatus"]
