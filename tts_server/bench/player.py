"""A simulated player: it starts with the first chunk, has no buffer of its own, and waits whenever it runs dry."""

from dataclasses import dataclass, field

import numpy as np

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.audio.playhead import Playhead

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
    _playhead: Playhead = field(default_factory=Playhead, compare=False)

    def play(self, pcm: bytes, now: float) -> None:
        """Take a chunk of 24 kHz 16-bit samples that arrived at `now`."""
        if self.first_byte is None:
            self.first_byte = now
        elif not self.wait_until(now):
            self.on_time_chunks += 1
        samples = np.frombuffer(pcm, "<i2")
        if self.first_audible is None:
            loud = np.flatnonzero((samples >= AUDIBLE_LEVEL) | (samples <= -AUDIBLE_LEVEL))
            if len(loud):
                self.first_audible = (self._playhead.dry_at or now) + int(loud[0]) / SAMPLE_RATE
        self.audio_seconds += len(samples) / SAMPLE_RATE
        self._playhead.add(len(samples) / SAMPLE_RATE, now)

    def wait_until(self, now: float) -> bool:
        """The next chunk has not come before `now`. Returns whether the player is dry by then, which makes it late."""
        gap = 0.0 if self.first_byte is None else self._playhead.add(0, now)
        self.late_chunks += gap > 0
        self.gap_seconds += gap
        return gap > 0
