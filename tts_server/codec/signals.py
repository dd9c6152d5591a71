"""What passes between the decoder's layers, and what they remember of each stream from one step to the next.

A signal's tensors are shaped (streams, time, channels).
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor


class SignalClock(NamedTuple):
    """A signal's place in time: how many values it has for each frame, and by how many it lags the frames."""

    rate: int
    lag: int

    def later(self, lag: int) -> "SignalClock":
        return SignalClock(self.rate, self.lag + lag)


class Signal(NamedTuple):
    """A layer's output, as `main + side * gain`. The next adds it up as it reads, saving a pass through memory."""

    main: Tensor
    side: Tensor | None = None
    gain: Tensor | None = None
    """A number for each place. None stands for 1."""


class SignalWindow(NamedTuple):
    """The input of a layer in one step: a signal, with the values that came before it in front.

    What lies before a stream's start or after its end counts as zero, like a convolution's padding. So a new stream
    never sees what an earlier one left in its row.
    """

    past: Tensor
    signal: Signal
    next_past: Tensor
    """Whoever reads the window puts its last values here."""
    clock: SignalClock
    """The clock of the whole window, from the first value of `past`."""
    spans: Tensor | None
    """The `start` and `end` of each stream's StepInput. None if the window is inside them all."""


class StepBatch(NamedTuple):
    """The streams of one step, with their rows of the state before and after it."""

    before: Tensor
    after: Tensor
    spans: Tensor | None


@dataclass(frozen=True)
class History:
    """The place in a row for the last values of one layer's input."""

    offset: int
    length: int
    channels: int
    clock: SignalClock

    def window(self, batch: StepBatch, signal: Signal) -> SignalWindow:
        return SignalWindow(self._part_of(batch.before), signal, self._part_of(batch.after), self.clock, batch.spans)

    def _part_of(self, rows: Tensor) -> Tensor:
        streams, width = rows.shape
        return rows.as_strided((streams, self.length, self.channels), (width, self.channels, 1), self.offset)


class StateLayout:
    """The layout of all of a stream's histories in one row, so that a step fetches and stores them in one go."""

    def __init__(self) -> None:
        self._width = 0

    def reserve(self, length: int, channels: int, clock: SignalClock) -> History:
        """Room for `length` values of a signal that runs by `clock`."""
        history = History(self._width, length, channels, clock.later(length))
        self._width += length * channels
        return history

    def allocate(self, rows: int, device: torch.device) -> Tensor:
        return torch.empty(rows, self._width, device=device)
