"""Let the caller slow long work down, stop it, and see how far it has come."""

from collections.abc import Callable
from typing import NamedTuple

from tts_server.audio.book import Pace


class Overseer(NamedTuple):
    pace: Pace = iter
    report: Callable[[float], object] = lambda _: None
    """Takes the share that is done, from 0 to 1."""

    def of_stage(self, start: float, end: float) -> "Overseer":
        """For work that takes the whole from one share to another."""
        return Overseer(self.pace, lambda share: self.report(min(start + (end - start) * share, end)))
