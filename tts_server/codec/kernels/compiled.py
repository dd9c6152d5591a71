"""The calls into the compiled kernels of kernels.c."""

import ctypes
import math
from collections.abc import Iterable

import torch
from torch import Tensor

from tts_server.codec.kernels import cpu, cuda
from tts_server.codec.kernels.base import Filter, Kernels, Program, Scales, Tiling
from tts_server.codec.signals import SignalWindow

_NO_FILTER = (None,) * 3


def compile_kernels(device: torch.device, widths: Iterable[int]) -> Kernels:
    """Kernels for signals of these widths. It blocks for some tenths of a second, and may raise NoCompiler."""
    if device.type == "cuda":
        return CompiledKernels(cuda.compile_program(device))
    return CompiledKernels(cpu.compile_program(Tiling(math.gcd(cpu.TILING.band, *widths), cpu.TILING.run)))


class CompiledKernels:
    """The kernels in their compiled form, in which each is one pass through memory."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def snake(self, window: SignalWindow, scales: Scales, neighbours: int, kind: torch.dtype) -> Tensor:
        streams, length, channels = window.signal.main.shape
        places = window.past.shape[1] + length
        output = window.past.new_empty((streams, places - neighbours + 1, neighbours * channels), dtype=kind)
        self._launch("snake", window, (output, *scales, *_NO_FILTER), places, neighbours=neighbours)
        return output

    def snake_filter_snake(
        self, window: SignalWindow, scales: Scales, filter: Filter, kind: torch.dtype
    ) -> tuple[Tensor, Tensor]:
        shape = window.signal.main.shape
        output, bypass = window.past.new_empty(shape, dtype=kind), window.past.new_empty(shape)
        tensors = (output, *scales, bypass, filter.taps, filter.bias)
        self._launch("snake_filter_snake", window, tensors, shape[1], dilation=filter.dilation)
        return output, bypass

    def _launch(
        self,
        kernel: str,
        window: SignalWindow,
        tensors: tuple[Tensor | None, ...],
        places: int,
        *,
        neighbours: int = 1,
        dilation: int = 1,
    ) -> None:
        """Fill in a `Call` of kernels.c, with tasks that cover `places` of each stream."""
        streams, length, channels = window.signal.main.shape
        tiling = self._program.tiling
        run = tiling.run_for(streams * places * channels)
        runs = math.ceil(places / (dilation * run))
        tasks = streams * runs * dilation * channels // tiling.band
        fields: list[int] = []
        for tensor in (window.past, *window.signal, window.next_past, window.spans, *tensors):
            fields += (0, 0, 0) if tensor is None else (tensor.data_ptr(), tensor.stride(0), tensor.itemsize)
        fields += *window.clock, window.past.shape[1], length, channels, neighbours, dilation, run, runs, tasks
        self._program.launch(kernel, (ctypes.c_int64 * len(fields))(*fields), tasks)
