"""A streaming stage: samples in, samples out, and what it held back at the end."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from tts_server.audio.pcm import SAMPLE_RATE, Samples

NOTHING: Samples = np.empty(0, np.float32)


class AudioStage(Protocol):
    """Changes samples as they pass, and may hold some back until `flush`."""

    @property
    def dropped_seconds(self) -> float:
        """How much it has taken from the start of its input."""

    def process(self, samples: Samples) -> Samples:
        """May return fewer samples than it got, or none."""

    def flush(self) -> Samples: ...


class HoldingStage(ABC):
    """Holds a segment's first samples until it has seen enough of them. Later ones pass untouched."""

    _held = NOTHING
    _holding = True
    dropped_seconds = 0.0

    @abstractmethod
    def _release_from(self, held: Samples) -> int | None:
        """The first sample to pass on, or None to wait for more."""

    def process(self, samples: Samples) -> Samples:
        if not self._holding:
            return samples
        self._held = np.concatenate([self._held, samples])
        start = self._release_from(self._held)
        if start is None:
            return NOTHING
        self.dropped_seconds = start / SAMPLE_RATE
        return self.flush()[start:]

    def flush(self) -> Samples:
        held, self._held, self._holding = self._held, NOTHING, False
        return held


class Chain:
    """Several audio stages in a row, as one."""

    def __init__(self, stages: Sequence[AudioStage]) -> None:
        self._stages = stages

    @property
    def dropped_seconds(self) -> float:
        return sum(stage.dropped_seconds for stage in self._stages)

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
