"""The whole decoder as one step of fixed shape: a table of integers in, samples out."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tts_server.codec.checkpoint import Weights
from tts_server.codec.geometry import DILATIONS, LOOKAHEAD_FRAMES, STRIDES, Piece
from tts_server.codec.kernels import Backend
from tts_server.codec.layers import Batch, Head, ResidualUnit, Stem, Upsampler, alpha_of
from tts_server.codec.noise import noise_at
from tts_server.snac import SLOTS

_HEADER = 4


def pack(pieces: Sequence[Piece], frames: int) -> Tensor:
    """All that a step needs, in one table, so that it reaches the device in one copy."""
    table = np.zeros((len(pieces), _HEADER + frames * SLOTS), dtype=np.int64)
    for line, piece in zip(table, pieces, strict=True):
        values = [piece.row, piece.seed, piece.start, piece.end, *(code for frame in piece.frames for code in frame)]
        line[: len(values)] = values
    return torch.from_numpy(table)


class Network:
    """The layers, with state for `rows` streams. Its output lags the frames by LOOKAHEAD_SAMPLES."""

    def __init__(self, weights: Weights, backend: Backend, rows: int) -> None:
        blocks = [f"decoder.model.{2 + stage}.block" for stage in range(len(STRIDES))]
        units_of = {block: [f"{block}.{3 + unit}.block" for unit in range(len(DILATIONS))] for block in blocks}
        first_snakes = [f"{layer}.0" for block in blocks for layer in (block, *units_of[block])] + ["decoder.model.6"]
        scales = (alpha_of(weights, name) for name in first_snakes)

        self._stem = Stem(weights, backend, rows, next(scales))
        self._stages: list[tuple[Upsampler, list[ResidualUnit]]] = []
        clock = self._stem.clock
        for block in blocks:
            upsampler = Upsampler(weights, block, backend, rows, clock, next(scales))
            clock, units = upsampler.clock, []
            for name, dilation in zip(units_of[block], DILATIONS, strict=True):
                units.append(ResidualUnit(weights, name, backend, rows, clock, next(scales), dilation))
                clock = units[-1].clock
            self._stages.append((upsampler, units))
        self._head = Head(weights, backend, rows, clock)

        # One frame's noise for all stages is drawn in one go.
        clocks = [upsampler.clock for upsampler, _ in self._stages]
        self._noise_sizes = [rate for rate, _ in clocks]
        layout = [(stage, rate, index - lag) for stage, (rate, lag) in enumerate(clocks) for index in range(rate)]
        self._noise_layout = torch.tensor(layout, device=backend.device).T.contiguous()

    def __call__(self, table: Tensor, *, at_edge: bool = True) -> Tensor:
        """Advance the streams of a packed table. Without `at_edge`, none may be within the look-ahead of an end."""
        rows, seeds, starts, ends = table[:, :_HEADER].unbind(1)
        codes = table[:, _HEADER:].view(len(table), -1, SLOTS)
        frames = starts[:, None] + torch.arange(-LOOKAHEAD_FRAMES, codes.shape[1], device=table.device)
        batch = Batch(rows, None, None)
        if at_edge:
            batch = Batch(rows, ((frames >= 0) & (frames < ends[:, None])).float(), starts == 0)

        stage, rate, place = self._noise_layout
        noises = noise_at(seeds[:, None, None], stage, frames[:, LOOKAHEAD_FRAMES:, None] * rate + place)
        signal = self._stem(batch, codes)
        for (upsampler, units), noise in zip(self._stages, torch.split(noises, self._noise_sizes, 2), strict=True):
            signal = upsampler(batch, signal, noise.reshape(len(table), -1, 1))
            for unit in units:
                signal = unit(batch, signal)
        return self._head(batch, signal)
