"""Stands in for the vllm package inside the server's real child process. It gives a frame every seven steps."""

import asyncio
import dataclasses
import math
import sys
from types import SimpleNamespace

from benchmarks.crowd.script import LOAD_CORE, MAX_STREAMS, SLOTS, STEP_SECONDS, reply_for, run_on
from testbed.miniature.layout import END_OF_SPEECH

PARTS = ["inputs", "lora.request", "platforms", "plugins", "sampling_params"]
PARTS += ["model_executor.layers.quantization", "v1.engine.output_processor"]
sys.modules.update({f"vllm.{part}": sys.modules[__name__] for part in PARTS})
current_platform = SimpleNamespace(device_type="cpu")
QUANTIZATION_METHODS = []
RequestOutputKind = SimpleNamespace(DELTA=1)
LoRARequest = RequestOutput = SamplingParams = SimpleNamespace
tokens_input = load_general_plugins = list


class RequestState:
    def make_request_output(self):
        pass


@dataclasses.dataclass(init=False)
class AsyncEngineArgs(SimpleNamespace):
    enable_log_requests: bool = False

    def create_engine_config(self):
        self.logits_processors, self.max_num_seqs = None, MAX_STREAMS
        cache = SimpleNamespace(num_gpu_blocks=10**6, block_size=16)
        return SimpleNamespace(use_v2_model_runner=True, model_config=self, scheduler_config=self, cache_config=cache)


class AsyncLLMEngine:
    errored = False

    @classmethod
    def from_vllm_config(cls, config, **_):
        run_on(LOAD_CORE)
        return cls()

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
            finished = start + SLOTS >= len(ids)
            reply = SimpleNamespace(token_ids=piece, finish_reason=reason if finished else None)
            yield RequestOutput(outputs=[reply], finished=finished)
