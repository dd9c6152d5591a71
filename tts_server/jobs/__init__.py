"""Long documents that survive a restart, and can be mended."""

from tts_server.jobs.job import Job, JobStatus
from tts_server.jobs.service import JobService
from tts_server.jobs.uploads import MAX_JOB_LENGTH

__all__ = ["MAX_JOB_LENGTH", "Job", "JobService", "JobStatus"]
