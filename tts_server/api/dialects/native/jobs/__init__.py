"""The routes of long documents."""

from tts_server.api.dialects.native.jobs.routes import router, running_jobs

__all__ = ["router", "running_jobs"]
