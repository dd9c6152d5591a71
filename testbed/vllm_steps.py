"""vLLM's schedulers with no engine around them, and the few lines of its engine core that step one."""

import json
import tempfile
from collections import deque
from pathlib import Path
from unittest import mock

import torch
from vllm import EngineArgs, SamplingParams
from vllm.config import VllmConfig
from vllm.v1.core.single_type_kv_cache_manager import register_all_kvcache_specs
from vllm.v1.kv_cache_interface import FullAttentionSpec, KVCacheConfig, KVCacheGroupSpec
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager

from testbed.miniature.layout import END_OF_SPEECH, VOCAB_SIZE

BLOCK = 16
"""Tokens in a block of the cache, as on a card."""
CACHE_SPEC = FullAttentionSpec(block_size=BLOCK, num_kv_heads=1, head_size=1, dtype=torch.bfloat16)
LLAMA = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "vocab_size": VOCAB_SIZE}


def engine_config(model=LLAMA, **arguments):
    """What vLLM makes of these arguments, for a model of which there is only this config.json."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(model))
        ours = {"skip_tokenizer_init": True, "generation_config": "vllm", "enable_prefix_caching": False}
        return EngineArgs(folder, enforce_eager=True, block_size=BLOCK, **ours | arguments).create_engine_config()


def request_for(name, prompt, max_tokens, adapter=None):
    """A request as the driver makes it."""
    parameters = SamplingParams(max_tokens=max_tokens, stop_token_ids=[END_OF_SPEECH], ignore_eos=True)
    return Request(name, list(prompt), parameters, None, lora_request=adapter)


class SteppedScheduler:
    """A scheduler of this class, or the stock one, for a runner of this version and a cache of so many blocks.

    With `overlap`, a step is scheduled before the result of the last is known, as on a card.
    """

    def __init__(self, config, kind=None, *, blocks, runner=2, overlap=True):
        config.cache_config.num_gpu_blocks = blocks
        config.scheduler_config.async_scheduling = overlap
        register_all_kvcache_specs(config)
        cache = KVCacheConfig(blocks, [], [KVCacheGroupSpec(["layer"], CACHE_SPEC)])
        kind = kind or config.scheduler_config.get_scheduler_cls()
        with mock.patch.object(VllmConfig, "use_v2_model_runner", runner == 2):
            self.scheduler = kind(config, cache, StructuredOutputManager(config), BLOCK)
        self._depth = 1 + overlap
        self._in_flight = deque()

    def launch(self, step, draw):
        """Run a step that was just scheduled. `draw` gives the id for a request's name."""
        names = list(step.num_scheduled_tokens)[::-1]  # A runner has an order of its own.
        ids = [[] if self.scheduler.requests[name].is_prefill_chunk else [draw(name)] for name in names]
        self._in_flight.append((step, ModelRunnerOutput(names, {name: row for row, name in enumerate(names)}, ids)))

    def finished_step(self):
        """The arguments of `update_from_output`, or None while another step may be scheduled first."""
        return self._in_flight.popleft() if len(self._in_flight) == self._depth else None
