"""The kernels that the layers call between two matrix products, and the interface of their compiled form."""

import ctypes
from pathlib import Path
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from tts_server.codec.signals import SignalWindow

SOURCE = Path(__file__).with_name("kernels.c")
# A filter's task reads six places more than it writes, so a shorter one would hardly end sooner.
_SHORTEST_RUN = 4


class Scales(NamedTuple):
    """A kernel's factors for each channel: a snake's alpha on the way in, and one over an alpha on the way out."""

    input: Tensor
    output: Tensor


class Filter(NamedTuple):
    """A residual unit's weights for each channel."""

    taps: Tensor
    """Shaped (taps, channels)."""
    bias: Tensor
    dilation: int


class Kernels(Protocol):
    """The two kernels. Both are built on SNAC's activation, the snake: x + sin(x)² between its two `Scales`."""

    def snake(self, window: SignalWindow, scales: Scales, neighbours: int, kind: torch.dtype) -> Tensor:
        """The window through a snake, with each run of `neighbours` values side by side."""

    def snake_filter_snake(
        self, window: SignalWindow, scales: Scales, filter: Filter, kind: torch.dtype
    ) -> tuple[Tensor, Tensor]:
        """The window through a snake, the filter and a snake, and the values that bypass them."""


class Tiling(NamedTuple):
    """The share of a signal that one task of a compiled kernel takes."""

    band: int
    """Channels. It must divide those of every signal."""
    run: int
    """The most places in time."""
    enough_tasks: int = 0
    """As many tasks as keep the device busy."""

    def as_options(self) -> list[str]:
        return [f"-DBAND={self.band}"]

    def run_for(self, values: int) -> int:
        """The places for each task of a signal with so many values. A small one is cut finer, to have enough tasks."""
        run = self.run
        while run > _SHORTEST_RUN and values < self.enough_tasks * self.band * run:
            run //= 2
        return run


class Program(Protocol):
    """kernels.c as compiled for a device. Its kernels run in order with torch's operations."""

    tiling: Tiling

    def launch(self, kernel: str, call: ctypes.Array[ctypes.c_int64], tasks: int) -> None: ...


class NoCompiler(Exception):
    """The error for a machine that has nothing to compile the kernels with, which is no fault."""
