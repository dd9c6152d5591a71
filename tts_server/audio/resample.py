"""The change of mono audio's sample rate, on its way from or to a model."""

from typing import TYPE_CHECKING

import numpy as np

from tts_server.audio.filter_graphs import free_filter_graph_with
from tts_server.audio.pcm import Samples

if TYPE_CHECKING:
    from av import AudioFrame


class Resampler:
    """A resampler that takes a clip in chunks, and gives the same samples however it was cut."""

    def __init__(self, rate: int, new_rate: int) -> None:
        import av

        self._rate = rate
        self._resampler = av.AudioResampler("flt", "mono", new_rate)
        free_filter_graph_with(self, self._resampler)

    def feed(self, samples: Samples) -> Samples:
        import av

        if not len(samples):
            return samples
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate = self._rate
        return self._resampled(frame)

    def flush(self) -> Samples:
        return self._resampled(None)

    def _resampled(self, frame: "AudioFrame | None") -> Samples:
        chunks = [resampled.to_ndarray()[0] for resampled in self._resampler.resample(frame)]
        return np.concatenate(chunks, dtype=np.float32) if chunks else np.zeros(0, np.float32)


def resample(samples: Samples, rate: int, new_rate: int) -> Samples:
    resampler = Resampler(rate, new_rate)
    return np.concatenate([resampler.feed(samples), resampler.flush()])
