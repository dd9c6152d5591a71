"""Where and how the codec computes: the device, what it is fast at, and the number of CPU threads."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor
from torch.nn import functional

from tts_server.codec.kernels.base import Kernels
from tts_server.codec.kernels.plain import PlainKernels
from tts_server.errors import InvalidSettings

MAX_THREADS = 4
WEIGHTS_FOR_A_THREAD = 3_000_000
# While other work takes a core, several threads are slower than one. The codec then keeps to one for this long.
REST_SECONDS = 5.0
_TRIAL_STEPS = 3
_TOLERATED_SLOWDOWN = 1.5
_TOLERATED_LOSS_SECONDS = 0.08


def find_device(name: str) -> torch.device:
    if name == "cpu":
        return torch.device("cpu")
    cards = _card_count()
    if name == "auto":
        return torch.device("cuda:0" if cards else "cpu")
    index = int(name.partition(":")[2] or 0)
    if index >= cards:
        raise InvalidSettings(
            f"codec_device is {name}, but torch {torch.__version__} sees {cards} CUDA device(s). "
            "Name one that exists, counting from cuda:0, or set codec_device to cpu."
        )
    return torch.device("cuda", index)


def name_of_card(uuid: str) -> str | None:
    """torch's name for the card that nvidia-smi knows by `uuid`, if torch sees it."""
    for index in range(_card_count()):
        if f"GPU-{torch.cuda.get_device_properties(index).uuid}" == uuid:
            return f"cuda:{index}"
    return None


def _card_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def to_host(tensor: Tensor) -> Tensor:
    """The tensor on the CPU. The thread sleeps while a card works, where `Tensor.cpu` would keep a core spinning."""
    if not tensor.is_cuda:
        return tensor
    copy = tensor.to("cpu", non_blocking=True)  # Into pinned memory, which torch keeps for the next time.
    copied = torch.cuda.Event(blocking=True)  # type: ignore[no-untyped-call]
    copied.record(torch.cuda.current_stream(tensor.device))
    copied.synchronize()
    return copy


def has_onednn(device: torch.device) -> bool:
    wide_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return device.type == "cpu" and wide_x86 and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


def fast_reduced_type(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that the hardware multiplies faster than float32. float16 is the more exact by 18 dB."""
    if device.type == "cuda":
        return torch.float16 if torch.cuda.get_device_capability(device) >= (7, 0) else None
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


class CpuThreadTuner:
    """The chooser of torch's thread count for each step, from how the last ones went. Only its own thread may use it.

    torch's threads meet after each of a step's many short calls, and spin in between. On free cores that pays. When the
    language model or anything else takes a core from one of them, all wait, and together they are several times slower
    than one thread alone. So a step uses few threads, and only one for a while after more have proved slower.
    """

    def __init__(self) -> None:
        self._default = torch.get_num_threads()
        self.size = 1
        self._steps_alone = 0
        self._frame_cost_alone = 0.0
        self._loss = 0.0
        self._rest_until = 0.0
        self._use(1)

    def grow_for(self, weight_count: int) -> None:
        self.size = max(1, min(self._default, MAX_THREADS, weight_count // WEIGHTS_FOR_A_THREAD))

    @contextlib.contextmanager
    def working_on(self, frames: int) -> Iterator[None]:
        began, cpu_began = time.monotonic(), time.thread_time()
        alone = self.size == 1 or self._steps_alone < _TRIAL_STEPS or began < self._rest_until
        self._use(1 if alone else self.size)
        yield
        if alone:
            self._steps_alone += 1
            cost = (time.thread_time() - cpu_began) / frames
            self._frame_cost_alone += (cost - self._frame_cost_alone) / min(self._steps_alone, _TRIAL_STEPS)
            return
        ended = time.monotonic()
        self._loss = max(0.0, self._loss + ended - began - _TOLERATED_SLOWDOWN * self._frame_cost_alone * frames)
        if self._loss > _TOLERATED_LOSS_SECONDS:
            self._loss, self._rest_until = 0.0, ended + REST_SECONDS

    def _use(self, count: int) -> None:
        if torch.get_num_threads() != count:
            torch.set_num_threads(count)
            # That also set the default for the process's new threads, which only another thread can set back.
            restorer = threading.Thread(target=torch.set_num_threads, args=(self._default,))
            restorer.start()
            restorer.join()


@dataclass(frozen=True)
class Backend:
    """One way to run the network on a device. The defaults are the plain way, against which others are checked."""

    device: torch.device
    threads: CpuThreadTuner
    product_type: torch.dtype = torch.float32
    """The type of the matrix products. Everything else is always float32."""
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
