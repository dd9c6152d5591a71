"""What the layers remember of each stream from one step to the next."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from tts_server.codec.signals import Clock, Signal, Window


class Batch(NamedTuple):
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
    clock: Clock

    def window(self, batch: Batch, signal: Signal) -> Window:
        return Window(self._part_of(batch.before), signal, self._part_of(batch.after), self.clock, batch.spans)

    def _part_of(self, rows: Tensor) -> Tensor:
        streams, width = rows.shape
        return rows.as_strided((streams, self.length, self.channels), (width, self.channels, 1), self.offset)


class StateLayout:
    """Puts all of a stream's histories in one row, so that a step fetches and stores them in one go."""

    def __init__(self) -> None:
        self._width = 0

    def reserve(self, length: int, channels: int, clock: Clock) -> History:
        """Room for `length` values of a signal that runs by `clock`."""
        history = History(self._width, length, channels, clock.later(length))
        self._width += length * channels
        return history

    def allocate(self, rows: int, device: torch.device) -> Tensor:
        return torch.empty(rows, self._width, device=device)
