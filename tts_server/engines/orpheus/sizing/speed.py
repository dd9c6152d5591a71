"""The speed plan: how many real-time streams a card carries, from the time that their steps take.

As in the server's own measurements, a cost is the seconds that it takes to make one second of every stream's audio.
A step's arithmetic is left out: up to a few hundred rows, a card does it while it reads the weights.
"""

from bisect import bisect_left
from dataclasses import dataclass, replace

from tts_server.engines.base import target_cost
from tts_server.engines.orpheus.sizing.memory import TYPICAL_SEGMENT_SECONDS, MemoryPlan
from tts_server.engines.orpheus.sizing.shape import LOADABLE_CHECKPOINTS
from tts_server.snac import FRAME_SECONDS, TOKENS_PER_SECOND

# Estimates, not measured on a card.
BANDWIDTH_REACHED = 0.8
"""The share of a card's rated bandwidth that kernels reach."""
TYPICAL_CONTEXT = 500
"""Tokens in a stream's cache halfway through a segment of about ten seconds."""
CODEC_STEP_SECONDS = 0.8e-3
"""For its 80 small kernels, and for the card to change process and back. vLLM's step waits meanwhile."""
CODEC_STEP_FRAMES = 8
"""Each stream's frames fall due at a time of their own, so the codec runs about one step for each eight."""
CODEC_BYTES_PER_FRAME = 23e6
"""What the compiled codec reads and writes in steps of that size, with 16-bit products."""
ALIGNER_BYTES_PER_SEGMENT = 4.5e9
"""What a card could read in the time of one batch: 450 GFLOP, at 100 for a byte. A batch seldom holds two segments."""
SCHEDULER_SECONDS_PER_ROW = 30e-6
"""In each step, on vLLM's one Python thread. Scheduling was measured at 18 µs, and the model's inputs take the rest."""
MAX_SAFE_COST = 0.95
"""A stream that costs more is too near real time for these estimates to tell whether it keeps up."""

_STOCK_OUTPUT_LAYER = ("speculative_config", "worker_extension_cls")


@dataclass(frozen=True)
class SpeedPlan:
    """The memory bandwidth and the time that real-time streams need under a memory plan."""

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
    def weights_tokens(self) -> float:
        """The tokens whose cache is as large as the weights that a step reads."""
        return TYPICAL_CONTEXT * self.weights_bandwidth / self.cache_bandwidth

    @property
    def codec_bandwidth(self) -> float:
        """Gigabytes a second for one stream's codec."""
        return self.memory.options.codec_shares_card * CODEC_BYTES_PER_FRAME / FRAME_SECONDS / 1e9

    @property
    def aligner_bandwidth(self) -> float:
        """Gigabytes a second that the check of one stream's words is worth."""
        return bool(self.memory.aligner) * ALIGNER_BYTES_PER_SEGMENT / TYPICAL_SEGMENT_SECONDS / 1e9

    @property
    def needed_bandwidth(self) -> float:
        """Gigabytes a second that one real-time stream reads and writes."""
        return self._traffic(1)

    def cost(self, streams: int, bandwidth: float) -> float:
        """On a card that is rated at `bandwidth`."""
        codec_steps = self.memory.options.codec_shares_card * streams / (CODEC_STEP_FRAMES * FRAME_SECONDS)
        return self._traffic(streams) / (BANDWIDTH_REACHED * bandwidth) + codec_steps * CODEC_STEP_SECONDS

    def limits(self, bandwidth: float) -> dict[str, int]:
        """The live streams that each part allows, with the margin that admission keeps."""
        target = target_cost(self.cost(1, bandwidth))
        batches = range(1, self.memory.streams + 1)
        return {
            "memory": self.memory.typical_streams,
            "the card's speed": bisect_left(batches, target, key=lambda streams: self.cost(streams, bandwidth)),
            # It prepares the next step while the card runs this one, so the two times do not add up.
            "vLLM's scheduler": int(target / TOKENS_PER_SECOND / SCHEDULER_SECONDS_PER_ROW),
        }

    def real_time_streams(self, bandwidth: float) -> int:
        return min(self.limits(bandwidth).values())

    def warning(self) -> str | None:
        device = self.memory.device
        if device.bandwidth is None or self._keeps_up(device.bandwidth):
            return None
        verdict = "cannot" if device.bandwidth < self.needed_bandwidth else "may not"
        return (
            f"Live speech {verdict} keep up with real time on {device.name}: one stream needs "
            f"{self.needed_bandwidth:.0f} GB/s of memory bandwidth, and kernels reach about "
            f"{BANDWIDTH_REACHED * device.bandwidth:.0f} of its {device.bandwidth:.0f}. "
            f"Files are only slower. {self._remedy(device.bandwidth)}"
        )

    def _traffic(self, streams: int) -> float:
        # Each stream has an adapter of its own, until all of them are speaking.
        adapters = min(streams, len(self.memory.options.adapters)) * self.adapter_bandwidth
        each = self.cache_bandwidth + self.codec_bandwidth + self.aligner_bandwidth
        return self.weights_bandwidth + adapters + streams * each

    def _keeps_up(self, bandwidth: float) -> bool:
        return self.cost(1, bandwidth) <= MAX_SAFE_COST

    def _remedy(self, bandwidth: float) -> str:
        """Only a quantization that would keep up is advised."""
        four_bits = f"{LOADABLE_CHECKPOINTS} of 4 bits"
        if self.memory.quantized_bits is None and self._quantized(8)._keeps_up(bandwidth):
            return f"Set quantization=fp8, or use {four_bits}."
        return f"Use {four_bits}." if self._quantized(4)._keeps_up(bandwidth) else "Use a faster card."

    def _quantized(self, bits: int) -> "SpeedPlan":
        shape = self.memory.shape.model_copy(update={"quantization_config": {"bits": bits}})
        return SpeedPlan(replace(self.memory, shape=shape))
