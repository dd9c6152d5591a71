"""Whether a card keeps up with real time. Each step reads all the weights, so its bandwidth is the limit."""

from dataclasses import dataclass

from tts_server.engines.orpheus.layout import TOKENS_PER_SECOND
from tts_server.engines.orpheus.plan.memory import MemoryPlan

COMFORTABLE = 1.3
"""Kernels reach only a part of the rated bandwidth, and the codec takes its turns too."""
TYPICAL_CONTEXT = 500
"""Tokens in a stream's cache halfway through a segment of about ten seconds."""


@dataclass(frozen=True)
class SpeedPlan:
    memory: MemoryPlan

    @property
    def needed_bandwidth(self) -> float:
        """Gigabytes a second that one real-time stream needs."""
        options = self.memory.options
        output = self.memory.shape.output_parameters(text_rows=options.cards > 1) * self.memory.number_size
        # Tensor parallelism reads its shards side by side; a pipeline reads them in turn.
        return (self.memory.layer_bytes + output) / options.tensor_parallel_size * TOKENS_PER_SECOND / 1e9

    def real_time_streams(self, bandwidth: float) -> int:
        """An upper bound: it counts the bytes that a step reads, and not its arithmetic."""
        per_token = self.memory.cache_per_token * self.memory.options.pipeline_parallel_size
        per_stream = TYPICAL_CONTEXT * per_token * TOKENS_PER_SECOND / 1e9
        return max(0, min(self.memory.streams, int((bandwidth - self.needed_bandwidth) / per_stream)))

    def warning(self) -> str | None:
        device = self.memory.device
        if device.bandwidth is None or device.bandwidth >= COMFORTABLE * self.needed_bandwidth:
            return None
        verdict = "cannot" if device.bandwidth < self.needed_bandwidth else "may not"
        remedies = {None: "Set quantization=fp8, or use a 4-bit checkpoint.", 8: "Use a 4-bit checkpoint."}
        return (
            f"Live speech {verdict} keep up with real time on {device.name}: one stream needs "
            f"{self.needed_bandwidth:.0f} GB/s of memory bandwidth, and it has {device.bandwidth:.0f} at best. "
            f"Files are only slower. {remedies.get(self.memory.quantized_bits, 'Use a faster card.')}"
        )
