"""The graph plan: which steps of the model vLLM captures as CUDA graphs, and the memory that this takes.

Left alone, vLLM captures steps of up to twice `max_num_seqs` tokens, and never more than 512. A step with a new prompt
is often larger, and Python then launches each of its kernels. On a busy card most steps have a new prompt.
"""

from dataclasses import dataclass
from functools import cached_property

from tts_server.engines.orpheus.sizing.device import MIB, Device
from tts_server.engines.orpheus.sizing.options import VllmOptions
from tts_server.engines.orpheus.sizing.shape import ModelShape

PROMPT_TOKENS = 512
"""What a captured step has room for beside a token of each stream: several prompts, or one with 5 s of audio."""
BYTES_PER_SIZE = 6 * MIB
"""An estimate, not measured on a card."""
ATTENTION_SPLITS = 32
"""In a captured step, FlashAttention 3 keeps so many partial results for each token, in float32."""

_SIZES_FOR_STREAMS = (1, 2, 4, *range(8, 256, 8), *range(256, 1 << 13, 16))
_SIZES_FOR_PROMPTS = (16, *range(32, 512, 32), *range(512, 1 << 13, 64))
_USER_CHOOSES = (
    "compilation_config",
    "cudagraph_capture_sizes",
    "max_cudagraph_capture_size",
    "enforce_eager",
    "optimization_level",
    "performance_mode",
    "speculative_config",
)


def runs_flash_attention_3(options: VllmOptions, device: Device) -> bool:
    """It is vLLM's first choice on capability 9, for each of these caches."""
    reads_cache = options.kv_cache_dtype in ("auto", "float16", "bfloat16", "fp8", "fp8_e4m3")
    return int(device.capability or 0) == 9 and reads_cache and not options.names_attention


@dataclass(frozen=True)
class GraphPlan:
    """The CUDA graphs for a batch of up to `streams` rows."""

    shape: ModelShape
    options: VllmOptions
    device: Device
    streams: int

    @cached_property
    def sizes(self) -> list[int]:
        """The tokens of each captured step, to which smaller steps are padded. Empty if that is not ours to choose."""
        if self.device.is_cpu or any(map(self._is_passed_on, _USER_CHOOSES)):
            return []
        largest = min(self.streams + PROMPT_TOKENS, self.options.step_tokens(self.streams))
        for_streams = {size for size in _SIZES_FOR_STREAMS if size < self.streams} | {self.streams}
        for_prompts = {size for size in _SIZES_FOR_PROMPTS if size > self.streams} | {largest}
        return sorted(size for size in for_streams | for_prompts if size <= largest)

    @property
    def is_whole(self) -> bool:
        """Whether a step with a prompt is one graph. Otherwise Python runs each layer's attention between two graphs.

        FlashAttention 2 and convolutions cannot be captured for such a step, and Triton's kernels would be slower.
        """
        has_only_attention = self.shape.attention_layers == self.shape.num_hidden_layers
        return bool(self.sizes) and has_only_attention and runs_flash_attention_3(self.options, self.device)

    @cached_property
    def memory(self) -> int:
        """Bytes on each card, besides the working memory that the memory plan counts for each stream."""
        for_prompts = sum(size > self.streams for size in self.sizes) * BYTES_PER_SIZE
        if not (self.sizes and runs_flash_attention_3(self.options, self.device)):
            return for_prompts
        width = self.shape.num_attention_heads * self.shape.head_size // self.options.tensor_parallel_size
        return for_prompts + self.sizes[-1] * ATTENTION_SPLITS * width * 4

    def _is_passed_on(self, name: str) -> bool:
        value = self.options.passed_on.get(name)
        return value is not None and value is not False  # Level 0 is a choice too.
