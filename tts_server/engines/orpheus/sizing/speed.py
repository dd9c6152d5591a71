"""Whether a card keeps up. Each step reads all the weights and every stream's cache, so bandwidth decides."""

from dataclasses import dataclass

from tts_server.engines.orpheus.sizing.memory import MemoryPlan
from tts_server.engines.orpheus.sizing.shape import LOADABLE_CHECKPOINTS
from tts_server.snac import SLOTS, TOKENS_PER_SECOND

COMFORTABLE = 1.3
"""Kernels reach only a part of the rated bandwidth."""
TYPICAL_CONTEXT = 500
"""Tokens in a stream's cache halfway through a segment of about ten seconds."""
CODEC_BYTES_PER_FRAME = 205e6
"""What the codec's operations read and write when they are not compiled. Some of it stays in the card's caches."""
_STOCK_OUTPUT_LAYER = ("speculative_config", "worker_extension_cls")


@dataclass(frozen=True)
class SpeedPlan:
    """The memory bandwidth that real-time streams need under a memory plan."""

    memory: MemoryPlan

    @property
    def weights_bandwidth(self) -> float:
        """Gigabytes a second for the weights, which all streams share."""
        options = self.memory.options
        text_rows = options.cards > 1 or any(map(options.passed_on.get, _STOCK_OUTPUT_LAYER))
        output = self.memory.shape.output_parameters(text_rows=text_rows) * self.memory.number_size
        # Tensor parallelism reads its shards side by side; a pipeline reads them in turn.
        return (self.memory.layer_bytes + output) / options.tensor_parallel_size * TOKENS_PER_SECOND / 1e9

    @property
    def adapter_bandwidth(self) -> float:
        """Gigabytes a second for each adapter that is speaking, however many streams it has."""
        return self.memory.adapter_slot * TOKENS_PER_SECOND / 1e9

    @property
    def cache_bandwidth(self) -> float:
        """Gigabytes a second for one stream's cache."""
        per_token = self.memory.cache_per_token * self.memory.options.pipeline_parallel_size
        return TYPICAL_CONTEXT * per_token * TOKENS_PER_SECOND / 1e9

    @property
    def codec_bandwidth(self) -> float:
        """Gigabytes a second for one stream's codec."""
        return self.memory.options.codec_shares_card * CODEC_BYTES_PER_FRAME * TOKENS_PER_SECOND / SLOTS / 1e9

    @property
    def needed_bandwidth(self) -> float:
        """Gigabytes a second that one real-time stream needs."""
        return self.weights_bandwidth + self.adapter_bandwidth + self.cache_bandwidth + self.codec_bandwidth

    def real_time_streams(self, bandwidth: float) -> int:
        """Optimistic: it counts the bytes that a step moves, and not its arithmetic."""
        spare, each = bandwidth - self.weights_bandwidth, self.cache_bandwidth + self.codec_bandwidth
        # Each stream has an adapter of its own, until all of them are speaking.
        all_adapters = len(self.memory.options.adapters) * self.adapter_bandwidth
        fed = int(max(spare / (each + self.adapter_bandwidth), (spare - all_adapters) / each))
        return max(0, min(self.memory.typical_streams, fed))

    def warning(self) -> str | None:
        device = self.memory.device
        if device.bandwidth is None or device.bandwidth >= COMFORTABLE * self.needed_bandwidth:
            return None
        verdict = "cannot" if device.bandwidth < self.needed_bandwidth else "may not"
        four_bits = f"{LOADABLE_CHECKPOINTS} of 4 bits"
        remedies = {None: f"Set quantization=fp8, or use {four_bits}.", 8: f"Use {four_bits}."}
        return (
            f"Live speech {verdict} keep up with real time on {device.name}: one stream needs "
            f"{self.needed_bandwidth:.0f} GB/s of memory bandwidth, and it has {device.bandwidth:.0f} at best. "
            f"Files are only slower. {remedies.get(self.memory.quantized_bits, 'Use a faster card.')}"
        )
