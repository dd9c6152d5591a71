"""Decide which ended jobs are past `job_ttl_hours`, without trusting the wall clock alone."""

import logging
import time
from collections.abc import Mapping

from tts_server.logs import job_label

logger = logging.getLogger(__name__)

MAX_TTL_SECONDS = 1e11
# Time to put right a clock that was wrong when the server started.
GRACE_SECONDS = 6 * 3600.0


class Expiry:
    """Each job gets a deadline on the monotonic clock when it is first seen, and expires when both clocks agree."""

    def __init__(self, ttl_hours: float) -> None:
        self.ttl = min(ttl_hours * 3600, MAX_TTL_SECONDS)
        self._deadlines: dict[tuple[str, float], float] = {}

    def due(self, ended_at: Mapping[str, float]) -> list[str]:
        """`ended_at` has the Unix time of every job that has ended, by its id."""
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
