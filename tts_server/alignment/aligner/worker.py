"""The aligner's thread, and the takes that wait for it."""

import atexit
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Protocol

from tts_server.alignment.aligner.hearing import UNHEARD, Hearing
from tts_server.audio.pcm import Samples

logger = logging.getLogger(__name__)

MAX_WAITING = 512
_CLOSE_SECONDS = 10.0


@dataclass(eq=False)
class Take:
    spoken: str
    samples: Samples
    hearing: Future[Hearing] = field(default_factory=Future)


class Listener(Protocol):
    def shape_for(self, samples: Samples) -> tuple[int, int]:
        """Takes of one shape can be heard together, as many as its first number."""

    def hear(self, takes: Sequence[Take]) -> list[Hearing]: ...


class Worker:
    """Hears the urgent takes before the others, and each kind in order. Every take gets a hearing, if only UNHEARD."""

    def __init__(self, prepare: Callable[[], Listener]) -> None:
        """`prepare` runs on the new thread, since torch's settings belong to a thread."""
        self.started: Future[None] = Future()
        self.started.set_running_or_notify_cancel()
        self._changed = threading.Condition()
        self._urgent: list[Take] = []
        self._patient: list[Take] = []
        self._closed = False
        self._thread = threading.Thread(target=self._run, args=(prepare,), name="tts-aligner", daemon=True)
        self._thread.start()
        # A daemon thread that is inside torch when Python ends aborts the process.
        atexit.register(self.close)

    def submit(self, take: Take, *, urgent: bool) -> None:
        """Cancel `take.hearing` to withdraw it."""
        queue = self._urgent if urgent else self._patient
        with self._changed:
            if self._closed or len(queue) >= MAX_WAITING:
                take.hearing.set_result(UNHEARD)
                return
            queue.append(take)
            self._changed.notify()
        take.hearing.add_done_callback(lambda _: self._withdraw(take, queue))

    def close(self) -> None:
        """Blocks until the batch that is being heard has ended."""
        with self._changed:
            self._closed = True
            for take in self._claim([*self._urgent, *self._patient]):
                take.hearing.set_result(UNHEARD)
            self._changed.notify()
        self._thread.join(_CLOSE_SECONDS)
        atexit.unregister(self.close)

    def _withdraw(self, take: Take, queue: list[Take]) -> None:
        with self._changed:
            if take in queue:
                queue.remove(take)

    def _claim(self, takes: list[Take]) -> list[Take]:
        """Take them out of the queues. Returns those that somebody still waits for."""
        for queue in (self._urgent, self._patient):
            queue[:] = [take for take in queue if take not in takes]
        return [take for take in takes if take.hearing.set_running_or_notify_cancel()]

    def _run(self, prepare: Callable[[], Listener]) -> None:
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
                hearings = [UNHEARD] * len(batch)
            for take, hearing in zip(batch, hearings, strict=True):
                take.hearing.set_result(hearing)

    def _next_batch(self, listener: Listener) -> list[Take]:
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
