"""The stages that change a segment's audio as it streams, and may hold some of it back until its end."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tts_server.audio.pcm import SAMPLE_RATE, Samples, duration_of

NO_SAMPLES: Samples = np.empty(0, np.float32)


class AudioStage(Protocol):
    """A step that changes samples as they pass, and may hold some back until `flush`."""

    @property
    def dropped_seconds(self) -> float:
        """How much it has taken from the start of its input."""

    def process(self, samples: Samples) -> Samples:
        """May return fewer samples than it got, or none."""

    def flush(self) -> Samples: ...


class StageChain:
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
        samples = NO_SAMPLES
        for stage in self._stages:
            samples = np.concatenate([stage.process(samples) if len(samples) else NO_SAMPLES, stage.flush()])
        return samples


@dataclass(frozen=True)
class Gain:
    """A stage that makes speech louder or softer. What passes full scale is clipped when it becomes 16-bit."""

    factor: float
    dropped_seconds = 0.0

    def process(self, samples: Samples) -> Samples:
        return samples * np.float32(self.factor)

    def flush(self) -> Samples:
        return NO_SAMPLES


class HoldingStage(ABC):
    """A stage that holds a segment's first samples until it has seen enough of them. Later ones pass untouched."""

    _held = NO_SAMPLES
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
            return NO_SAMPLES
        self.dropped_seconds = start / SAMPLE_RATE
        return self.flush()[start:]

    def flush(self) -> Samples:
        held, self._held, self._holding = self._held, NO_SAMPLES, False
        return held


class OpeningHold(HoldingStage):
    """A stage that holds a segment's first samples until there are `needed()` seconds of them."""

    def __init__(self, needed: Callable[[], float]) -> None:
        self._needed = needed

    def _release_from(self, held: Samples) -> int | None:
        return 0 if duration_of(held) >= self._needed() else None
