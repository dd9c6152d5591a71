"""The aligner as the event loop sees it."""

import asyncio
from collections.abc import Sequence
from functools import partial

from tts_server.alignment.aligner.checkpoint import Checkpoint, fetch_checkpoint
from tts_server.alignment.aligner.hearing import UNHEARD, Hearing, hear
from tts_server.alignment.aligner.worker import Take, Worker
from tts_server.audio.pcm import Samples, duration_of
from tts_server.errors import require_extra
from tts_server.utils.aio import in_daemon_thread

MIN_SECONDS = 0.05
# Attention's cost grows with the square of the length.
MAX_SECONDS = 60.0


async def fetch_aligner(model: str) -> Checkpoint:
    """Download the model and check that it can serve. Loads nothing, and leaves the cards alone."""
    require_extra("align", "torch", "transformers")
    return await in_daemon_thread(partial(fetch_checkpoint, model))


class Aligner:
    """A CTC model on a thread of its own. `model` is a hub id or a folder; `device` is auto, cpu, cuda or cuda:N."""

    def __init__(self, model: str, device: str = "auto", *, batch_seconds: float | None = None) -> None:
        """`batch_seconds` is the audio that a batch has room for. By default that suits the device."""
        self._model = model
        self._device = device
        self._batch_seconds = batch_seconds
        self._checkpoint: Checkpoint | None = None
        self._worker: Worker | None = None

    async def start(self) -> None:
        checkpoint = await fetch_aligner(self._model)
        await self.close()
        self._worker = Worker(partial(_Listener, checkpoint, self._device, self._batch_seconds))
        try:
            await asyncio.wrap_future(self._worker.started)
        except BaseException:
            await self.close()
            raise
        self._checkpoint = checkpoint

    async def close(self) -> None:
        worker, self._worker, self._checkpoint = self._worker, None, None
        if worker:
            await in_daemon_thread(worker.close)

    def knows(self, language: str) -> bool:
        """`language` is a base code such as en. An aligner that is not running knows none."""
        return self._checkpoint is not None and language in self._checkpoint.languages

    async def listen(self, spoken: str, samples: Samples, *, urgent: bool) -> Hearing:
        """Never fails: a take that cannot be heard has no times and no doubt. Cancel the call to withdraw it."""
        if self._worker is None or self._checkpoint is None:
            return UNHEARD
        if not (MIN_SECONDS <= duration_of(samples) <= MAX_SECONDS and self._checkpoint.alphabet.can_spell(spoken)):
            return UNHEARD
        take = Take(spoken, samples)
        self._worker.submit(take, urgent=urgent)
        return await asyncio.wrap_future(take.hearing)


class _Listener:
    def __init__(self, checkpoint: Checkpoint, device: str, batch_seconds: float | None) -> None:
        from tts_server.alignment.aligner.network import Network

        self._network = Network(checkpoint, device, batch_seconds)
        self._alphabet = checkpoint.alphabet
        self._frame_seconds = checkpoint.frame_samples / checkpoint.sample_rate

    def shape_for(self, samples: Samples) -> tuple[int, int]:
        return self._network.shape_for(samples)

    def hear(self, takes: Sequence[Take]) -> list[Hearing]:
        all_logits = self._network.logits([take.samples for take in takes])
        return [
            hear(take.spoken, take.samples, logits, self._alphabet, self._frame_seconds)
            for take, logits in zip(takes, all_logits, strict=True)
        ]
