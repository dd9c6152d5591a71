"""Stands in for the vllm package inside a host, for faults that the real one will not show on request."""

import dataclasses
import sys
import time
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path
from types import SimpleNamespace

sys.modules.update(dict.fromkeys(["vllm.inputs", "vllm.platforms", "vllm.sampling_params"], sys.modules[__name__]))
current_platform = SimpleNamespace(device_type="cpu")
RequestOutputKind = SimpleNamespace(DELTA=1)
RequestOutput = SamplingParams = SimpleNamespace
tokens_input = list


@dataclasses.dataclass(init=False)
class AsyncEngineArgs(SimpleNamespace):
    enable_log_requests: bool = False
    load_format: str = "auto"

    def create_engine_config(self):
        if self.load_format == "hang":
            memory = SharedMemory(create=True, size=1)
            (Path(self.model) / "hanging").symlink_to(f"/dev/shm/{memory.name}")
            time.sleep(60)
        return SimpleNamespace(
            use_v2_model_runner=True,
            model_config=SimpleNamespace(max_model_len=self.max_model_len, logits_processors=None),
            cache_config=SimpleNamespace(num_gpu_blocks=400, block_size=16),
            scheduler_config=self,
        )


class AsyncLLMEngine(SimpleNamespace):
    """Its ids are never audio: 1 with a logits processor, and 0 without."""

    errored = False

    @classmethod
    def from_vllm_config(cls, config, **_):
        return cls(token=int(bool(config.model_config.logits_processors)))

    async def collective_rpc(self, method):
        return [None]

    async def generate(self, prompt, parameters, name):
        reply = SimpleNamespace(token_ids=[self.token] * parameters.max_tokens, finish_reason="stop")
        yield RequestOutput(outputs=[reply], finished=True)
