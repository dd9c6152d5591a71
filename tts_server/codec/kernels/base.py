"""All that the layers ask for between two matrix products."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from tts_server.codec.signals import Window


class Filter(NamedTuple):
    """A residual unit's weights for each channel."""

    taps: Tensor
    """Shaped (taps, channels)."""
    bias: Tensor
    bypass_gain: Tensor
    dilation: int


class Kernels(Protocol):
    """A snake is SNAC's activation. For a value that is already multiplied by its alpha, that is x + sin(x)²."""

    def snake(self, window: Window, neighbours: int, kind: torch.dtype) -> Tensor:
        """The window through a snake, with each run of `neighbours` values side by side."""

    def snake_filter_snake(
        self, window: Window, filter: Filter, kind: torch.dtype
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """The window through the three, and the `side` and `gain` of a Signal for what bypasses them."""
