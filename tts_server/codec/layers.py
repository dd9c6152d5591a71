"""SNAC's decoder layers, made to stream.

Each layer turns a fixed stretch of input into a fixed stretch of output, which lags by what the layer looks ahead.
A snake's alpha may be of any size, so it is applied inside the kernels, in float32. Folded into a product's weights,
a tiny one would overflow float16.
"""

import torch
from torch import Tensor

from tts_server.codec.checkpoint import Weights
from tts_server.codec.geometry import SLOTS_OF_LATENT, TAPS
from tts_server.codec.hardware import Backend
from tts_server.codec.kernels.base import Filter, Scales
from tts_server.codec.kernels.plain import read, side_by_side
from tts_server.codec.signals import Signal, SignalClock, StateLayout, StepBatch
from tts_server.snac import CODEBOOK_SIZE

_REACH = TAPS // 2


class Stem:
    """The first layer, from codes to a signal. All of it after the codebooks is linear, so it is one convolution."""

    def __init__(self, weights: Weights, backend: Backend, state: StateLayout) -> None:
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
        self._convolve = backend.in_float32().product(mixing @ filtered.flatten(1), bias)
        clock = SignalClock(len(SLOTS_OF_LATENT), 0)
        self._history = state.reserve(TAPS - 1, projection.shape[1], clock)
        self.clock = clock.later(_REACH)

    def __call__(self, batch: StepBatch, codes: Tensor) -> Signal:
        latents = self._codebooks[self._levels, codes[:, :, self._slots].flatten(1, 2)].flatten(2)
        window = self._history.window(batch, Signal(torch.nn.functional.pad(latents, (0, 1), value=1.0)))
        return Signal(self._convolve(side_by_side(read(window), TAPS)))


class Upsampler:
    """A layer of snake, transposed convolution and noise. One product turns two inputs into `stride` outputs."""

    def __init__(self, weights: Weights, name: str, backend: Backend, state: StateLayout, clock: SignalClock) -> None:
        kernel, alpha = weights[f"{name}.1.weight"], _alpha_of(weights, f"{name}.0")
        stride = kernel.shape[2] // 2
        earlier_then_later = torch.cat([kernel[..., stride:], kernel[..., :stride]])
        bias = weights[f"{name}.1.bias"].repeat(stride)
        self._backend = backend
        self._scales = _scales(alpha, alpha, len(kernel), backend)
        self._convolve = backend.product(earlier_then_later.permute(2, 1, 0).flatten(0, 1), bias)
        self._noise_gain = backend.product(weights[f"{name}.2.linear.weight"][..., 0])
        self._history = state.reserve(1, len(kernel), clock)
        self.clock = SignalClock(clock.rate * stride, clock.lag * stride + stride // 2)

    def __call__(self, batch: StepBatch, signal: Signal, noise: Tensor) -> Signal:
        window = self._history.window(batch, signal)
        pairs = self._backend.kernels.snake(window, self._scales, 2, self._backend.product_type)
        upsampled = self._convolve(pairs).view(*noise.shape[:2], -1)
        return Signal(upsampled, self._noise_gain(upsampled), noise)


class ResidualUnit:
    """A layer of snake, dilated filter, snake and channel mix, added to the input."""

    def __init__(
        self, weights: Weights, name: str, backend: Backend, state: StateLayout, clock: SignalClock, dilation: int
    ) -> None:
        outer, inner = _alpha_of(weights, f"{name}.0"), _alpha_of(weights, f"{name}.2")
        taps, bias = weights[f"{name}.1.weight"][:, 0].T * (inner / outer), weights[f"{name}.1.bias"] * inner
        by_channel = torch.vstack([taps, bias]).to(backend.device)
        self._backend = backend
        self._scales = _scales(outer, inner, len(bias), backend)
        self._filter = Filter(by_channel[:TAPS], by_channel[TAPS], dilation)
        self._mix = backend.product(weights[f"{name}.3.weight"][..., 0], weights[f"{name}.3.bias"])
        self._history = state.reserve(2 * _REACH * dilation, by_channel.shape[1], clock)
        self.clock = clock.later(_REACH * dilation)

    def __call__(self, batch: StepBatch, signal: Signal) -> Signal:
        window = self._history.window(batch, signal)
        filtered, bypass = self._backend.kernels.snake_filter_snake(
            window, self._scales, self._filter, self._backend.product_type
        )
        return Signal(self._mix(filtered), bypass)


class Head:
    """The last layer: snake, a convolution down to one channel, and tanh. It is always in float32."""

    def __init__(self, weights: Weights, backend: Backend, state: StateLayout, clock: SignalClock) -> None:
        taps, alpha = weights["decoder.model.7.weight"][0].T, _alpha_of(weights, "decoder.model.6")
        self._kernels = backend.kernels
        self._scales = _scales(alpha, alpha, taps.shape[1], backend)
        self._weigh = backend.in_float32().product(taps)
        self._bias = weights["decoder.model.7.bias"].to(backend.device)
        self._history = state.reserve(TAPS - 1, taps.shape[1], clock)

    def __call__(self, batch: StepBatch, signal: Signal) -> Tensor:
        by_tap = self._weigh(self._kernels.snake(self._history.window(batch, signal), self._scales, 1, torch.float32))
        return by_tap.unfold(1, TAPS, 1).diagonal(dim1=2, dim2=3).sum(2).add_(self._bias).tanh_()


def _scales(first_alpha: Tensor, last_alpha: Tensor, channels: int, backend: Backend) -> Scales:
    """The scales of a kernel's first and last snake. A compiled kernel would read past the end of a short one."""
    if (len(first_alpha), len(last_alpha)) != (channels, channels):
        raise ValueError(f"a snake's alpha does not fit its {channels} channels")
    return Scales(first_alpha.contiguous().to(backend.device), last_alpha.reciprocal().to(backend.device))


def _alpha_of(weights: Weights, name: str) -> Tensor:
    """A snake's alpha, kept off zero because a snake divides by it. That close to zero, a snake is the identity."""
    alpha = weights[f"{name}.alpha"].flatten()
    return alpha.masked_fill(alpha.abs() < 1e-12, 1e-12)


def snake_widths(weights: Weights) -> set[int]:
    """The numbers of channels that the kernels meet."""
    return {alpha.numel() for name, alpha in weights.items() if name.endswith(".alpha")}
