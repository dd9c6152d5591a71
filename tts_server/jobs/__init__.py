"""Long documents that survive a restart, and can be mended."""

from tts_server.jobs.intake import MAX_JOB_LENGTH
from tts_server.jobs.job import Job, Status
from tts_server.jobs.queue import Jobs

__all__ = ["MAX_JOB_LENGTH", "Job", "Jobs", "Status"]
