"""All that the layers ask for between two matrix products."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from tts_server.codec.signals import Window


class Scales(NamedTuple):
    """What a kernel multiplies each channel by: a snake's alpha on the way in, and one over an alpha on the way out."""

    input: Tensor
    output: Tensor


class Filter(NamedTuple):
    """A residual unit's weights for each channel."""

    taps: Tensor
    """Shaped (taps, channels)."""
    bias: Tensor
    dilation: int


class Kernels(Protocol):
    """A snake is SNAC's activation. Between its two `Scales`, that is x + sin(x)²."""

    def snake(self, window: Window, scales: Scales, neighbours: int, kind: torch.dtype) -> Tensor:
        """The window through a snake, with each run of `neighbours` values side by side."""

    def snake_filter_snake(
        self, window: Window, scales: Scales, filter: Filter, kind: torch.dtype
    ) -> tuple[Tensor, Tensor]:
        """The window through the three, and the values that bypass them."""
