"""How many CPU threads a step uses.

torch's helpers meet after each of a step's many short calls, and spin in between. On free cores that pays. When the
language model or anything else takes a core from one of them, all wait, and together they are several times slower
than one thread alone. So a step uses few threads, and only one for a while after more have proved slower.
"""

import contextlib
import threading
import time
from collections.abc import Iterator

import torch

MAX_THREADS = 4
WEIGHTS_FOR_A_THREAD = 3_000_000
REST_SECONDS = 5.0
_TRIAL_STEPS = 3
_TOLERATED_SLOWDOWN = 1.5
_TOLERATED_LOSS_SECONDS = 0.08


class CpuThreadTuner:
    """Sets torch's thread count for each step, from how the last ones went. Belongs to the thread that made it."""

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
