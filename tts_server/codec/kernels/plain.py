"""The kernels in torch's own operations. They need no compiler, and the compiled ones are checked by them."""

import torch
from torch import Tensor
from torch.nn import functional

from tts_server.codec.geometry import TAPS
from tts_server.codec.kernels.base import Filter, Scales
from tts_server.codec.signals import SignalWindow


class PlainKernels:
    """The kernels as torch's operations, each of which is a pass through memory."""

    def __init__(self, *, onednn: bool = False) -> None:
        self._filter = _filter_by_convolution if onednn else _filter_tap_by_tap

    def snake(self, window: SignalWindow, scales: Scales, neighbours: int, kind: torch.dtype) -> Tensor:
        return side_by_side(_snake(read(window).mul_(scales.input)).mul_(scales.output).to(kind), neighbours)

    def snake_filter_snake(
        self, window: SignalWindow, scales: Scales, filter: Filter, kind: torch.dtype
    ) -> tuple[Tensor, Tensor]:
        values, lag = read(window), TAPS // 2 * filter.dilation
        filtered = self._filter(_snake(values * scales.input), filter)
        return _snake(filtered).mul_(scales.output).to(kind), values[:, lag:-lag]


def read(window: SignalWindow) -> Tensor:
    """The window's values, in float32."""
    (main, side, gain), (streams, past_length, channels) = window.signal, window.past.shape
    values = window.past.new_empty(streams, past_length + main.shape[1], channels)
    values[:, :past_length] = window.past
    if side is None:
        values[:, past_length:] = main
    elif gain is None:
        torch.add(main, side, out=values[:, past_length:])
    else:
        torch.addcmul(main, side, gain, out=values[:, past_length:])
    if window.spans is not None:
        rate, lag = window.clock
        start, end = (window.spans * rate).chunk(2, dim=1)
        places = start + torch.arange(-lag, values.shape[1] - lag, device=values.device)
        values.masked_fill_(((places < 0) | (places >= end))[..., None], 0)
    window.next_past.copy_(values[:, -past_length:])
    return values


def side_by_side(values: Tensor, count: int) -> Tensor:
    """Each run of `count` neighbours as one row, so that a convolution is a matrix product."""
    return values.unfold(1, count, 1).transpose(2, 3).flatten(2).contiguous()


def _snake(values: Tensor) -> Tensor:
    sine = values.sin()
    return torch.addcmul(values, sine, sine, out=sine)


def _filter_by_convolution(values: Tensor, filter: Filter) -> Tensor:
    taps, bias, dilation = filter
    image, image_taps = values.unsqueeze(1).permute(0, 3, 1, 2), taps.T[:, None, None, :]
    filtered = functional.conv2d(image, image_taps, bias, dilation=(1, dilation), groups=len(bias))
    return filtered.squeeze(2).transpose(1, 2)


def _filter_tap_by_tap(values: Tensor, filter: Filter) -> Tensor:
    """Not a call to a convolution, which on a GPU would load cuDNN and let it round to TF32."""
    taps, total, dilation = filter
    length = values.shape[1] - (TAPS - 1) * dilation
    for tap in range(TAPS):
        total = torch.addcmul(total, values.narrow(1, tap * dilation, length), taps[tap])
    return total
