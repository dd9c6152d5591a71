"""How the samples lie in a reply's bytes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tts_server.errors import EngineError

RATES = range(4_000, 192_001)
CHANNELS = range(1, 9)


class UnusableAudio(EngineError):
    """The server answered, but not with audio that can be read."""

    def __init__(self, what_it_sent: str) -> None:
        super().__init__(
            f"The remote server sent {what_it_sent}. It must give pcm or wav, with 16-bit or float samples."
        )


@dataclass(frozen=True)
class Layout:
    rate: int
    channels: int = 1
    sample_type: Literal["<i2", "<f4"] = "<i2"

    def __post_init__(self) -> None:
        if self.rate not in RATES or self.channels not in CHANNELS:
            raise UnusableAudio(f"audio that claims a rate of {self.rate} Hz and {self.channels} channels")

    @property
    def frame_bytes(self) -> int:
        """One sample of each channel."""
        return self.channels * np.dtype(self.sample_type).itemsize


OPENAI_PCM = Layout(24_000)
