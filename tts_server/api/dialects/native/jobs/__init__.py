"""The routes under /v1/jobs."""

from tts_server.api.dialects.native.jobs.routes import router, running_jobs

__all__ = ["router", "running_jobs"]
