"""The speed plan: how many real-time streams a card carries, from the time that their steps take.

As in the server's own measurements, a cost is the seconds that it takes to make one second of every stream's audio.
The simulation in benchmarks/crowd takes the times of its card from here too.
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
FLOP_PER_BYTE = 200
"""The 16-bit operations that a card does in the time of one byte. Beyond 200 tokens, they set a step's pace."""
MIN_FP8_PRODUCTS_CAPABILITY = 8.9
SAMPLER_BYTES_PER_ROW = 0.7e6
CODEC_STEP_SECONDS = 0.8e-3
"""For its 80 small kernels, and for the card to change process and back. vLLM's step waits meanwhile."""
CODEC_STEPS_PER_STREAM, MAX_CODEC_STEPS = 5, 120
"""In a second. The more streams there are, the more of them the codec gathers for one step."""
CODEC_BYTES_PER_FRAME = 23e6
"""What the compiled codec reads and writes for a frame, with 16-bit products."""
ALIGNER_BYTES_PER_SEGMENT = 2.7e9
"""What a card could read in the time of a segment's 1.2 checks: a batch of 225 GFLOP each, at 100 for a byte."""
RUNNER_SECONDS_PER_ROW = 12e-6
"""In each step, for the model's inputs and its launch, on the one Python thread of vLLM's engine core."""
SCHEDULER_SECONDS_PER_ROW = 5e-6
"""All else on that thread, with the decode scheduler. This one was measured."""
MAX_SAFE_COST = 0.95
"""A stream that costs more is too near real time for these estimates to tell whether it keeps up."""

_MORE_THAN_ANY_CARD = 1 << 14
_STOCK_OUTPUT_LAYER = ("speculative_config", "worker_extension_cls")


@dataclass(frozen=True)
class SpeechLoad:
    """What the streams' speech asks of a card. The defaults are typical of a mix of sentences and longer texts."""

    context: float = 500
    """Tokens in a stream's cache: by default, halfway through a segment of about ten seconds."""
    tokens_per_id: float = 1.13
    """What the model takes in for each id that it draws: that id, and a share of the prompt."""
    segment_seconds: float = TYPICAL_SEGMENT_SECONDS


@dataclass(frozen=True)
class SpeedPlan:
    """The memory bandwidth and the time that real-time streams need under a memory plan."""

    memory: MemoryPlan
    speech: SpeechLoad = SpeechLoad()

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
        return self.speech.context * per_token * TOKENS_PER_SECOND / 1e9

    @property
    def weights_tokens(self) -> float:
        """The tokens whose cache is as large as the weights that a step reads."""
        return self.speech.context * self.weights_bandwidth / self.cache_bandwidth

    @property
    def codec_bandwidth(self) -> float:
        """Gigabytes a second for one stream's codec."""
        return self.memory.options.codec_shares_card * CODEC_BYTES_PER_FRAME / FRAME_SECONDS / 1e9

    @property
    def aligner_bandwidth(self) -> float:
        """Gigabytes a second that the check of one stream's words is worth."""
        return bool(self.memory.aligner) * ALIGNER_BYTES_PER_SEGMENT / self.speech.segment_seconds / 1e9

    @property
    def needed_bandwidth(self) -> float:
        """Gigabytes a second that one real-time stream reads and writes."""
        adapter = bool(self.memory.options.adapters) * self.adapter_bandwidth
        return self.weights_bandwidth + adapter + self.cache_bandwidth + self.codec_bandwidth + self.aligner_bandwidth

    def step_seconds(self, rows: int, tokens: float, cached: float, bandwidth: float) -> float:
        """One step of the model, which takes `tokens` in and reads the cache of `cached` more.

        Here and below, the card is rated at `bandwidth`.
        """
        # Each row has an adapter of its own, until all of them are speaking.
        adapters = min(rows, len(self.memory.options.adapters)) * self.adapter_bandwidth
        traffic = self.weights_bandwidth + adapters + cached / self.speech.context * self.cache_bandwidth
        size = traffic * 1e9 / TOKENS_PER_SECOND + rows * SAMPLER_BYTES_PER_ROW + self._arithmetic(tokens)
        return _seconds_for(size, bandwidth)

    def codec_seconds(self, steps: float, frames: float, bandwidth: float) -> float:
        """What so many steps of the codec take from the model, with so many frames in all."""
        seconds = steps * CODEC_STEP_SECONDS + _seconds_for(frames * CODEC_BYTES_PER_FRAME, bandwidth)
        return self.memory.options.codec_shares_card * seconds

    def aligner_seconds(self, segments: float, bandwidth: float) -> float:
        """What the checks of so many segments take from the model."""
        return bool(self.memory.aligner) * _seconds_for(segments * ALIGNER_BYTES_PER_SEGMENT, bandwidth)

    def cost(self, streams: int, bandwidth: float) -> float:
        speech = self.speech
        step = self.step_seconds(streams, streams * speech.tokens_per_id, streams * speech.context, bandwidth)
        codec_steps = min(streams * CODEC_STEPS_PER_STREAM, MAX_CODEC_STEPS)
        return (
            step * TOKENS_PER_SECOND
            + self.codec_seconds(codec_steps, streams / FRAME_SECONDS, bandwidth)
            + self.aligner_seconds(streams / speech.segment_seconds, bandwidth)
        )

    def streams_on_card(self, bandwidth: float) -> int:
        """The live streams that the card's speed allows, with the margin that admission keeps."""
        target = target_cost(self.cost(1, bandwidth))
        return bisect_left(range(1, _MORE_THAN_ANY_CARD), target, key=lambda streams: self.cost(streams, bandwidth))

    def limits(self, bandwidth: float) -> dict[str, int]:
        """The live streams that each part allows."""
        step = target_cost(self.cost(1, bandwidth)) / TOKENS_PER_SECOND
        return {
            "memory": self.memory.typical_streams,
            "the card's speed": self.streams_on_card(bandwidth),
            # It prepares the next step while the card runs this one, so the two times do not add up.
            "vLLM's engine core": int(step / (SCHEDULER_SECONDS_PER_ROW + RUNNER_SECONDS_PER_ROW)),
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

    def _arithmetic(self, tokens: float) -> float:
        """The bytes that a card could read in the time by which the layers' products outlast reading their weights."""
        memory = self.memory
        in_8_bits = memory.quantized_bits == 8 and (memory.device.capability or 0) >= MIN_FP8_PRODUCTS_CAPABILITY
        products = tokens * 2 * memory.shape.layer_parameters / FLOP_PER_BYTE / (1 + in_8_bits)
        return max(0, products - memory.layer_bytes) / memory.options.tensor_parallel_size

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
        return replace(self, memory=replace(self.memory, shape=shape))


def _seconds_for(size: float, bandwidth: float) -> float:
    return size / (BANDWIDTH_REACHED * bandwidth * 1e9)
