"""How far the making of a book has got, and how long the rest will take."""

import time
from enum import StrEnum


class Stage(StrEnum):
    """What is being done to a book."""

    SPLITTING = "splitting"
    SPEAKING = "speaking"
    WRITING = "writing"


class Progress:
    """One thread at a time reports to it, and any may read it."""

    def __init__(self) -> None:
        self.stage: Stage | None = None
        self.share = 0.0
        """Of the stage's work, from 0 to 1."""
        self._began = 0.0, 0.0
        self._reached_at = 0.0

    def begin(self, stage: Stage, share: float = 0.0) -> None:
        """`share` was done earlier, and says nothing of the speed."""
        self.stage, self.share, self._began = stage, share, (time.monotonic(), share)

    def reach(self, share: float) -> None:
        self.share, self._reached_at = min(share, 1.0), time.monotonic()

    @property
    def seconds_left(self) -> float | None:
        """Of this stage, at its mean speed so far. None until something has been done."""
        (began_at, first_share), share = self._began, self.share
        if share <= first_share:
            return None
        return (1 - share) * (self._reached_at - began_at) / (share - first_share)
