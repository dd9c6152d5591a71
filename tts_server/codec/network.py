"""The whole decoder as one step of fixed shape: a table of integers in, samples out."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tts_server.codec.checkpoint import Weights
from tts_server.codec.geometry import DILATIONS, STRIDES, StepInput
from tts_server.codec.hardware import Backend
from tts_server.codec.layers import Head, ResidualUnit, Stem, Upsampler
from tts_server.codec.noise import noise_at
from tts_server.codec.signals import StateLayout, StepBatch
from tts_server.snac import SLOTS

_HEADER = 5
_NO_FRAME = (0,) * SLOTS


def pack(inputs: Sequence[StepInput], frames: int) -> Tensor:
    """All that a step needs, in one table, so that it reaches the device in one copy."""
    values: list[int] = []
    for step_input in inputs:
        values += step_input.row, step_input.seed, step_input.start, step_input.end, step_input.origin
        for frame in step_input.frames:
            values.extend(frame)
        values += _NO_FRAME * (frames - len(step_input.frames))
    return torch.from_numpy(np.array(values, dtype=np.int64).reshape(len(inputs), _HEADER + frames * SLOTS))


class DecoderNetwork:
    """The layers, with state for `rows` streams. Its output lags the frames by LOOKAHEAD_SAMPLES."""

    def __init__(self, weights: Weights, backend: Backend, rows: int) -> None:
        state = StateLayout()
        self._stem = Stem(weights, backend, state)
        self._stages: list[tuple[Upsampler, list[ResidualUnit]]] = []
        clock = self._stem.clock
        for stage in range(len(STRIDES)):
            block = f"decoder.model.{2 + stage}.block"
            upsampler = Upsampler(weights, block, backend, state, clock)
            clock, units = upsampler.clock, []
            for unit, dilation in enumerate(DILATIONS):
                units.append(ResidualUnit(weights, f"{block}.{3 + unit}.block", backend, state, clock, dilation))
                clock = units[-1].clock
            self._stages.append((upsampler, units))
        self._head = Head(weights, backend, state, clock)
        self._state = state.allocate(rows, backend.device)

        # One frame's noise for all stages is drawn in one go.
        clocks = [upsampler.clock for upsampler, _ in self._stages]
        self._noise_sizes = [rate for rate, _ in clocks]
        layout = [(stage, rate, index - lag) for stage, (rate, lag) in enumerate(clocks) for index in range(rate)]
        self._noise_layout = torch.tensor(layout, device=backend.device).T.contiguous()

    def __call__(self, table: Tensor, *, at_edge: bool = True) -> Tensor:
        """Advance the streams of a packed table. Without `at_edge`, none may be within the look-ahead of an end."""
        rows, spans = table[:, 0], table[:, 2:4]
        codes = table[:, _HEADER:].view(len(table), -1, SLOTS)
        before = self._state.index_select(0, rows)
        batch = StepBatch(before, torch.empty_like(before), spans if at_edge else None)

        signal = self._stem(batch, codes)
        for (upsampler, units), noise in zip(self._stages, self._noises(table, codes.shape[1]), strict=True):
            signal = upsampler(batch, signal, noise)
            for unit in units:
                signal = unit(batch, signal)
        samples = self._head(batch, signal)
        self._state.index_copy_(0, rows, batch.after)
        return samples

    def _noises(self, table: Tensor, count: int) -> list[Tensor]:
        """Each stage's noise for `count` frames, shaped (streams, time, 1)."""
        seeds, starts = table[:, 1, None, None], (table[:, 2] + table[:, 4])[:, None, None]
        frames = starts + torch.arange(count, device=table.device)[:, None]
        stage, rate, place = self._noise_layout
        noises = noise_at(seeds, stage, torch.addcmul(place, frames, rate))
        return [noise.reshape(len(table), -1, 1) for noise in torch.split(noises, self._noise_sizes, 2)]
