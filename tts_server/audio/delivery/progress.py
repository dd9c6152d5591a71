"""Let the caller slow long work down, stop it, and see how far it has come."""

from collections.abc import Callable
from typing import NamedTuple

from tts_server.audio.book import Pace


class Progress(NamedTuple):
    pace: Pace
    report: Callable[[float], object]
    """Takes the share that is done, from 0 to 1."""

    def of_stage(self, start: float, end: float) -> "Progress":
        """For work that takes the whole from one share to another."""
        return Progress(self.pace, lambda share: self.report(min(start + (end - start) * share, end)))
