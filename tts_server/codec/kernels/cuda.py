"""The kernels for a GPU: compiled by NVRTC, a library that comes with torch, and launched through the driver.

torch's own `_compile_kernel` does the same, but fails where there is no CUDA toolkit.
"""

import ctypes
import functools
import math
from ctypes import byref, c_char_p, c_size_t, c_void_p

import torch

from tts_server.codec.kernels.base import SOURCE, NoCompiler, Tiling

_BLOCK_THREADS = 128
# About four blocks for each of an H100's 132 multiprocessors.
TILING = Tiling(band=1, run=32, enough_tasks=512 * _BLOCK_THREADS)


class CudaProgram:
    """A CUDA module. It launches on torch's current stream, so that a graph captures the kernels with the rest."""

    tiling = TILING

    def __init__(self, binary: bytes, driver: ctypes.CDLL) -> None:
        self._binary = binary
        self._driver = driver
        self._functions: dict[str, c_void_p] = {}

    def launch(self, kernel: str, call: ctypes.Array[ctypes.c_int64], tasks: int) -> None:
        grid, block = (math.ceil(tasks / _BLOCK_THREADS), 1, 1), (_BLOCK_THREADS, 1, 1)
        stream, parameters = c_void_p(torch.cuda.current_stream().cuda_stream), (c_void_p * 1)(ctypes.addressof(call))
        _call(self._driver, "cuLaunchKernel", self._function(kernel), *grid, *block, 0, stream, parameters, None)

    def _function(self, kernel: str) -> c_void_p:
        if kernel not in self._functions:
            function = c_void_p()
            _call(self._driver, "cuModuleGetFunction", byref(function), self._module, kernel.encode())
            self._functions[kernel] = function
        return self._functions[kernel]

    @functools.cached_property
    def _module(self) -> c_void_p:
        """Loaded by the first launch, because only that thread is sure to have the card's context."""
        module = c_void_p()
        _call(self._driver, "cuModuleLoadData", byref(module), self._binary)
        return module


@functools.cache
def compile_program(device: torch.device) -> CudaProgram:
    if torch.version.cuda is None:
        raise NoCompiler("this torch is not built for CUDA")
    nvrtc = ctypes.CDLL(f"libnvrtc.so.{torch.version.cuda.partition('.')[0]}")
    return CudaProgram(compile_binary(nvrtc, torch.cuda.get_device_capability(device)), ctypes.CDLL("libcuda.so.1"))


def compile_binary(nvrtc: ctypes.CDLL, capability: tuple[int, int]) -> bytes:
    """Machine code for cards of this compute capability."""
    options = [option.encode() for option in ("--gpu-architecture=sm_{}{}".format(*capability), *TILING.as_options())]
    program = c_void_p()
    _call(nvrtc, "nvrtcCreateProgram", byref(program), SOURCE.read_bytes(), SOURCE.name.encode(), 0, None, None)
    try:
        if nvrtc.nvrtcCompileProgram(program, len(options), (c_char_p * len(options))(*options)):
            log = _fetch(nvrtc, "nvrtcGetProgramLog", program).rstrip(b"\0").decode(errors="replace")
            raise RuntimeError(f"NVRTC could not compile them: {log}")
        return _fetch(nvrtc, "nvrtcGetCUBIN", program)
    finally:
        nvrtc.nvrtcDestroyProgram(byref(program))


def _fetch(nvrtc: ctypes.CDLL, getter: str, program: c_void_p) -> bytes:
    size = c_size_t()
    _call(nvrtc, f"{getter}Size", program, byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    _call(nvrtc, getter, program, buffer)
    return buffer.raw


def _call(library: ctypes.CDLL, function: str, *arguments: object) -> None:
    if status := getattr(library, function)(*arguments):
        raise RuntimeError(f"{function} gave error {status}")
