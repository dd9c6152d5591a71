"""The decoder's arithmetic, on signals shaped (streams, time, channels)."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


def snake(signal: Tensor) -> Tensor:
    """SNAC's activation, for a signal that is already multiplied by the activation's alpha."""
    sine = signal.sin()
    return torch.addcmul(signal, sine, sine)


def filter_and_snake(window: Tensor, taps: Tensor, bias: Tensor, dilation: int) -> Tensor:
    """Convolve each channel with its own taps, without padding, and activate."""
    image = window.unsqueeze(1).permute(0, 3, 1, 2)
    filtered = functional.conv2d(image, taps, bias, dilation=(1, dilation), groups=len(bias))
    return snake(filtered.squeeze(2).transpose(1, 2))


@dataclass(frozen=True)
class Backend:
    """Where and how a network computes."""

    device: torch.device
    product_type: torch.dtype = torch.float32
    """Of the matrix products. Everything else is always float32."""

    def product(self, weight: Tensor, bias: Tensor | None = None) -> Callable[[Tensor], Tensor]:
        """A linear layer. `weight` is (outputs, inputs)."""
        weight = weight.to(self.device, self.product_type).contiguous()
        bias = None if bias is None else bias.to(self.device, self.product_type)
        return lambda signal: functional.linear(signal.to(self.product_type), weight, bias).float()
