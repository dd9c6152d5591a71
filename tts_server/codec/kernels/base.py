"""All that the layers ask for between two matrix products."""

import ctypes
from pathlib import Path
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from tts_server.codec.signals import SignalWindow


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

    def snake(self, window: SignalWindow, scales: Scales, neighbours: int, kind: torch.dtype) -> Tensor:
        """The window through a snake, with each run of `neighbours` values side by side."""

    def snake_filter_snake(
        self, window: SignalWindow, scales: Scales, filter: Filter, kind: torch.dtype
    ) -> tuple[Tensor, Tensor]:
        """The window through the three, and the values that bypass them."""


# MERGED program: kernels.c in its compiled form, whatever the device.

SOURCE = Path(__file__).with_name("kernels.c")


class Tiling(NamedTuple):
    """How much of a signal one task takes."""

    band: int
    """Channels. It must divide those of every signal."""
    run: int
    """Places in time."""

    def as_options(self) -> list[str]:
        return [f"-DBAND={self.band}", f"-DRUN={self.run}"]


class Program(Protocol):
    """Holds the kernels, and runs them in order with torch's operations."""

    tiling: Tiling

    def launch(self, kernel: str, call: ctypes.Array[ctypes.c_int64], tasks: int) -> None: ...


class NoCompiler(Exception):
    """The machine has nothing to compile the kernels with, which is no fault."""
