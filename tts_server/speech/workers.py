"""The choice of where an utterance's costly work is done: its encoding, and the estimates of its word times.

A few streams do it in this process. A crowd does it in child processes, since both kinds of work are many short calls
that each need the GIL, and on threads they would keep each other and the event loop waiting.
"""

import asyncio
import importlib
import itertools
import logging
import sys
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from tts_server.alignment.estimate import estimate_times
from tts_server.alignment.word_timer import EstimateInputs, WordTimer
from tts_server.audio.encode import StreamEncoder
from tts_server.audio.formats import PLAIN_PCM, Encoding
from tts_server.speech.request import UtteranceRequest
from tts_server.timing import WordTime
from tts_server.utils.worker_process import Result, WorkerProcess, timed

logger = logging.getLogger(__name__)

MAX_PROCESSES = 8
# So many costly streams are a crowd, and start the first child.
CROWD_STREAMS = 8
STREAMS_PER_PROCESS = 24
# A listener with more lead than this lets others go first. It outlasts a chunk for every stream of a full core.
PATIENT_LEAD = 1.0

_stream_numbers = itertools.count()


class WorkerPool:
    """A service's child processes, which start only as a crowd of costly live streams grows."""

    def __init__(self, cores: int, crowd_streams: int = CROWD_STREAMS) -> None:
        """`cores` is how many this process can use."""
        self._max_processes = 0 if sys.platform == "win32" else min(max(1, cores - 1), MAX_PROCESSES)
        self.cores = min(cores, 1 + self._max_processes)
        """How many of them the event loop and the children can keep busy."""
        self._crowd_streams = crowd_streams
        self._streams: dict[int, WorkerProcess | None] = {}
        """The costly streams, by number, with the child that each has been given."""
        self.processes: list[WorkerProcess] = []

    def join(self, stream: int) -> None:
        """Count a costly stream. Children are started before they are needed, and in place of lost ones."""
        self._streams[stream] = None
        for lost in [process for process in self.processes if not process.is_alive]:
            logger.error("A worker process has ended, with any streams that it was encoding.")
            self.processes.remove(lost)
            self._max_processes -= not lost.has_answered  # One that cannot start is not tried for ever.
        wanted = 1 + (len(self._streams) - self._crowd_streams) // STREAMS_PER_PROCESS
        if len(self.processes) < min(wanted, self._max_processes):
            with suppress(OSError):  # Streams stay here while the system has no process or descriptor to give.
                self.processes.append(process := WorkerProcess())
                process.call(_load_ffmpeg).cancel()

    def leave(self, stream: int) -> None:
        self._streams.pop(stream, None)

    def process_for(self, stream: int) -> WorkerProcess | None:
        """The stream's child. One without gets the least busy, if it is in a crowd and a child has started."""
        if stream not in self._streams:
            return None
        if self._streams[stream] is None and len(self._streams) >= self._crowd_streams:
            ready = (process for process in self.processes if process.has_answered and process.is_alive)
            self._streams[stream] = min(ready, key=list(self._streams.values()).count, default=None)
        return self._streams[stream]

    async def close(self) -> None:
        self._max_processes = 0
        while self.processes:
            await self.processes.pop().close()


class _AskedEstimate(NamedTuple):
    inputs: EstimateInputs
    answer: asyncio.Future[tuple[list[WordTime], float]]


class StreamWorker:
    """The doer of one utterance's costly work. Its encoder stays where it was opened."""

    def __init__(self, request: UtteranceRequest, pool: WorkerPool) -> None:
        self._encoding = request.encoding
        self._pool = pool
        self._number = next(_stream_numbers)
        self._is_compressed = not request.encoding.format.codec.startswith("pcm_")
        # A file's long chunks would hold live streams up in a child, and a Python program should get no children.
        is_served_live = request.delivery.live and request.delivery.limited
        self._is_costly = is_served_live and (self._is_compressed or request.options.timestamps)
        self._encoder: StreamEncoder | WorkerProcess | None = None
        self._cpu_seconds = 0.0

    async def open(self) -> None:
        if self._is_costly:
            self._pool.join(self._number)
        if self._is_compressed and (process := self._pool.process_for(self._number)):
            self._encoder = process
            await self._counted(process.call(_open_encoder, self._number, self._encoding))
        elif self._encoding == PLAIN_PCM:
            self._encoder = StreamEncoder(PLAIN_PCM)
        else:
            self._encoder = await asyncio.to_thread(StreamEncoder, self._encoding)  # It may have to import PyAV.

    async def encode(self, pcm: bytes | None, lead: float = 0.0) -> bytes:
        """The bytes that are ready, for a listener with `lead` seconds yet to play. None finishes the stream."""
        if self._encoder is None:
            return b""
        if isinstance(self._encoder, WorkerProcess):
            call = self._encoder.call_patiently if lead > PATIENT_LEAD else self._encoder.call
            return await self._counted(call(_encode_in_child, self._number, pcm))
        if self._is_compressed:
            return await self._counted(asyncio.to_thread(timed, _encode, self._encoder, pcm))
        return _encode(self._encoder, pcm)  # Resampling costs the loop less than handing it over would.

    @asynccontextmanager
    async def estimating(self, timer: WordTimer) -> AsyncIterator[None]:
        """Have the child make the timer's next estimate during the block. Without one, the timer makes it itself."""
        estimate = self._ask_for_estimate(timer)
        try:
            yield
            # The audio may have grown or ended meanwhile, and the timer would then estimate on the event loop.
            with suppress(ChildProcessError):
                while estimate := estimate or self._ask_for_estimate(timer):
                    timer.keep_estimate(await self._counted(estimate.answer), estimate.inputs)
                    estimate = None
        finally:
            if estimate and not estimate.answer.cancel() and not estimate.answer.cancelled():
                estimate.answer.exception()  # Or asyncio would log an error that the block has raised too.

    def pop_cpu_seconds(self) -> float:
        """The CPU time that its work has taken away from the event loop, since the last call."""
        seconds, self._cpu_seconds = self._cpu_seconds, 0.0
        return seconds

    def close(self) -> None:
        """Free the encoder, which is large."""
        encoder, self._encoder = self._encoder, None
        self._pool.leave(self._number)
        if isinstance(encoder, WorkerProcess) and encoder.is_alive:
            encoder.call(_drop_encoder, self._number).cancel()

    def _ask_for_estimate(self, timer: WordTimer) -> _AskedEstimate | None:
        if timer.needs_estimate and (process := self._pool.process_for(self._number)):
            inputs = timer.estimate_inputs()
            return _AskedEstimate(inputs, process.call(estimate_times, *inputs))
        return None

    async def _counted(self, work: Awaitable[tuple[Result, float]]) -> Result:
        result, seconds = await work
        self._cpu_seconds += seconds
        return result


def _encode(encoder: StreamEncoder, pcm: bytes | None) -> bytes:
    return encoder.finish() if pcm is None else encoder.encode(pcm)


# The rest runs in the children.
_encoders: dict[int, StreamEncoder] = {}


def _load_ffmpeg() -> None:
    importlib.import_module("tts_server.audio.ffmpeg")


def _open_encoder(number: int, encoding: Encoding) -> None:
    _encoders[number] = StreamEncoder(encoding)


def _encode_in_child(number: int, pcm: bytes | None) -> bytes:
    return _encode(_encoders[number], pcm)


def _drop_encoder(number: int) -> None:
    _encoders.pop(number, None)
