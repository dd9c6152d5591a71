"""The aligner as the event loop sees it."""

import asyncio
import atexit
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from tts_server.alignment.aligner.align import UNALIGNED, Alignment, align_logits
from tts_server.alignment.aligner.checkpoint import Checkpoint, fetch_checkpoint
from tts_server.audio.pcm import Samples, duration_of
from tts_server.errors import require_extra
from tts_server.utils.aio import in_daemon_thread

# MERGED worker: The aligner's thread, and the takes that wait for it.

logger = logging.getLogger(__name__)

MAX_WAITING = 512
_CLOSE_SECONDS = 10.0


@dataclass(eq=False)
class AlignmentRequest:
    spoken: str
    samples: Samples
    hearing: Future[Alignment] = field(default_factory=Future)


class BatchAligner(Protocol):
    def shape_for(self, samples: Samples) -> tuple[int, int]:
        """Takes of one shape can be heard together, as many as its first number."""

    def hear(self, takes: Sequence[AlignmentRequest]) -> list[Alignment]: ...


class AlignerThread:
    """Hears the urgent takes before the others, and each kind in order. Every take gets a hearing, if only UNHEARD."""

    def __init__(self, prepare: Callable[[], BatchAligner]) -> None:
        """`prepare` runs on the new thread, since torch's settings belong to a thread."""
        self.started: Future[None] = Future()
        self.started.set_running_or_notify_cancel()
        self._changed = threading.Condition()
        self._urgent: list[AlignmentRequest] = []
        self._patient: list[AlignmentRequest] = []
        self._closed = False
        self._thread = threading.Thread(target=self._run, args=(prepare,), name="tts-aligner", daemon=True)
        self._thread.start()
        # A daemon thread that is inside torch when Python ends aborts the process.
        atexit.register(self.close)

    def submit(self, take: AlignmentRequest, *, urgent: bool) -> None:
        """Cancel `take.hearing` to withdraw it."""
        queue = self._urgent if urgent else self._patient
        with self._changed:
            if self._closed or len(queue) >= MAX_WAITING:
                take.hearing.set_result(UNALIGNED)
                return
            queue.append(take)
            self._changed.notify()
        take.hearing.add_done_callback(lambda _: self._withdraw(take, queue))

    def close(self) -> None:
        """Blocks until the batch that is being heard has ended."""
        with self._changed:
            self._closed = True
            for take in self._claim([*self._urgent, *self._patient]):
                take.hearing.set_result(UNALIGNED)
            self._changed.notify()
        self._thread.join(_CLOSE_SECONDS)
        atexit.unregister(self.close)

    def _withdraw(self, take: AlignmentRequest, queue: list[AlignmentRequest]) -> None:
        with self._changed:
            if take in queue:
                queue.remove(take)

    def _claim(self, takes: list[AlignmentRequest]) -> list[AlignmentRequest]:
        """Take them out of the queues. Returns those that somebody still waits for."""
        for queue in (self._urgent, self._patient):
            queue[:] = [take for take in queue if take not in takes]
        return [take for take in takes if take.hearing.set_running_or_notify_cancel()]

    def _run(self, prepare: Callable[[], BatchAligner]) -> None:
        try:
            listener = prepare()
        except BaseException as error:
            self._closed = True
            self.started.set_exception(error)
            return
        self.started.set_result(None)
        while batch := self._next_batch(listener):
            try:
                hearings = listener.hear(batch)
            except Exception:
                logger.exception("The aligner failed, so %d segment(s) go unchecked", len(batch))
                hearings = [UNALIGNED] * len(batch)
            for take, hearing in zip(batch, hearings, strict=True):
                take.hearing.set_result(hearing)

    def _next_batch(self, listener: BatchAligner) -> list[AlignmentRequest]:
        with self._changed:
            while not self._closed:
                if not (waiting := [*self._urgent, *self._patient]):
                    self._changed.wait()
                    continue
                shape = listener.shape_for(waiting[0].samples)
                alike = (take for take in waiting if listener.shape_for(take.samples) == shape)
                if batch := self._claim([take for _, take in zip(range(shape[0]), alike, strict=False)]):
                    return batch
        return []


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
        self._worker: AlignerThread | None = None

    async def start(self) -> None:
        checkpoint = await fetch_aligner(self._model)
        await self.close()
        self._worker = AlignerThread(partial(_CtcAligner, checkpoint, self._device, self._batch_seconds))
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

    async def listen(self, spoken: str, samples: Samples, *, urgent: bool) -> Alignment:
        """Never fails: a take that cannot be heard has no times and no doubt. Cancel the call to withdraw it."""
        if self._worker is None or self._checkpoint is None:
            return UNALIGNED
        if not (MIN_SECONDS <= duration_of(samples) <= MAX_SECONDS and self._checkpoint.alphabet.can_spell(spoken)):
            return UNALIGNED
        take = AlignmentRequest(spoken, samples)
        self._worker.submit(take, urgent=urgent)
        return await asyncio.wrap_future(take.hearing)


class _CtcAligner:
    def __init__(self, checkpoint: Checkpoint, device: str, batch_seconds: float | None) -> None:
        from tts_server.alignment.aligner.network import CtcNetwork

        self._network = CtcNetwork(checkpoint, device, batch_seconds)
        self._alphabet = checkpoint.alphabet
        self._frame_seconds = checkpoint.frame_samples / checkpoint.sample_rate

    def shape_for(self, samples: Samples) -> tuple[int, int]:
        return self._network.shape_for(samples)

    def hear(self, takes: Sequence[AlignmentRequest]) -> list[Alignment]:
        all_logits = self._network.logits([take.samples for take in takes])
        return [
            align_logits(take.spoken, take.samples, logits, self._alphabet, self._frame_seconds)
            for take, logits in zip(takes, all_logits, strict=True)
        ]
