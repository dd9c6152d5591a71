"""Keep a listener's player from running dry."""

import time
from collections.abc import Callable

import numpy as np

from tts_server.audio.stage import NOTHING
from tts_server.pcm import Samples, duration_of


class Playhead:
    """A model of a player that starts with the first chunk, and plays each as soon as it can."""

    def __init__(self) -> None:
        self._dry_at: float | None = None

    @property
    def lead(self) -> float:
        """Seconds of audio that the player has yet to play."""
        return 0.0 if self._dry_at is None else max(0.0, self._dry_at - time.monotonic())

    def add(self, seconds: float) -> bool:
        """Hand the player a chunk, and say whether it came after the player had run dry."""
        now = time.monotonic()
        late = self._dry_at is not None and now > self._dry_at
        self._dry_at = max(now, self._dry_at or now) + seconds
        return late

    def excuse_gap(self) -> None:
        """If the player is dry, that is for want of text, so the next chunk is not late."""
        if not self.lead:
            self._dry_at = None


class OpeningHold:
    """Hold a segment's first samples until there are `needed()` seconds of them."""

    def __init__(self, needed: Callable[[], float]) -> None:
        self._needed = needed
        self._held = NOTHING
        self._holding = True

    def process(self, samples: Samples) -> Samples:
        if not self._holding:
            return samples
        self._held = np.concatenate([self._held, samples])
        return self.flush() if duration_of(self._held) >= self._needed() else NOTHING

    def flush(self) -> Samples:
        held, self._held, self._holding = self._held, NOTHING, False
        return held
