"""Where and how a network computes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor
from torch.nn import functional

from tts_server.codec.cpu_threads import CpuThreadTuner
from tts_server.codec.kernels.base import Kernels
from tts_server.codec.kernels.plain import PlainKernels


@dataclass(frozen=True)
class Backend:
    """The defaults are the plain path, against which the others are checked."""

    device: torch.device
    threads: CpuThreadTuner
    product_type: torch.dtype = torch.float32
    """Of the matrix products. Everything else is always float32."""
    onednn: bool = False
    """Lay weights out once for oneDNN. A plain product does so in each call, which for a short one is most of it."""
    kernels: Kernels = field(default_factory=PlainKernels)

    def in_float32(self) -> "Backend":
        return replace(self, product_type=torch.float32)

    def product(self, weight: Tensor, bias: Tensor | None = None) -> Callable[[Tensor], Tensor]:
        """A linear layer from and to `product_type`. `weight` is (outputs, inputs)."""
        weight = weight.to(self.device, self.product_type).contiguous()
        bias = None if bias is None else bias.to(self.device, self.product_type)
        if not self.onednn:
            return lambda values: functional.linear(values, weight, bias)
        weight = torch.ops.mkldnn._reorder_linear_weight(weight)
        linear = torch.ops.mkldnn._linear_pointwise.default
        return lambda values: linear(values, weight, bias, "none", [], "")
