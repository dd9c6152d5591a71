"""The runners of the network's steps on its device: call by call, or as CUDA graphs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tts_server.audio.pcm import Samples
from tts_server.codec.checkpoint import Weights
from tts_server.codec.geometry import LOOKAHEAD_FRAMES, STEP_FRAMES, StepInput
from tts_server.codec.hardware import Backend, to_host
from tts_server.codec.network import DecoderNetwork, pack
from tts_server.codec.schedule import BUSY_STREAMS
from tts_server.snac import FRAME_SAMPLES, LOOKAHEAD_SAMPLES

Shape = tuple[int, int]
"""A step's streams, and the frames that it takes from each."""


def step_capacity(rows: int, *, on_card: bool) -> int:
    """The most frames in one step.

    On a CPU a larger step is no cheaper for each frame, and an urgent stream may have to wait for it to end. On a card
    it is cheaper, but takes memory, which only a card for many streams has to spare.
    """
    if not on_card:
        return 8
    return 128 if rows > BUSY_STREAMS else 64


class SpeedupChoice(NamedTuple):
    """The verdict of start-up on one of the faster ways to run."""

    name: str
    on: bool
    why: str


class Stepper:
    """A runner of steps, which advance up to `rows` streams by at most `capacity` frames in all."""

    def __init__(self, weights: Weights, backend: Backend, rows: int) -> None:
        self.backend = backend
        self.choices: list[SpeedupChoice] = []
        self.on_card = backend.device.type == "cuda"
        self.capacity = step_capacity(rows, on_card=self.on_card)
        self._rows = rows
        self._network = DecoderNetwork(weights, backend, rows)

    def shapes(self) -> list[Shape]:
        """The steps to warm, largest first. oneDNN makes kernels for each shape, so with it that is all of them."""
        shapes = {
            (self._bucket(streams, frames), frames)
            for frames in STEP_FRAMES
            for streams in range(1, self._max_streams(frames) + 1)
        }
        return sorted(shapes, key=lambda shape: (shape[0] * shape[1], shape), reverse=True)

    def step(self, inputs: Sequence[StepInput], frames: int) -> list[Samples]:
        """Advance each stream by `frames`, and return the samples that this makes exact, which may be none."""
        with self.backend.threads.working_on(len(inputs) * frames):
            output = to_host(self._run(inputs, frames)).numpy()
        # Copies, so that a listener who is slow to take one chunk does not hold on to the whole step's.
        return [
            (_inside(step_input, samples) if _is_at_edge(step_input, frames) else samples).copy()
            for step_input, samples in zip(inputs, output, strict=True)
        ]

    def close(self) -> None:
        """Let go of the weights and the streams' state. No step may follow."""
        del self._network

    def _bucket(self, streams: int, frames: int) -> int:
        """The streams of the warmed shape that serves such a step."""
        return streams if self.backend.onednn else min(1 << (streams - 1).bit_length(), self._max_streams(frames))

    def _max_streams(self, frames: int) -> int:
        return min(self._rows, self.capacity // frames)

    def _run(self, inputs: Sequence[StepInput], frames: int) -> Tensor:
        at_edge = any(_is_at_edge(step_input, frames) for step_input in inputs)
        return self._network(pack(inputs, frames).to(self.backend.device, non_blocking=True), at_edge=at_edge)


class GraphStepper(Stepper):
    """A stepper that replays a CUDA graph for each shape: one copy in, one launch and one copy out."""

    def __init__(self, weights: Weights, backend: Backend, rows: int) -> None:
        super().__init__(weights, backend, rows + 1)
        # The extra row belongs to no stream, and fills a step up to a captured shape.
        self._rows = rows
        self._filler = StepInput(row=rows, seed=0, start=0, end=0, frames=[])
        self._tables = {
            (streams, frames): pack([self._filler] * streams, frames).to(backend.device)
            for streams, frames in self.shapes()
        }
        self._replays = capture(self._network, self._tables)

    def close(self) -> None:
        self._replays.clear()
        super().close()

    def _run(self, inputs: Sequence[StepInput], frames: int) -> Tensor:
        streams = self._bucket(len(inputs), frames)
        table = pack([*inputs, *[self._filler] * (streams - len(inputs))], frames)
        self._tables[streams, frames].copy_(table, non_blocking=True)  # A blocking copy would spin.
        replay, samples = self._replays[streams, frames]
        replay()
        return samples[: len(inputs)]


def capture(network: DecoderNetwork, tables: dict[Shape, Tensor]) -> dict[Shape, tuple[Callable[[], None], Tensor]]:
    """For each table, a call that runs the network on what the table then holds, and where that leaves its output.

    The graphs share their memory, which is safe because each output is read before the next replay.
    """
    pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
    stream.wait_stream(torch.cuda.current_stream())
    replays: dict[Shape, tuple[Callable[[], None], Tensor]] = {}
    # A capture that fails does not restore the current stream, so this block does.
    with torch.cuda.stream(stream):
        for shape, table in tables.items():
            network(table)  # Libraries set themselves up on first use, which a capture forbids.
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
                samples = network(table)
            replays[shape] = graph.replay, samples
    torch.cuda.synchronize()
    return replays


def _is_at_edge(step_input: StepInput, frames: int) -> bool:
    """Whether the step sees what lies before the stream's start or after its end."""
    return step_input.start < LOOKAHEAD_FRAMES or len(step_input.frames) < frames


def _inside(step_input: StepInput, samples: Samples) -> Samples:
    first = step_input.start * FRAME_SAMPLES - LOOKAHEAD_SAMPLES
    return samples[max(0, -first) : max(0, step_input.end * FRAME_SAMPLES - first)]
