"""The finished audio before it is encoded, of which any stretch can be made on demand."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tts_server.audio.limiter import limited
from tts_server.audio.pcm import BYTES_PER_SAMPLE, SAMPLE_RATE, Samples, from_pcm16
from tts_server.audio.resample import resample
from tts_server.errors import StorageError
from tts_server.export.layout import Layout
from tts_server.export.levelling import Levels
from tts_server.export.pieces import Piece

CHUNK = 8192
# For what rounding, and the seam between two pieces, add to a peak. In dB.
PEAK_MARGIN = 0.3
# FFmpeg's resampler gives nothing for fewer samples than its filter has.
MIN_RESAMPLED = 256


class Master:
    def __init__(self, pieces: Sequence[Piece], layout: Layout, levels: Levels | None = None) -> None:
        self.pieces = pieces
        self.layout = layout
        self.levels = levels

    def read(self, start: int, stop: int, headroom: Callable[[int], float] = lambda _: 0.0) -> Iterator[Samples]:
        """In short chunks. `headroom` gives, for a piece's index, the dB by which to hold its peaks further down."""
        for index in self._spoken_within(start, stop):
            offset = self.layout.starts[index]
            yield from _silence(offset - start)
            samples = self._levelled(index, headroom(index))[max(start - offset, 0) : stop - offset]
            yield from (samples[first : first + CHUNK] for first in range(0, len(samples), CHUNK))
            start = max(start, offset) + len(samples)
        yield from _silence(stop - start)

    def describe(self, start: int, stop: int) -> str:
        """Equal for two stretches only if their samples are, wherever they lie."""
        layout, levels = self.layout, self.levels
        return repr(
            [
                (key := layout.keys[index], layout.starts[index] - start, layout.ends[index] - start)
                + ((levels.gain(key),) if levels else ())
                for index in self._spoken_within(start, stop)
            ]
        )

    def samples_of(self, index: int) -> Samples | None:
        """A piece at the layout's rate, as loud as it was spoken. None for silence."""
        return self._resampled(index) if self._is_spoken(index) else None

    def _is_spoken(self, index: int) -> bool:
        return not self.pieces[index].is_silent and self.layout.ends[index] > self.layout.starts[index]

    def _spoken_within(self, start: int, stop: int) -> Iterator[int]:
        return filter(self._is_spoken, self.layout.within(start, stop))

    def _resampled(self, index: int) -> Samples:
        piece, layout = self.pieces[index], self.layout
        if len(pcm := piece.read() if piece.read else b"") != BYTES_PER_SAMPLE * piece.samples:
            raise StorageError("The stored speech of a segment has been cut or changed. Speak the text again.")
        if layout.rate == SAMPLE_RATE:
            return from_pcm16(pcm)
        samples = resample(np.pad(from_pcm16(pcm), (0, MIN_RESAMPLED), "reflect"), SAMPLE_RATE, layout.rate)
        return samples[: layout.ends[index] - layout.starts[index]]

    def _levelled(self, index: int, headroom: float) -> Samples:
        samples, levels, layout = self._resampled(index), self.levels, self.layout
        if not levels:
            return samples
        ceiling = levels.target.peak - PEAK_MARGIN - headroom
        return limited(samples, layout.rate, levels.gain(layout.keys[index]), ceiling)


def _silence(samples: int) -> Iterator[Samples]:
    return (np.zeros(min(left, CHUNK), np.float32) for left in range(samples, 0, -CHUNK))
