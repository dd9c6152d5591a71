"""Runs steps of the network on its device."""

from collections.abc import Sequence

import torch

from tts_server.codec.checkpoint import Weights
from tts_server.codec.geometry import FRAME_SAMPLES, LOOKAHEAD_FRAMES, LOOKAHEAD_SAMPLES, Piece
from tts_server.codec.kernels import Backend
from tts_server.codec.network import Network, pack
from tts_server.pcm import Samples


class Stepper:
    """The plain path: one torch call after another."""

    def __init__(self, weights: Weights, backend: Backend, rows: int) -> None:
        self.backend = backend
        self.capacity = 8
        self._network = Network(weights, backend, rows)

    def step(self, pieces: Sequence[Piece], frames: int) -> list[Samples]:
        """Advance each stream by `frames`, and return the samples that this makes exact, which may be none."""
        chunks = []
        for piece, samples in zip(pieces, self._run(pieces, frames), strict=True):
            first = piece.start * FRAME_SAMPLES - LOOKAHEAD_SAMPLES
            chunks.append(samples[max(0, -first) : max(0, piece.end * FRAME_SAMPLES - first)].copy())
        return chunks

    def _run(self, pieces: Sequence[Piece], frames: int) -> Samples:
        at_edge = any(piece.start < LOOKAHEAD_FRAMES or len(piece.frames) < frames for piece in pieces)
        table = torch.from_numpy(pack(pieces, frames)).to(self.backend.device)
        return self._network(table, at_edge=at_edge).cpu().numpy()
