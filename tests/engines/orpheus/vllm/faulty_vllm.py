"""Stands in for the vllm package inside a host, for faults that the real one will not show on request."""

import asyncio
import dataclasses
import sys
import time
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path
from types import SimpleNamespace

PARTS = ["inputs", "lora.request", "platforms", "plugins", "sampling_params"]
PARTS += ["model_executor.layers.quantization", "v1.engine.output_processor"]
sys.modules.update({f"vllm.{part}": sys.modules[__name__] for part in PARTS})
current_platform = SimpleNamespace(device_type="cuda")
QUANTIZATION_METHODS = ["fp8", "fp8_per_tensor", "awq"]
RequestOutputKind = SimpleNamespace(DELTA=1)
LoRARequest = RequestOutput = SamplingParams = SimpleNamespace
tokens_input = load_general_plugins = list


class RequestState:
    def make_request_output(self):
        pass


@dataclasses.dataclass(init=False)
class AsyncEngineArgs(SimpleNamespace):
    enable_log_requests: bool = False
    load_format: str = "auto"
    stream_interval: int = 1
    logits_processors: list | None = None

    def create_engine_config(self):
        if self.load_format == "hang":
            memory = SharedMemory(create=True, size=1)
            (Path(self.model) / "hanging").symlink_to(f"/dev/shm/{memory.name}")
            time.sleep(60)
        return SimpleNamespace(
            use_v2_model_runner=True,
            model_config=self,
            compilation_config=SimpleNamespace(cudagraph_mode="FULL"),
            cache_config=SimpleNamespace(num_gpu_blocks=400, block_size=16),
            scheduler_config=self,
        )


class AsyncLLMEngine(SimpleNamespace):
    """Its ids are never audio: 1 with a worker extension, and 0 without. It notes each batch and `min_tokens`."""

    errored = False

    @classmethod
    def from_vllm_config(cls, config, **_):
        token = int(hasattr(config.model_config, "worker_extension_cls"))
        return cls(token=token, running=0, notes=Path(config.model_config.model) / "seeded batches")

    async def collective_rpc(self, method, args):
        return [None]

    async def generate(self, prompt, parameters, name, lora_request):
        (self.notes.parent / "min_tokens").write_text(str(parameters.min_tokens))
        self.running += 1
        sizes = set()
        for _ in range(parameters.max_tokens):
            await asyncio.sleep(0)
            sizes.add(self.running)
        self.running -= 1
        if parameters.seed is not None:
            with self.notes.open("a") as notes:
                print(*sizes, file=notes)
        reply = SimpleNamespace(token_ids=[self.token] * parameters.max_tokens, finish_reason="stop")
        yield RequestOutput(outputs=[reply], finished=True)
