"""The aligner as the event loop sees it, and the thread on which its model runs batches."""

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

logger = logging.getLogger(__name__)

MIN_SECONDS = 0.05
# Attention's cost grows with the square of the length.
MAX_SECONDS = 60.0
# For live streams, and as many again for files. Past it, a take goes unchecked.
MAX_WAITING = 512
_CLOSE_SECONDS = 10.0


async def fetch_aligner(model: str) -> Checkpoint:
    """Download the model and check that it can serve. Loads nothing, and does not touch a GPU."""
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
        self._thread: AlignerThread | None = None

    async def start(self) -> None:
        checkpoint = await fetch_aligner(self._model)
        await self.close()
        self._thread = AlignerThread(partial(_CtcAligner, checkpoint, self._device, self._batch_seconds))
        try:
            await asyncio.wrap_future(self._thread.started)
        except BaseException:
            await self.close()
            raise
        self._checkpoint = checkpoint

    async def close(self) -> None:
        thread, self._thread, self._checkpoint = self._thread, None, None
        if thread:
            await in_daemon_thread(thread.close)

    def knows(self, language: str) -> bool:
        """Whether it can align a language, given as a base code such as en. One that is not running knows none."""
        return self._checkpoint is not None and language in self._checkpoint.languages

    async def align(self, spoken: str, samples: Samples, *, urgent: bool) -> Alignment:
        """Align one take, or return UNALIGNED. This never fails. Cancel the call to withdraw the take."""
        if self._thread is None or self._checkpoint is None:
            return UNALIGNED
        if not (MIN_SECONDS <= duration_of(samples) <= MAX_SECONDS and self._checkpoint.alphabet.can_spell(spoken)):
            return UNALIGNED
        request = AlignmentRequest(spoken, samples)
        self._thread.submit(request, urgent=urgent)
        return await asyncio.wrap_future(request.result)


@dataclass(eq=False)
class AlignmentRequest:
    """A take that waits for the aligner's thread."""

    spoken: str
    samples: Samples
    result: Future[Alignment] = field(default_factory=Future)


class BatchAligner(Protocol):
    """A model, as the aligner's thread sees it."""

    def shape_for(self, samples: Samples) -> tuple[int, int]:
        """The rows and samples of the batch for this audio. Requests with the same shape can share a batch."""

    def align_batch(self, requests: Sequence[AlignmentRequest]) -> list[Alignment]: ...


class AlignerThread:
    """A thread with a queue of requests, which it aligns in batches: the urgent first, and otherwise in order.

    Every request gets a result, if only UNALIGNED.
    """

    def __init__(self, prepare: Callable[[], BatchAligner]) -> None:
        """`prepare` runs on the new thread, since torch's settings belong to a thread."""
        self.started: Future[None] = Future()
        self.started.set_running_or_notify_cancel()
        self._changed = threading.Condition()
        self._urgent: list[AlignmentRequest] = []
        self._non_urgent: list[AlignmentRequest] = []
        self._closed = False
        self._thread = threading.Thread(target=self._run, args=(prepare,), name="tts-aligner", daemon=True)
        self._thread.start()
        # A daemon thread that is inside torch when Python ends aborts the process.
        atexit.register(self.close)

    def submit(self, request: AlignmentRequest, *, urgent: bool) -> None:
        """Queue a request. Cancel `request.result` to withdraw it."""
        queue = self._urgent if urgent else self._non_urgent
        with self._changed:
            if self._closed or len(queue) >= MAX_WAITING:
                request.result.set_result(UNALIGNED)
                return
            queue.append(request)
            self._changed.notify()
        request.result.add_done_callback(lambda _: self._withdraw(request, queue))

    def close(self) -> None:
        """Stop the thread. Blocks until the running batch has ended."""
        with self._changed:
            self._closed = True
            for request in self._claim([*self._urgent, *self._non_urgent]):
                request.result.set_result(UNALIGNED)
            self._changed.notify()
        self._thread.join(_CLOSE_SECONDS)
        atexit.unregister(self.close)

    def _withdraw(self, request: AlignmentRequest, queue: list[AlignmentRequest]) -> None:
        with self._changed:
            if request in queue:
                queue.remove(request)

    def _claim(self, requests: list[AlignmentRequest]) -> list[AlignmentRequest]:
        """Remove these from the queues, and return those that somebody still waits for."""
        for queue in (self._urgent, self._non_urgent):
            queue[:] = [request for request in queue if request not in requests]
        return [request for request in requests if request.result.set_running_or_notify_cancel()]

    def _run(self, prepare: Callable[[], BatchAligner]) -> None:
        try:
            model = prepare()
        except BaseException as error:
            self._closed = True
            self.started.set_exception(error)
            return
        self.started.set_result(None)
        while batch := self._next_batch(model):
            try:
                alignments = model.align_batch(batch)
            except Exception:
                logger.exception("The aligner failed, so %d segment(s) go unchecked", len(batch))
                alignments = [UNALIGNED] * len(batch)
            for request, alignment in zip(batch, alignments, strict=True):
                request.result.set_result(alignment)

    def _next_batch(self, model: BatchAligner) -> list[AlignmentRequest]:
        with self._changed:
            while not self._closed:
                if not (waiting := [*self._urgent, *self._non_urgent]):
                    self._changed.wait()
                    continue
                shape = model.shape_for(waiting[0].samples)
                alike = (request for request in waiting if model.shape_for(request.samples) == shape)
                if batch := self._claim([request for _, request in zip(range(shape[0]), alike, strict=False)]):
                    return batch
        return []


class _CtcAligner:
    """The real `BatchAligner`. Making one imports torch and loads the model."""

    def __init__(self, checkpoint: Checkpoint, device: str, batch_seconds: float | None) -> None:
        from tts_server.alignment.aligner.network import CtcNetwork

        self._network = CtcNetwork(checkpoint, device, batch_seconds)
        self._alphabet = checkpoint.alphabet
        self._frame_seconds = checkpoint.frame_samples / checkpoint.sample_rate

    def shape_for(self, samples: Samples) -> tuple[int, int]:
        return self._network.shape_for(samples)

    def align_batch(self, requests: Sequence[AlignmentRequest]) -> list[Alignment]:
        all_logits = self._network.logits([request.samples for request in requests])
        return [
            align_logits(request.spoken, request.samples, logits, self._alphabet, self._frame_seconds)
            for request, logits in zip(requests, all_logits, strict=True)
        ]
