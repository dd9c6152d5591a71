"""The decoder's arithmetic, plain and in its faster forms, on signals shaped (streams, time, channels)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from tts_server.codec.cpu_threads import CpuThreadTuner
from tts_server.codec.geometry import TAPS

Layer = Callable[[Tensor], Tensor]

# sin(x)² / x² as a polynomial in x², highest power first. Up to a quarter turn, it is as exact as float32.
_SINE_SQUARED = (-3.63156785e-06, 0.00013935229, -0.00317240458, 0.0444431828, -0.333333068, 0.999999991)


class Fused:
    """The element-wise work between two matrix products, as two compiled kernels that serve every layer and step."""

    def __init__(self, device: torch.device) -> None:
        # No two sizes of the examples are equal, or the kernels would take it that they always are.
        window, taps, bias = (torch.zeros(size, device=device) for size in ((2, 1042, 128), (TAPS, 128), (128,)))
        self.snake = _compile(_polynomial_snake, window.flatten().clone())
        self.filter_and_snake = _compile(_filter_and_snake, _under_taps(window, 3), taps, bias)


@dataclass(frozen=True)
class Backend:
    """Where and how a network computes. The defaults are the plain path, against which the others are checked."""

    device: torch.device
    threads: CpuThreadTuner
    product_type: torch.dtype = torch.float32
    """Of the matrix products. Everything else is always float32."""
    onednn: bool = False
    """Lay weights out once for oneDNN. A plain product does so in each call, which for a short one is most of it."""
    fused: Fused | None = None

    def in_float32(self) -> "Backend":
        return replace(self, product_type=torch.float32)

    def product(self, weight: Tensor, bias: Tensor | None = None) -> Layer:
        """A linear layer. `weight` is (outputs, inputs)."""
        kind = self.product_type
        weight = weight.to(self.device, kind).contiguous()
        bias = None if bias is None else bias.to(self.device, kind)
        if not self.onednn:
            return lambda signal: functional.linear(signal.to(kind), weight, bias).float()
        weight = torch.ops.mkldnn._reorder_linear_weight(weight)
        linear = torch.ops.mkldnn._linear_pointwise.default
        return lambda signal: linear(signal.to(kind), weight, bias, "none", [], "").float()

    def snake(self, signal: Tensor) -> Tensor:
        """SNAC's activation, for a signal that is already multiplied by the activation's alpha."""
        if self.fused:
            return self.fused.snake(signal.view(-1)).view(signal.shape)
        sine = signal.sin()
        return torch.addcmul(signal, sine, sine, out=sine)

    def filter_and_snake(self, taps: Tensor, bias: Tensor, dilation: int) -> Layer:
        """A layer that convolves each channel with its own taps, without padding, and activates the result."""
        image_taps = taps[:, None, None, :]
        taps, bias = taps.T.contiguous().to(self.device), bias.to(self.device)

        def layer(window: Tensor) -> Tensor:
            if self.fused:
                return self.fused.filter_and_snake(_under_taps(window, dilation), taps, bias)
            if self.onednn:
                image = window.unsqueeze(1).permute(0, 3, 1, 2)
                filtered = functional.conv2d(image, image_taps, bias, dilation=(1, dilation), groups=len(bias))
                return self.snake(filtered.squeeze(2).transpose(1, 2))
            return self.snake(_filter(_under_taps(window, dilation), taps, bias))

        return layer


def _under_taps(window: Tensor, dilation: int) -> Tensor:
    """A view of what each tap sees, shaped (streams, taps, time, channels)."""
    return window.unfold(1, window.shape[1] - (TAPS - 1) * dilation, dilation).transpose(2, 3)


def _filter(under_taps: Tensor, taps: Tensor, bias: Tensor) -> Tensor:
    """Not a call to a convolution, which on a GPU would load cuDNN and let it round to TF32."""
    total = bias
    for tap in range(TAPS):
        total = torch.addcmul(total, under_taps[:, tap], taps[tap])
    return total


def _polynomial_snake(signal: Tensor) -> Tensor:
    angle = signal - (signal * (1 / math.pi)).round() * math.pi
    square = angle * angle
    total = square * _SINE_SQUARED[0]
    for coefficient in _SINE_SQUARED[1:]:
        total = (total + coefficient) * square
    return signal + total


def _filter_and_snake(under_taps: Tensor, taps: Tensor, bias: Tensor) -> Tensor:
    return _polynomial_snake(_filter(under_taps, taps, bias))


def _compile(function: Callable[..., Tensor], *examples: Tensor) -> Callable[..., Tensor]:
    """Compile once, for any sizes. Unlike torch.compile's, the result cannot recompile, and costs little to call."""
    from torch import _inductor
    from torch.fx.experimental.proxy_tensor import make_fx

    graph = make_fx(function, tracing_mode="symbolic")(*examples)
    symbols = [node.meta["val"] for node in graph.graph.find_nodes(op="placeholder")]
    # With one compiling thread, no pool of processes is left behind.
    options = {"compile_threads": 1, "cpp.dynamic_threads": True, "size_asserts": False}
    return cast(Callable[..., Tensor], _inductor.compile(graph, symbols, options))
