"""SNAC's decoder layers, made to stream.

Each layer turns a fixed stretch of input into a fixed stretch of output, which lags by what the layer looks ahead.
Signals are (streams, time, channels), and are kept multiplied by the alpha of the snake that reads them next, which
moves all of that activation's scaling into the weights on either side of it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from tts_server.codec.checkpoint import Weights
from tts_server.codec.geometry import LOOKAHEAD_FRAMES, SLOTS_OF_LATENT, TAPS
from tts_server.codec.kernels import Backend
from tts_server.snac import CODEBOOK_SIZE

_REACH = TAPS // 2


class Clock(NamedTuple):
    """Places a signal in time: its values to a frame, and by how many of them it lags the frames."""

    rate: int
    lag: int

    def later(self, lag: int) -> "Clock":
        return Clock(self.rate, self.lag + lag)


@dataclass(frozen=True)
class Batch:
    """The streams of one step."""

    rows: Tensor
    present: Tensor | None
    """Whether each frame exists, from LOOKAHEAD_FRAMES before the step to its end. None if they all do."""
    fresh: Tensor | None
    """Whether each stream starts with this step. None if none does."""

    def clip(self, signal: Tensor, clock: Clock) -> Tensor:
        """Zero what lies before a stream's start or after its end, as a convolution's padding would be."""
        if self.present is None:
            return signal
        first = LOOKAHEAD_FRAMES * clock.rate - clock.lag
        present = self.present[:, :, None].expand(-1, -1, clock.rate).flatten(1)
        return signal.mul_(present[:, first : first + signal.shape[1], None])


class History:
    """The last values of one signal, in a row for each stream."""

    def __init__(self, backend: Backend, rows: int, length: int, channels: int) -> None:
        self._values = torch.empty(rows, length, channels, device=backend.device)

    def exchange(self, batch: Batch, signal: Tensor) -> Tensor:
        """Return what came before `signal`, and keep the end of `signal` in its place."""
        past = self._recall(batch)
        self._keep(batch, signal)
        return past

    def prepend(self, batch: Batch, signal: Tensor) -> Tensor:
        """Return `signal` with its past in front, and keep the end of the two."""
        window = torch.cat([self._recall(batch), signal], dim=1)
        self._keep(batch, window)
        return window

    def _recall(self, batch: Batch) -> Tensor:
        past = self._values.index_select(0, batch.rows)
        return past if batch.fresh is None else past.masked_fill_(batch.fresh[:, None, None], 0)

    def _keep(self, batch: Batch, signal: Tensor) -> None:
        self._values.index_copy_(0, batch.rows, signal[:, -self._values.shape[1] :])


class Stem:
    """Codes to the first signal. All from the codebooks to here is linear, so it is one narrow convolution."""

    def __init__(self, weights: Weights, backend: Backend, rows: int, scale: Tensor) -> None:
        levels = [f"quantizer.quantizers.{level}" for level in range(len(SLOTS_OF_LATENT[0]))]
        codebooks = torch.stack([weights[f"{level}.codebook.weight"] for level in levels])
        if codebooks.shape[1] != CODEBOOK_SIZE:
            raise ValueError(f"a codebook has {codebooks.shape[1]} entries")
        self._codebooks = codebooks.to(backend.device)
        self._levels = torch.arange(len(levels), device=backend.device)
        self._slots = torch.tensor(SLOTS_OF_LATENT, device=backend.device)

        # The projections' bias is the weight of one more channel, which is 1 inside the stream and 0 outside it.
        offset = torch.stack([weights[f"{level}.out_proj.bias"] for level in levels]).sum(0)
        projection = torch.cat([weights[f"{level}.out_proj.weight"][..., 0] for level in levels] + [offset[:, None]], 1)
        filtered = weights["decoder.model.0.weight"][:, 0, :, None] * projection[:, None, :]
        mixing = weights["decoder.model.1.weight"][..., 0]
        bias = mixing @ weights["decoder.model.0.bias"] + weights["decoder.model.1.bias"]
        self._convolve = backend.in_float32().product(scale[:, None] * (mixing @ filtered.flatten(1)), scale * bias)
        self._history = History(backend, rows, TAPS - 1, projection.shape[1])
        self._input_clock = Clock(len(SLOTS_OF_LATENT), 0)
        self.clock = self._input_clock.later(_REACH)

    def __call__(self, batch: Batch, codes: Tensor) -> Tensor:
        latents = self._codebooks[self._levels, codes[:, :, self._slots].flatten(1, 2)].flatten(2)
        latents = batch.clip(torch.nn.functional.pad(latents, (0, 1), value=1.0), self._input_clock)
        return self._convolve(_side_by_side(self._history.prepend(batch, latents), TAPS))


class Upsampler:
    """Snake, transposed convolution and noise. Two neighbouring inputs give `stride` outputs, in one product."""

    def __init__(self, weights: Weights, name: str, backend: Backend, rows: int, clock: Clock, scale: Tensor) -> None:
        kernel = weights[f"{name}.1.weight"] / alpha_of(weights, f"{name}.0")[:, None, None] * scale[:, None]
        stride = kernel.shape[2] // 2
        earlier_then_later = torch.cat([kernel[..., stride:], kernel[..., :stride]])
        bias = (scale * weights[f"{name}.1.bias"]).repeat(stride)
        self._snake = backend.snake
        self._convolve = backend.product(earlier_then_later.permute(2, 1, 0).flatten(0, 1), bias)
        self._noise_gain = backend.product(scale[:, None] * weights[f"{name}.2.linear.weight"][..., 0] / scale)
        self._history = History(backend, rows, 1, len(kernel))
        self._input_clock = clock
        self.clock = Clock(clock.rate * stride, clock.lag * stride + stride // 2)

    def __call__(self, batch: Batch, signal: Tensor, noise: Tensor) -> Tensor:
        window = self._history.prepend(batch, batch.clip(self._snake(signal), self._input_clock))
        signal = self._convolve(_side_by_side(window, 2)).view(*noise.shape[:2], -1)
        return signal.addcmul_(self._noise_gain(signal), noise)


class ResidualUnit:
    """Snake, dilated filter, snake and channel mix, added to the input."""

    def __init__(
        self, weights: Weights, name: str, backend: Backend, rows: int, clock: Clock, scale: Tensor, dilation: int
    ) -> None:
        outer, inner = alpha_of(weights, f"{name}.0"), alpha_of(weights, f"{name}.2")
        self._snake = backend.snake
        self._filter_and_snake = backend.filter_and_snake(
            weights[f"{name}.1.weight"][:, 0] * (inner / outer)[:, None], weights[f"{name}.1.bias"] * inner, dilation
        )
        self._mix = backend.product(
            scale[:, None] * weights[f"{name}.3.weight"][..., 0] / inner, scale * weights[f"{name}.3.bias"]
        )
        self._rescale = (scale / outer).to(backend.device)
        self._lag = _REACH * dilation
        self._activated = History(backend, rows, 2 * self._lag, len(scale))
        self._bypassed = History(backend, rows, self._lag, len(scale))
        self._input_clock = clock
        self.clock = clock.later(self._lag)

    def __call__(self, batch: Batch, signal: Tensor) -> Tensor:
        window = self._activated.prepend(batch, batch.clip(self._snake(signal), self._input_clock))
        result = self._mix(self._filter_and_snake(window))
        result[:, : self._lag].addcmul_(self._bypassed.exchange(batch, signal), self._rescale)
        result[:, self._lag :].addcmul_(signal[:, : -self._lag], self._rescale)
        return result


class Head:
    """Snake, a convolution down to one channel, and tanh. Always in float32."""

    def __init__(self, weights: Weights, backend: Backend, rows: int, clock: Clock) -> None:
        taps = weights["decoder.model.7.weight"][0].T / alpha_of(weights, "decoder.model.6")
        self._snake = backend.snake
        self._weigh = backend.in_float32().product(taps)
        self._bias = weights["decoder.model.7.bias"].to(backend.device)
        self._history = History(backend, rows, TAPS - 1, TAPS)
        self._input_clock = clock

    def __call__(self, batch: Batch, signal: Tensor) -> Tensor:
        by_tap = self._history.prepend(batch, batch.clip(self._weigh(self._snake(signal)), self._input_clock))
        return by_tap.unfold(1, TAPS, 1).diagonal(dim1=2, dim2=3).sum(2).add_(self._bias).tanh_()


def alpha_of(weights: Weights, name: str) -> Tensor:
    """A snake's alpha, kept off zero because signals are scaled by it. That close to zero, a snake is the identity."""
    alpha = weights[f"{name}.alpha"].flatten()
    return alpha.masked_fill(alpha.abs() < 1e-12, 1e-12)


def _side_by_side(window: Tensor, count: int) -> Tensor:
    """Each run of `count` neighbours as one row, so that a convolution is a matrix product."""
    return window.unfold(1, count, 1).transpose(2, 3).flatten(2).contiguous()
