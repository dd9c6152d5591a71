"""What passes between the decoder's layers. A signal's tensors are shaped (streams, time, channels)."""

from typing import NamedTuple

from torch import Tensor


class Clock(NamedTuple):
    """Places a signal in time: its values to a frame, and by how many of them it lags the frames."""

    rate: int
    lag: int

    def later(self, lag: int) -> "Clock":
        return Clock(self.rate, self.lag + lag)


class Signal(NamedTuple):
    """`main + side * gain`. The next layer adds it up as it reads, which saves a pass through memory."""

    main: Tensor
    side: Tensor | None = None
    gain: Tensor | None = None
    """A number for each place. None stands for 1."""


class Window(NamedTuple):
    """What a layer reads in one step: a signal, with the values that came before it in front.

    What lies before a stream's start or after its end counts as zero, like a convolution's padding. So a new stream
    never sees what an earlier one left in its row.
    """

    past: Tensor
    signal: Signal
    next_past: Tensor
    """Whoever reads the window puts its last values here."""
    clock: Clock
    """Of the whole window, from the first value of `past`."""
    spans: Tensor | None
    """The `start` and `end` of each stream's Piece. None if the window is inside them all."""
