"""Make speech louder or softer."""

from dataclasses import dataclass

import numpy as np

from tts_server.audio.pcm import Samples
from tts_server.audio.stage import NOTHING


@dataclass(frozen=True)
class Gain:
    """An audio stage. What passes full scale is clipped when it becomes 16-bit."""

    factor: float
    dropped_seconds = 0.0

    def process(self, samples: Samples) -> Samples:
        return samples * np.float32(self.factor)

    def flush(self) -> Samples:
        return NOTHING
