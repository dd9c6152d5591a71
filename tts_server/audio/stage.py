"""A streaming stage: samples in, samples out, and what it held back at the end."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from tts_server.pcm import Samples

NOTHING: Samples = np.empty(0, np.float32)


class AudioStage(Protocol):
    """Changes samples as they pass, and may hold some back until `flush`."""

    def process(self, samples: Samples) -> Samples:
        """May return fewer samples than it got, or none."""

    def flush(self) -> Samples: ...


class Chain:
    """Several audio stages in a row, as one."""

    def __init__(self, stages: Sequence[AudioStage]) -> None:
        self._stages = stages

    def process(self, samples: Samples) -> Samples:
        for stage in self._stages:
            if len(samples):
                samples = stage.process(samples)
        return samples

    def flush(self) -> Samples:
        samples = NOTHING
        for stage in self._stages:
            samples = np.concatenate([stage.process(samples) if len(samples) else NOTHING, stage.flush()])
        return samples
