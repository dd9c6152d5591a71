"""The one thread that runs torch. It picks its own next step, so a busy event loop never leaves it idle."""

import atexit
import logging
import math
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future

import numpy as np
import torch

from tts_server.codec.geometry import Frame, Piece
from tts_server.codec.schedule import DecodeState, Step, plan
from tts_server.codec.stepper import Choice, Stepper
from tts_server.errors import EngineError, EngineUnavailable, Overloaded
from tts_server.pcm import Samples

logger = logging.getLogger(__name__)

_CLOSE_SECONDS = 10.0


class Worker:
    """Runs the steps of all open streams. Its methods may be called from any thread."""

    def __init__(self, prepare: Callable[[], Stepper], rows: int) -> None:
        """Blocks until `prepare` has run on the new thread: torch's pools and caches belong to a thread."""
        self._changed = threading.Condition()
        self._streams: set[DecodeState] = set()
        self._free_rows = list(reversed(range(rows)))
        self._closed = False
        self._frame_cost = 0.001
        started: Future[list[Choice]] = Future()
        self._thread = threading.Thread(target=self._run, args=(prepare, started), name="tts-codec", daemon=True)
        self._thread.start()
        # A daemon thread that is inside torch when Python ends aborts the process.
        atexit.register(self.close)
        try:
            self.choices = started.result()
        except BaseException:
            self.close()
            raise

    def open(self, seed: int, deliver: Callable[[Samples | Exception], None]) -> DecodeState:
        with self._changed:
            if self._closed:
                raise EngineUnavailable("The codec is closed.")
            if not self._free_rows:
                raise Overloaded(f"The codec already has its {len(self._streams)} streams. Try again shortly.")
            stream = DecodeState(self._free_rows.pop(), seed, deliver)
            self._streams.add(stream)
            return stream

    def update(self, stream: DecodeState, slack: float, frames: Collection[Frame] = ()) -> None:
        with self._changed:
            now = time.monotonic()
            stream.deadline = now + slack
            stream.add(frames, now)
            if stream.backlog:
                self._changed.notify()

    def end(self, stream: DecodeState) -> None:
        with self._changed:
            stream.ended = True
            self._changed.notify()

    def release(self, stream: DecodeState) -> None:
        """Free the row. A step that still runs on it does no harm, since its next stream starts by clearing it."""
        with self._changed:
            if stream in self._streams:
                self._streams.remove(stream)
                self._free_rows.append(stream.row)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for stream in list(self._streams):
                self._fail(stream, EngineUnavailable("The codec was closed before this stream ended."))
            self._changed.notify()
        self._thread.join(_CLOSE_SECONDS)
        atexit.unregister(self.close)

    def _run(self, prepare: Callable[[], Stepper], started: Future[list[Choice]]) -> None:
        with torch.inference_mode():
            try:
                stepper = prepare()
            except BaseException as error:
                started.set_exception(error)
                return
            started.set_result(stepper.choices)
            while work := self._next_step(stepper.capacity):
                self._run_step(stepper, *work)

    def _next_step(self, capacity: int) -> tuple[Step, list[Piece]] | None:
        with self._changed:
            while not self._closed:
                now = time.monotonic()
                step = plan(self._streams, now, capacity, self._frame_cost)
                if isinstance(step, Step):
                    return step, [stream.take(step.frames, now) for stream in step.streams]
                self._changed.wait(None if step == math.inf else step - now)
        return None

    def _run_step(self, stepper: Stepper, step: Step, pieces: list[Piece]) -> None:
        began = time.perf_counter()
        try:
            chunks = stepper.step(pieces, step.frames)
        except Exception as error:
            logger.exception("A step of the codec failed")
            for stream in step.streams:
                self._fail(stream, EngineError(f"The codec failed to decode: {error}"))
            return
        cost = (time.perf_counter() - began) / (len(pieces) * step.frames)
        self._frame_cost += 0.2 * (cost - self._frame_cost)
        for stream, chunk in zip(step.streams, chunks, strict=True):
            if not np.isfinite(chunk).all():
                self._fail(stream, EngineError("The codec's arithmetic overflowed. Set codec_precision to float32."))
            elif len(chunk):
                stream.deliver(chunk)

    def _fail(self, stream: DecodeState, error: Exception) -> None:
        self.release(stream)
        stream.deliver(error)
