"""The codec as the event loop sees it: frames in, chunks of samples out."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from pathlib import Path

from tts_server.audio.pcm import Samples
from tts_server.codec.geometry import SnacFrame
from tts_server.codec.startup import prepare
from tts_server.codec.worker import CodecWorker, StepOutcome
from tts_server.errors import EngineError, InvalidInput
from tts_server.snac import CODEBOOK_SIZE, FRAME_SAMPLES, LOOKAHEAD_SAMPLES, SLOTS
from tts_server.utils.aio import Notifier

READ_AHEAD_FRAMES = 32
"""Reading pauses when this many frames have been read whose samples the caller has not taken."""


class Codec:
    """A SNAC decoder for many streams at once, on one worker thread."""

    def __init__(self, worker: CodecWorker) -> None:
        self._worker = worker
        self.choices = worker.choices

    @classmethod
    def load(
        cls,
        folder: Path,
        *,
        device: str = "auto",
        precision: str = "auto",
        compile: bool | None = False,
        max_streams: int,
    ) -> "Codec":
        """Read, check and warm the SNAC in `folder`. Blocks."""
        return cls(CodecWorker(lambda: prepare(folder, device, precision, compile, max_streams), max_streams))

    async def decode(
        self,
        frames: AsyncIterator[Sequence[SnacFrame]],
        *,
        seed: int,
        slack: Callable[[], float],
        earlier: Sequence[SnacFrame] = (),
        skip: int = 0,
    ) -> AsyncGenerator[Samples, None]:
        """Yield 2,048 samples for each frame. If `frames` raises, its error follows the audio of what it gave.

        `slack()` is the seconds until the listener needs the next chunk. Once this generator is closed, nothing
        reads `frames` any more, and the caller may close it.

        `earlier` are frames that come first, and `skip` is how many of their samples the caller has already.
        """
        if not 0 <= seed < 2**63:
            raise InvalidInput(f"seed must be from 0 to {2**63 - 1}.", field="seed")
        # The samples of a stream that starts late are exact once they are out of reach of what it has missed.
        origin = max(0, skip - LOOKAHEAD_SAMPLES) // FRAME_SAMPLES
        skip -= origin * FRAME_SAMPLES
        channel = _DecodeChannel(self._worker, earlier[origin:], frames, seed, origin, slack)
        try:
            while (chunk := await channel.receive()) is not None:
                if skip < len(chunk):
                    yield chunk[skip:]
                skip = max(0, skip - len(chunk))
        finally:
            await channel.close()

    def close(self) -> None:
        """Stop the worker. Streams that are still open fail with EngineUnavailable."""
        self._worker.close()


class _DecodeChannel:
    """The channel that carries one stream's frames to the worker, and its samples back."""

    def __init__(
        self,
        worker: CodecWorker,
        earlier: Sequence[SnacFrame],
        frames: AsyncIterator[Sequence[SnacFrame]],
        seed: int,
        origin: int,
        slack: Callable[[], float],
    ) -> None:
        self._worker = worker
        self._slack = slack
        self._outcomes: deque[StepOutcome] = deque()  # Bounded by READ_AHEAD_FRAMES.
        self._pending_samples = 0
        self._closing = False
        self._changed = Notifier()
        self._stream = worker.open(seed, origin, self._deliver)
        self._reader = asyncio.create_task(self._read(earlier, frames))
        self._reader.add_done_callback(self._end)

    async def receive(self) -> Samples | None:
        """The next chunk, or None after the last."""
        # The listener has just had a chunk, so its deadline has moved.
        self._worker.update(self._stream, self._slack())
        await self._changed.until(lambda: self._outcomes or (self._reader.done() and not self._pending_samples))
        if not self._outcomes:
            return self._reader.result()
        if isinstance(outcome := self._outcomes.popleft(), Exception):
            raise outcome
        self._pending_samples -= len(outcome)
        self._changed.notify()
        return outcome

    async def close(self) -> None:
        self._closing = True
        self._worker.release(self._stream)
        self._reader.cancel()
        interruption = None
        # Even a second cancellation waits for the reader: a generator that still runs cannot be closed.
        while not self._reader.done():
            try:
                await asyncio.wait([self._reader])
            except asyncio.CancelledError as error:
                interruption = error
                self._reader.cancel()
        if interruption:
            raise interruption

    async def _read(self, earlier: Sequence[SnacFrame], frames: AsyncIterator[Sequence[SnacFrame]]) -> None:
        self._send(earlier)
        async for group in frames:
            if self._closing:  # The source swallowed the cancellation.
                return
            self._send(group)
            if not self._has_room():
                await self._changed.until(self._has_room)

    def _send(self, frames: Sequence[SnacFrame]) -> None:
        self._worker.update(self._stream, self._slack(), [_checked(frame) for frame in frames])
        self._pending_samples += len(frames) * FRAME_SAMPLES

    def _has_room(self) -> bool:
        return self._pending_samples < READ_AHEAD_FRAMES * FRAME_SAMPLES

    def _end(self, reader: asyncio.Task[None]) -> None:
        # Unless it is taken, asyncio logs an error, and a cancellation keeps this channel until a garbage collection.
        with contextlib.suppress(asyncio.CancelledError):
            reader.exception()
        self._worker.end(self._stream)
        self._changed.notify()

    def _deliver(self, outcome: StepOutcome) -> None:
        if isinstance(outcome, Exception) or len(outcome):
            self._outcomes.append(outcome)
            self._changed.notify()


def _checked(frame: SnacFrame) -> SnacFrame:
    """A code out of range would fail the whole batch, and on a GPU every later one too."""
    codes = tuple(map(int, frame))
    if len(codes) != SLOTS or min(codes) < 0 or max(codes) >= CODEBOOK_SIZE:
        raise EngineError(f"A frame must be {SLOTS} codes from 0 to {CODEBOOK_SIZE - 1}, but the codec got {codes}.")
    return codes
