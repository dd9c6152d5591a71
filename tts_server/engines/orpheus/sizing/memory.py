"""The memory plan: how a device is shared between the codec, the aligner, the weights and the cache."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from tts_server.config.settings import DEFAULT_CONTEXT
from tts_server.engines.orpheus.sizing.device import GIB, MIB, Device
from tts_server.engines.orpheus.sizing.graphs import GraphPlan
from tts_server.engines.orpheus.sizing.options import DEFAULT_MAX_STREAMS, VllmOptions
from tts_server.engines.orpheus.sizing.shape import ModelShape
from tts_server.errors import InvalidSettings

# Estimates, not measured on a card.
CODEC = 11 * GIB // 8
CODEC_PER_STREAM = MIB // 2
CODEC_LARGE_STEPS = 200 * MIB
CODEC_LARGE_STEPS_ABOVE = 200
"""For more streams than these, the codec's steps are twice as large."""
CODEC_GROWTH = GIB // 4
ALIGNER = GIB
"""For 0.2 GiB of weights, and the activations of a batch."""
CUDA_CONTEXT = GIB // 2
WORKING = 3 * GIB // 4
WORKING_PER_STREAM = 4 * MIB
SAMPLER_PER_STREAM = 3 * MIB // 2
"""For top-p in vLLM's own sampler, which its memory profile leaves out."""
SAFETY = GIB

# A segment is admitted with room for its prompt and its whole budget: 3 s, and 2.5 times its expected length.
TYPICAL_SEGMENT_SECONDS = 5
TYPICAL_SEGMENT_TOKENS = 1440
SHORT_SEGMENT_TOKENS = 540
"""For one second of speech."""

MAX_STREAMS_LOST_TO_ALIGNER = 0.25
MAX_DEFAULT_FRACTION = 0.9
DEFAULT_CPU_STREAMS = 16
CPU_BLOCK = 128
"""Tokens in one block of the CPU build's cache, which keeps one block back."""

_ADVICE = {
    "max_model_len": "set max_model_len={}",
    "gpu_memory_utilization": "set gpu_memory_utilization={}",
    "codec_streams": "set max_streams={}",
    "max_num_seqs": "take max_num_seqs out of engine_args",
    "kv_cache_memory_bytes": "take kv_cache_memory_bytes out of engine_args",
    "max_loras": "offer no more than {} of the adapters",
    "dtype": "set dtype={}",
    "quantization": "set quantization={}",
    "codec_shares_card": "set codec_device=cpu",
}


@dataclass(frozen=True)
class MemoryPlan:
    """The memory that a model takes on a device under these options. Sizes are in bytes, for each card."""

    shape: ModelShape
    options: VllmOptions
    device: Device
    codec_loaded: bool = False
    """The codec's memory is already missing from the device's free memory."""

    @property
    def dtype(self) -> str:
        if self.options.dtype != "auto":
            return self.options.dtype
        return "bfloat16" if self._has_bfloat16 else "float16"

    @property
    def number_size(self) -> int:
        return 4 if self.dtype == "float32" else 2

    @property
    def quantized_bits(self) -> int | None:
        return self.shape.quantized_bits(self.options.quantization)

    @property
    def layer_bytes(self) -> int:
        return self.shape.layer_parameters * (self.quantized_bits or 8 * self.number_size) // 8

    @property
    def weights(self) -> int:
        tables = self.shape.table_parameters * self.number_size
        if self.device.is_cpu:  # It keeps a second copy of the output layer, packed for its kernels.
            tables += self.shape.output_parameters(text_rows=True) * self.number_size
        return max(0, (self.layer_bytes + tables) // self.options.cards - int(self.options.cpu_offload_gb * GIB))

    @property
    def adapter_slot(self) -> int:
        """One adapter's room. Several cards share it only in part, so each is taken to need all of it."""
        if not self.options.adapters:
            return 0
        return self.shape.adapter_parameters(self.options.max_lora_rank or 0) * self.number_size

    @property
    def adapters(self) -> int:
        return (self.options.max_loras or 0) * self.adapter_slot

    @property
    def cache_per_token(self) -> int:
        heads = math.ceil(self.shape.cache_heads / self.options.tensor_parallel_size)
        layers = math.ceil(self.shape.attention_layers / self.options.pipeline_parallel_size)
        size = self.number_size if self.options.kv_cache_dtype in ("auto", "float16", "bfloat16") else 1
        return 2 * layers * heads * self.shape.head_size * size

    @cached_property
    def aligner(self) -> int:
        """Its room beside the codec, or 0 where that would cost many streams: the aligner then runs on the CPU."""
        if self.device.is_cpu or not (self.options.has_aligner and self.options.codec_shares_card):
            return 0
        without = self._changed({"has_aligner": False})
        beside = replace(without, device=replace(self.device, free=self.device.free - ALIGNER))
        is_cheap = beside.typical_streams >= (1 - MAX_STREAMS_LOST_TO_ALIGNER) * without.typical_streams
        return ALIGNER if beside.fits and is_cheap else 0

    @property
    def crowds_out_aligner(self) -> bool:
        options = self.options
        return options.has_aligner and options.codec_shares_card and not (self.device.is_cpu or self.aligner)

    @property
    def reserved(self) -> int:
        """What must stay outside vLLM's fraction: the codec, the aligner, and the CUDA context of vLLM itself."""
        if self.device.is_cpu:
            return 0
        streams = self.options.codec_streams
        to_load = CODEC + streams * CODEC_PER_STREAM + CODEC_LARGE_STEPS * (streams > CODEC_LARGE_STEPS_ABOVE)
        codec = CODEC_GROWTH if self.codec_loaded else to_load
        return CUDA_CONTEXT + codec * self.options.codec_shares_card + self.aligner

    @property
    def sampler(self) -> int:
        """What the default fraction leaves free besides. Only the stock model step needs it, so it refuses nothing."""
        return 0 if self.device.is_cpu else self.streams * SAMPLER_PER_STREAM

    @property
    def fraction(self) -> float:
        """vLLM's gpu_memory_utilization. By default no more than the wanted streams need."""
        if self.options.gpu_memory_utilization is not None:
            return self.options.gpu_memory_utilization
        # Quantized weights have scales and padding that the plan does not know.
        slack = SAFETY + (self.layer_bytes // 4 if self.quantized_bits else 0)
        enough = self._fraction_for(self._needed(self.streams) + slack)
        return max(0.01, min(enough, self._fraction_within(self._room - self.sampler), MAX_DEFAULT_FRACTION))

    @property
    def cache(self) -> int:
        if self.options.kv_cache_memory_bytes:
            return self.options.kv_cache_memory_bytes
        cache = max(0, int(self.fraction * self.device.total) - self._working_set)
        if self.sets_cache_size:
            blocks = 1 + self.streams * math.ceil(self.options.max_model_len / CPU_BLOCK)
            return min(cache, blocks * CPU_BLOCK * self.cache_per_token)
        return cache

    @property
    def sets_cache_size(self) -> bool:
        """The CPU build would fill its whole fraction of the RAM with cache, so it is told a size."""
        return self.device.is_cpu and self.options.gpu_memory_utilization is None

    @property
    def streams(self) -> int:
        """vLLM's max_num_seqs. Each costs working memory, so it stops near what the cache could ever be given."""
        options = self.options
        if options.max_num_seqs:
            return options.max_num_seqs
        wanted = options.max_streams or (DEFAULT_CPU_STREAMS if self.device.is_cpu else DEFAULT_MAX_STREAMS)
        tokens = min(SHORT_SEGMENT_TOKENS if options.max_streams else TYPICAL_SEGMENT_TOKENS, options.max_model_len)
        share = (options.gpu_memory_utilization or MAX_DEFAULT_FRACTION) * self.device.total
        spare = options.kv_cache_memory_bytes or max(0, int(min(share, self._room)) - self._loaded - WORKING)
        # Rounded up: the real cache may beat the estimate, and vLLM compiles again for each new max_num_seqs.
        return min(wanted, 1 << (spare // (tokens * self.cache_per_token + WORKING_PER_STREAM)).bit_length())

    @cached_property
    def graphs(self) -> GraphPlan:
        return GraphPlan(self.shape, self.options, self.device, self.streams)

    @property
    def full_streams(self) -> int:
        """Segments that fit at once, if each may fill the context."""
        return min(self.streams, self.cache // self._cache_per_stream)

    @property
    def typical_streams(self) -> int:
        tokens = min(TYPICAL_SEGMENT_TOKENS, self.options.max_model_len)
        return min(self.streams, self.cache // (tokens * self.cache_per_token))

    @property
    def fits(self) -> bool:
        return self._problem() is None

    def check(self) -> None:
        """Raise InvalidSettings, with values that would work, unless these do."""
        self._check_support()
        if problem := self._problem():
            remedies = "; or ".join(self._remedies()) or "free its memory, or use engine_url with a GGUF model"
            raise InvalidSettings(f"The settings do not fit {self.device.name}: {problem}. To fit, {remedies}.")

    @property
    def _has_bfloat16(self) -> bool:
        return self.device.capability is None or self.device.capability >= 8

    @property
    def _cache_per_stream(self) -> int:
        return self.options.max_model_len * self.cache_per_token

    @property
    def _room(self) -> int:
        return max(0, self.device.free - self.reserved)

    @property
    def _loaded(self) -> int:
        return self.weights + self.adapters

    @property
    def _working_set(self) -> int:
        return self._loaded + WORKING + self.streams * WORKING_PER_STREAM + self.graphs.memory

    def _fraction_within(self, size: int) -> float:
        return math.floor(100 * size / self.device.total) / 100

    def _fraction_for(self, size: int) -> float:
        return math.ceil(100 * size / self.device.total) / 100

    def _needed(self, contexts: int) -> int:
        return self._working_set + (self.options.kv_cache_memory_bytes or contexts * self._cache_per_stream)

    def _check_support(self) -> None:
        name, capability = self.device.name, self.device.capability
        if capability is not None and capability < 7.5:
            raise InvalidSettings(
                f"{name} has compute capability {capability}, and vLLM needs 7.5. "
                "Run the model on llama-server and set engine_url."
            )
        if self.dtype == "bfloat16" and not self._has_bfloat16:
            raise InvalidSettings(f"{name} has no bfloat16. Set dtype to auto or float16.")
        if self.options.max_model_len > (longest := self.shape.max_position_embeddings):
            raise InvalidSettings(f"The model's context is {longest:,} tokens. Set max_model_len to {longest} or less.")
        if (heads := self.shape.num_attention_heads) % self.options.tensor_parallel_size:
            raise InvalidSettings(f"tensor_parallel_size in engine_args must divide the model's {heads} heads.")

    def _problem(self) -> str | None:
        room = f"{size_text(self._room)} of its {size_text(self.device.total)} is free for vLLM"
        if self._needed(0) > self._room:
            return f"the model needs {size_text(self._needed(1))}, and {room}"
        # With a cache size, the CPU build pays no heed to the fraction.
        heeded = not (self.device.is_cpu and self.options.kv_cache_memory_bytes)
        if heeded and self.fraction > self._fraction_within(self._room):
            return (
                f"gpu_memory_utilization={self.fraction} is {size_text(self.fraction * self.device.total)}, and {room}"
            )
        if self.full_streams == 0:
            return (
                f"one request of {self.options.max_model_len:,} tokens needs {size_text(self._cache_per_stream)} of "
                f"cache, and there is {size_text(self.cache)} beside {size_text(self._loaded)} of weights"
            )
        return None

    def _remedies(self) -> list[str]:
        """The changes that fit alone or, if there are none, the fewest that fit together."""
        changes = list(self._possible_changes())
        for count in range(1, len(changes) + 1):
            remedies = []
            for together in itertools.combinations(changes, count):
                change = dict(together)
                if "gpu_memory_utilization" in change:  # Its value follows from the other changes.
                    change["gpu_memory_utilization"] = self._changed(change).fraction
                if self._changed(change).fits:
                    remedies.append(" and ".join(_ADVICE[name].format(value) for name, value in change.items()))
            if remedies:
                return remedies
        return []

    def _possible_changes(self) -> Iterator[tuple[str, object]]:
        if self.options.max_model_len > 1024:
            usual_fits = not 1024 <= self.cache / self.cache_per_token < DEFAULT_CONTEXT
            is_longer = self.options.max_model_len > DEFAULT_CONTEXT
            yield "max_model_len", DEFAULT_CONTEXT if is_longer and usual_fits else 1024
        if self.options.gpu_memory_utilization is not None:
            yield "gpu_memory_utilization", None
        if self.options.codec_streams > DEFAULT_MAX_STREAMS:
            yield "codec_streams", DEFAULT_MAX_STREAMS
        if self.options.max_num_seqs:
            yield "max_num_seqs", None
        if self.options.kv_cache_memory_bytes:
            yield "kv_cache_memory_bytes", None
        if self.options.adapters and not self.device.is_cpu:  # There, slots and adapters differ in number.
            fewer = range((self.options.max_loras or 0) - 1, 0, -1)
            if slots := next((slots for slots in fewer if self._changed({"max_loras": slots}).fits), None):
                yield "max_loras", slots
        if self.dtype == "float32":
            yield "dtype", "auto"
        if not self.device.is_cpu and not self.quantized_bits:
            yield "quantization", "fp8"
        if not self.device.is_cpu and self.options.codec_shares_card:
            yield "codec_shares_card", False

    def _changed(self, change: dict[str, object]) -> "MemoryPlan":
        return replace(self, options=self.options.model_copy(update=change))


def size_text(size: float) -> str:
    return f"{size / GIB:.1f} GiB" if size >= GIB else f"{size / MIB:.0f} MiB"
