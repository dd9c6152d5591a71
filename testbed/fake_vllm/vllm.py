"""A stand-in for the vllm package, for the real child process of a server that has this folder on its path.

It speaks at the pace of a full card, with next to no work. The engine argument `load_format` chooses a fault that the
real one will not show on request: see `DummyEngine` for "dummy" and `DyingEngine` for "die".
"hang" never finishes loading.

FAKE_VLLM_CORE names a CPU core to move to, and FAKE_VLLM_STREAMS a number of streams to take whatever is asked.
"""

import asyncio
import dataclasses
import math
import os
import sys
import time
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path
from types import SimpleNamespace

from testbed.miniature.layout import END_OF_SPEECH
from testbed.paced_model import SLOTS, STEP_SECONDS, reply_for

__version__ = "0.32.0"
PARTS = ["config", "inputs", "lora.request", "platforms", "plugins", "sampling_params"]
PARTS += ["model_executor.layers.quantization", "v1.engine.output_processor"]
sys.modules.update({f"vllm.{part}": sys.modules[__name__] for part in PARTS})
current_platform = SimpleNamespace(device_type="cuda")
QUANTIZATION_METHODS = ["fp8", "fp8_per_tensor", "awq"]
RequestOutputKind = SimpleNamespace(DELTA=1)
LoRARequest = RequestOutput = SamplingParams = SimpleNamespace
tokens_input = load_general_plugins = list


class RequestState:
    """The class that the driver patches, to hand over whole frames."""

    def make_request_output(self):
        pass


class VllmConfig(SimpleNamespace):
    """The finished config, or a part of it. Each feature that it is not given is off."""

    def __getattr__(self, name):
        return 0


@dataclasses.dataclass(init=False)
class AsyncEngineArgs(SimpleNamespace):
    """The arguments. Only these fields pass as `engine_args`."""

    enable_log_requests: bool = False
    load_format: str = "auto"
    stream_interval: int = 1
    logits_processors: list | None = None
    num_gpu_blocks_override: int = 10**6

    def create_engine_config(self):
        if self.load_format == "hang":
            memory = SharedMemory(create=True, size=1)
            (Path(self.model) / "hanging").symlink_to(f"/dev/shm/{memory.name}")
            time.sleep(60)
        self.max_num_seqs = int(os.environ.get("FAKE_VLLM_STREAMS", self.max_num_seqs))
        return VllmConfig(
            arguments=self,
            use_v2_model_runner=True,
            model_config=VllmConfig(max_model_len=self.max_model_len, get_sliding_window=lambda: None),
            scheduler_config=VllmConfig(
                policy=self.scheduling_policy, max_num_seqs=self.max_num_seqs, stream_interval=self.stream_interval
            ),
            parallel_config=VllmConfig(),
            aux_output_config=VllmConfig(),
            compilation_config=VllmConfig(cudagraph_mode="FULL"),
            cache_config=VllmConfig(num_gpu_blocks=self.num_gpu_blocks_override, block_size=16),
        )


class AsyncLLMEngine:
    """An engine that gives a frame every seven steps."""

    errored = False

    def __init__(self, arguments):
        pass

    @classmethod
    def from_vllm_config(cls, config, **_):
        if core := os.environ.get("FAKE_VLLM_CORE"):
            os.sched_setaffinity(0, {int(core)})
        return {"dummy": DummyEngine, "die": DyingEngine}.get(config.arguments.load_format, cls)(config.arguments)

    async def collective_rpc(self, method, args=()):
        return [None]

    async def generate(self, prompt, parameters, name, lora_request=None):
        ids = reply_for(parameters.max_tokens)
        reason = "length" if len(ids) == parameters.max_tokens else "stop"
        ids = [*ids, END_OF_SPEECH][: parameters.max_tokens]
        clock = asyncio.get_running_loop().time
        step = math.ceil(clock() / STEP_SECONDS)
        for start in range(0, len(ids), SLOTS):
            piece = ids[start : start + SLOTS]
            step += len(piece)
            await asyncio.sleep(step * STEP_SECONDS - clock())
            yield _output(piece, reason if start + SLOTS >= len(ids) else None)


class DummyEngine(AsyncLLMEngine):
    """An engine whose ids are never audio: 1 with a worker extension, and 0 without.

    In the model's folder, it notes the latest `min_tokens` and the size of each batch that a seeded request was in.
    """

    def __init__(self, arguments):
        self._token = int(hasattr(arguments, "worker_extension_cls"))
        self._folder = Path(arguments.model)
        self._running = 0

    async def generate(self, prompt, parameters, name, lora_request=None):
        (self._folder / "min_tokens").write_text(str(parameters.min_tokens))
        self._running += 1
        sizes = set()
        for _ in range(parameters.max_tokens):
            await asyncio.sleep(0)
            sizes.add(self._running)
        self._running -= 1
        if parameters.seed is not None:
            with (self._folder / "seeded batches").open("a") as notes:
                print(*sizes, file=notes)
        yield _output([self._token] * parameters.max_tokens, "stop")


class DyingEngine(AsyncLLMEngine):
    """An engine whose core dies in a call to its worker. As in vLLM, that call is never answered."""

    async def collective_rpc(self, method, args=()):
        print("RuntimeError: CUDA error: an illegal memory access", flush=True)
        self.errored = True
        await asyncio.Future()


def _output(ids, finish_reason):
    reply = SimpleNamespace(token_ids=ids, finish_reason=finish_reason)
    return RequestOutput(outputs=[reply], finished=finish_reason is not None)
