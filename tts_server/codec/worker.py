"""The one thread that runs torch. It picks its own next step, so a busy event loop never leaves it idle."""

import asyncio
import atexit
import contextlib
import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from typing import NamedTuple

import torch

from tts_server.audio.pcm import Samples
from tts_server.codec.geometry import SnacFrame, StepInput
from tts_server.codec.schedule import DecodeState, DecodeStep, StepPlanner
from tts_server.codec.stepper import SpeedupChoice, Stepper
from tts_server.errors import EngineError, EngineUnavailable, Overloaded

logger = logging.getLogger(__name__)

_CLOSE_SECONDS = 10.0

StepOutcome = Samples | Exception
Deliver = Callable[[StepOutcome], None]


class _Recipient(NamedTuple):
    loop: asyncio.AbstractEventLoop
    deliver: Deliver


class CodecWorker:
    """The thread that steps all open streams. It and an event loop wake each other once a step, not once a stream."""

    def __init__(self, prepare: Callable[[], Stepper], rows: int) -> None:
        """Blocks until `prepare` has run on the new thread: torch's pools and caches belong to a thread."""
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._streams: dict[DecodeState, _Recipient] = {}
        self._free_rows = list(reversed(range(rows)))
        self._closed = False
        self._planner: StepPlanner
        self._sleeps_until = -math.inf
        started: Future[list[SpeedupChoice]] = Future()
        self._thread = threading.Thread(target=self._run, args=(prepare, started), name="tts-codec", daemon=True)
        self._thread.start()
        # A daemon thread that is inside torch when Python ends aborts the process.
        atexit.register(self.close)
        try:
            self.choices = started.result()
        except BaseException:
            self.close()
            raise

    def open(self, seed: int, origin: int, deliver: Deliver) -> DecodeState:
        """`deliver` takes the outcome of each step, on the caller's event loop."""
        with self._lock:
            if self._closed:
                raise EngineUnavailable("The codec is closed.")
            if not self._free_rows:
                raise Overloaded(f"The codec already has its {len(self._streams)} streams. Try again shortly.")
            stream = DecodeState(self._free_rows.pop(), seed, origin)
            self._streams[stream] = _Recipient(asyncio.get_running_loop(), deliver)
            return stream

    def update(self, stream: DecodeState, slack: float, frames: Collection[SnacFrame] = ()) -> None:
        with self._lock:
            now = time.monotonic()
            stream.deadline = now + slack
            stream.add(frames, now)
            self._wake_in_time_for(stream, len(frames))

    def end(self, stream: DecodeState) -> None:
        with self._lock:
            stream.end(time.monotonic())
            self._wake_in_time_for(stream, 0)

    def release(self, stream: DecodeState) -> None:
        """Free the row. A step that still runs on it does no harm, since its next stream starts by clearing it."""
        with self._lock:
            if self._streams.pop(stream, None):
                self._free_rows.append(stream.row)

    def close(self) -> None:
        """May be called from any thread."""
        with self._lock:
            self._closed = True
            message = "The codec was closed before this stream ended."
            self._hand_over([(stream, EngineUnavailable(message)) for stream in self._streams])
            self._changed.notify()
        self._thread.join(_CLOSE_SECONDS)
        atexit.unregister(self.close)

    def _wake_in_time_for(self, stream: DecodeState, new_frames: int) -> None:
        """The wake-up waits for the end of this turn of the loop, which brings the other frames of the model's step."""
        if self._planner.due_after_change(stream, new_frames) < self._sleeps_until:
            asyncio.get_running_loop().call_soon(self._wake)

    def _wake(self) -> None:
        with self._lock:
            self._changed.notify()

    def _run(self, prepare: Callable[[], Stepper], started: Future[list[SpeedupChoice]]) -> None:
        with torch.inference_mode():
            try:
                stepper = prepare()
            except BaseException as error:
                started.set_exception(error)
                return
            self._planner = StepPlanner(stepper.capacity, on_card=stepper.on_card)
            started.set_result(stepper.choices)
            with contextlib.closing(stepper):
                while work := self._next_step():
                    step, inputs = work
                    self._hand_over(zip(step.streams, self._outcomes_of(stepper, inputs, step.frames), strict=True))

    def _next_step(self) -> tuple[DecodeStep, list[StepInput]] | None:
        with self._lock:
            while not self._closed:
                now = time.monotonic()
                step = self._planner.next_step(self._streams, now)
                if isinstance(step, DecodeStep):
                    self._sleeps_until = -math.inf
                    return step, [stream.take(step.frames, now) for stream in step.streams]
                self._sleeps_until = step
                self._changed.wait(None if step == math.inf else step - now)
        return None

    def _outcomes_of(self, stepper: Stepper, inputs: list[StepInput], frames: int) -> list[StepOutcome]:
        began = time.perf_counter()
        try:
            chunks = stepper.step(inputs, frames)
        except Exception as error:
            logger.exception("A step of the codec failed")
            return [EngineError(f"The codec failed to decode: {error}") for _ in inputs]
        self._planner.frame_cost.record(time.perf_counter() - began, len(inputs) * frames)
        overflow = "The codec's arithmetic overflowed. Set codec_precision to float32."
        return [chunk if math.isfinite(chunk.dot(chunk)) else EngineError(overflow) for chunk in chunks]

    def _hand_over(self, outcomes: Iterable[tuple[DecodeState, StepOutcome]]) -> None:
        parcels: defaultdict[asyncio.AbstractEventLoop, list[tuple[Deliver, StepOutcome]]] = defaultdict(list)
        with self._lock:
            for stream, outcome in outcomes:
                if recipient := self._streams.get(stream):
                    parcels[recipient.loop].append((recipient.deliver, outcome))
                if isinstance(outcome, Exception):
                    self.release(stream)
        for loop, parcel in parcels.items():
            with contextlib.suppress(RuntimeError):  # The loop has closed, so nobody is listening.
                loop.call_soon_threadsafe(_deliver_all, parcel)


def _deliver_all(parcel: list[tuple[Deliver, StepOutcome]]) -> None:
    for deliver, outcome in parcel:
        deliver(outcome)
