"""A simulated player: it starts with the first chunk, has no buffer of its own, and waits whenever it runs dry."""

from dataclasses import dataclass

import numpy as np

from tts_server.pcm import SAMPLE_RATE

# About -30 dB of full scale: above the peaks of Orpheus's opening noise, and well below its speech.
AUDIBLE_LEVEL = 1_000


@dataclass
class Player:
    """All times are seconds since the request."""

    first_byte: float | None = None
    first_audible: float | None = None
    """When the first sample that is not silence is played."""
    audio_seconds: float = 0.0
    gap_seconds: float = 0.0
    """Time spent dry, waiting for late chunks."""
    on_time_chunks: int = 0
    """Chunks that came before the audio ahead of them had run out. The first chunk is neither on time nor late."""
    late_chunks: int = 0
    _dry_at: float = 0.0

    def play(self, pcm: bytes, now: float) -> None:
        """Take a chunk of 24 kHz 16-bit samples that arrived at `now`."""
        if self.first_byte is None:
            self.first_byte = self._dry_at = now
        elif now <= self._dry_at:
            self.on_time_chunks += 1
        self.wait_until(now)
        samples = np.frombuffer(pcm, "<i2")
        if self.first_audible is None:
            loud = np.flatnonzero((samples >= AUDIBLE_LEVEL) | (samples <= -AUDIBLE_LEVEL))
            if len(loud):
                self.first_audible = self._dry_at + int(loud[0]) / SAMPLE_RATE
        self.audio_seconds += len(samples) / SAMPLE_RATE
        self._dry_at += len(samples) / SAMPLE_RATE

    def wait_until(self, now: float) -> None:
        """The next chunk has not come before `now`. If the player is dry by then, that chunk is late."""
        if self.first_byte is not None and now > self._dry_at:
            self.late_chunks += 1
            self.gap_seconds += now - self._dry_at
            self._dry_at = now
