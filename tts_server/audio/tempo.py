"""The change of speech's speed at the same pitch, by FFmpeg's atempo filter."""

import math

import av
import numpy as np

from tts_server.audio.filter_graphs import free_filter_graph_with
from tts_server.audio.pcm import SAMPLE_RATE, Samples
from tts_server.audio.stages import NO_SAMPLES


class Tempo:
    """An audio stage that changes the speed and keeps the pitch."""

    # Measured on bursts of noise: at any speed, atempo's output comes as early as if this much of its input were gone.
    dropped_seconds = 0.015

    def __init__(self, speed: float) -> None:
        # One atempo filter refuses factors below 0.5, and skips samples above 2.
        factors = [speed] if 0.5 <= speed <= 2 else [math.sqrt(speed)] * 2
        self._graph = av.filter.Graph()
        free_filter_graph_with(self, self._graph)
        self._graph.link_nodes(
            self._graph.add("abuffer", f"sample_rate={SAMPLE_RATE}:sample_fmt=flt:channel_layout=mono"),
            *(self._graph.add("atempo", str(factor)) for factor in factors),
            self._graph.add("abuffersink"),
        ).configure()

    def process(self, samples: Samples) -> Samples:
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], format="flt", layout="mono")
        frame.sample_rate = SAMPLE_RATE
        self._graph.push(frame)
        return self._drain()

    def flush(self) -> Samples:
        self._graph.push(None)
        return self._drain()

    def _drain(self) -> Samples:
        pieces = [NO_SAMPLES]
        while True:
            try:
                frame = self._graph.pull()
            except (BlockingIOError, EOFError):
                return np.concatenate(pieces)
            assert isinstance(frame, av.AudioFrame)
            pieces.append(frame.to_ndarray()[0])
