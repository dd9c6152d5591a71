"""Read what callers send as documents, each in a child process, where it can hold up no stream and no other key.

A small file can take gigabytes and minutes to parse, and nothing tells that beforehand. So a small upload first gets a
brief try at once, which is enough for nearly all. The others take turns at a few readers with higher limits.
"""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from tts_server.auth import Caller
from tts_server.books.splitting import SLICE_LENGTH
from tts_server.books.threads import Throttle, new_throttle
from tts_server.documents import Document
from tts_server.documents.child import LimitReached, Value, call_in_child
from tts_server.documents.forkserver import ResourceLimits
from tts_server.documents.refusals import text_too_long, too_costly
from tts_server.documents.upload import DocumentBounds, DocumentUpload, prepare_for_files, prepare_for_texts
from tts_server.errors import Overloaded
from tts_server.jobs.disk_space import guess_seconds
from tts_server.jobs.runner import job_splitter
from tts_server.jobs.workers import JobThread, OwnerLock
from tts_server.speech.items import ItemSplitter, nothing_to_say
from tts_server.speech.options import Options
from tts_server.speech.service import Service
from tts_server.text import check_pauses

MIB = 2**20
BRIEF_LIMITS = ResourceLimits(cpu_seconds=1, memory=64 * MIB)
MAX_BRIEF_BYTES = 2**19
MAX_LONG_READS = 2
TIMEOUT = 300.0


def limits_for(size: int) -> ResourceLimits:
    """What a file of `size` bytes may take. A Word file is the costliest real kind, at 19 s and 430 MiB for 1 MB."""
    return ResourceLimits(min(5 + 50 * size / MIB, 60), min(256 * MIB + 1024 * size, 1024 * MIB))


class UploadReader:
    """Each owner has one long read at a time, and its next goes behind all the owners who wait."""

    def __init__(self, limits: Callable[[int], ResourceLimits] = limits_for) -> None:
        self._limits_for = limits
        self._lanes: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._long_reads = asyncio.Semaphore(MAX_LONG_READS)

    async def read(self, owner: str, upload: DocumentUpload, bounds: DocumentBounds) -> Document:
        """Raises InvalidInput for a file that cannot be read aloud within the limits. A cancel stops the reading."""
        return await self.run(owner, upload, partial(upload.read, bounds))

    async def run(self, owner: str, upload: DocumentUpload, call: Callable[[], Value]) -> Value:
        """Make any call that parses `upload`, under the limits for its size."""
        try:
            async with asyncio.timeout(TIMEOUT):
                return await self._run_in_turn(owner, upload, call)
        except LimitReached as limit:
            raise too_costly(upload.name, str(limit)) from None
        except TimeoutError:
            raise Overloaded("The server is too busy to read the file. Try again shortly.") from None
        except OSError as error:
            message = f"The server could not read the file: {error.strerror or error}. Try again shortly."
            raise Overloaded(message) from error

    async def _run_in_turn(self, owner: str, upload: DocumentUpload, call: Callable[[], Value]) -> Value:
        size = len(upload.content)
        prepare = prepare_for_texts if isinstance(upload.content, str) else prepare_for_files
        if size <= MAX_BRIEF_BYTES:
            with contextlib.suppress(LimitReached):
                return await call_in_child(call, BRIEF_LIMITS, prepare)
        async with self._lanes.setdefault(owner, asyncio.Lock()), self._long_reads:
            return await call_in_child(call, self._limits_for(size), prepare)


# MERGED arrivals: Bound the memory of uploads by the bytes that have come, so that a slow one holds no more than it has
# sent.

Body = TypeVar("Body")

MAX_WAITING_BYTES = 2**27
MAX_CHECKED_AT_ONCE = 8
SMALL_BYTES = 2**14
# What Python needs to keep a piece, however short it is.
BYTES_PER_PIECE = 64


@dataclass(eq=False)
class _PendingUpload:
    owner: str
    began_at: float
    deadline: asyncio.Timeout
    size: int = 0


class UploadLimiter:
    """Uploads that are arriving, or wait to be checked. Each owner has one large and one small checked at a time."""

    def __init__(self, queue_timeout: float) -> None:
        self._queue_timeout = queue_timeout
        self._waiting: set[_PendingUpload] = set()
        self._lanes: WeakValueDictionary[tuple[str, bool], asyncio.Lock] = WeakValueDictionary()
        # Large ones may wait for a reader, and must not take the places of the small.
        self._checks = {is_small: asyncio.Semaphore(MAX_CHECKED_AT_ONCE) for is_small in (False, True)}

    @contextlib.asynccontextmanager
    async def received(
        self, owner: str, read: Callable[[Callable[[int], None]], Awaitable[Body]]
    ) -> AsyncIterator[Body]:
        """What `read` returns, once it may be checked. `read` tells its argument the size of each piece."""
        now = asyncio.get_running_loop().time
        upload = _PendingUpload(owner, now(), asyncio.timeout(None))
        async with contextlib.AsyncExitStack() as places:
            try:
                async with upload.deadline:
                    self._waiting.add(upload)
                    body = await read(lambda size: self._grow(upload, size))
                    async with asyncio.timeout(self._queue_timeout):
                        is_small = upload.size <= SMALL_BYTES
                        await places.enter_async_context(self._lanes.setdefault((owner, is_small), asyncio.Lock()))
                        await places.enter_async_context(self._checks[is_small])
            except TimeoutError:
                raise Overloaded("Too many jobs are being uploaded at once. Try again shortly.") from None
            finally:
                self._waiting.discard(upload)
            yield body

    def _grow(self, upload: _PendingUpload, size: int) -> None:
        upload.size += size + BYTES_PER_PIECE
        while sum(each.size for each in self._waiting) > MAX_WAITING_BYTES:
            self._drop_one()

    def _drop_one(self) -> None:
        """Of the owner who holds the most, the upload that has held the most for the longest."""
        now = asyncio.get_running_loop().time()
        held: Counter[str] = Counter()
        for each in self._waiting:
            held[each.owner] += each.size
        dropped = max(self._waiting, key=lambda each: (held[each.owner], each.size * (now - each.began_at)))
        self._waiting.remove(dropped)
        dropped.deadline.reschedule(now)


# MERGED intake: Make a document of what was sent, and refuse at once what would fail later.

MAX_JOB_LENGTH = 2_000_000
# Each reply about a job has all its chapters. The text of any more counts to the last.
MAX_CHAPTERS = 5_000

# A search holds the interpreter until it ends, so it is given one window at a time.
WINDOW = 20_000
LONGER_THAN_A_PAUSE_MARK = 500
ALWAYS_MEASURED = 100_000
MEASURING_CPU_SECONDS = 1.5

_Read = tuple[Document, Options]


class Submission(NamedTuple):
    """A request's body that has arrived."""

    owner: str
    parse: Callable[[UploadReader], Awaitable[tuple[DocumentUpload, Options]]]
    while_connected: Callable[[Coroutine[Any, Any, _Read]], Awaitable[_Read]]
    """Does the reading, but cancels it and raises if the caller leaves."""


class Intake:
    """Measuring even a short text can take seconds. So each has a thread of its own, and waits for no other."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._reader = UploadReader()
        self._checks = JobThread("intake")
        self._estimates = OwnerLock(service, "estimate")

    async def read(self, submission: Submission) -> tuple[Document, Options]:
        return await submission.while_connected(self._read(submission))

    async def expected_seconds(self, text: str, options: Options, caller: Caller) -> float:
        def estimate(throttle: Throttle) -> float:
            splitter = job_splitter(self._service, options, caller)
            unmeasured = _measure(text, splitter, throttle)
            return splitter.seconds + guess_seconds(unmeasured, options)

        return min(await self._estimates.run(estimate), 3600 * self._service.settings.max_job_hours)

    def close(self) -> None:
        self._checks.close()

    async def _read(self, submission: Submission) -> tuple[Document, Options]:
        upload, given = await submission.parse(self._reader)
        options = self._filled_in(given)
        document = await self._reader.read(submission.owner, upload, DocumentBounds(MAX_JOB_LENGTH, MAX_CHAPTERS))
        throttle = new_throttle(self._service)
        await self._checks.run(_check_text, document.text, throttle, stopping=throttle)
        return document, options

    def _filled_in(self, given: Options) -> Options:
        voice, encoding = given.voice_among(self._service.engine.voices), given.encoding("wav")
        chosen = {"voice": voice.name, "format": encoding.name, "sample_rate": encoding.sample_rate}
        chosen |= vars(given.sampling_for(voice))
        return Options.model_validate(given.model_dump(include=set(Options.model_fields)) | chosen)


def check_length(characters: int) -> None:
    if characters > MAX_JOB_LENGTH:
        raise text_too_long(str(characters), MAX_JOB_LENGTH)


def _check_text(text: str, throttle: Throttle) -> None:
    if not text or text.isspace():
        raise nothing_to_say()
    for start in throttle.over(range(0, len(text), WINDOW)):
        check_pauses(text[start : start + WINDOW + LONGER_THAN_A_PAUSE_MARK])


def _measure(text: str, splitter: ItemSplitter, throttle: Throttle) -> int:
    """Split as much as a reply can wait for, and return how many characters are left. Raises InvalidInput."""
    deadline = time.thread_time() + MEASURING_CPU_SECONDS
    for start in throttle.over(range(0, len(text), SLICE_LENGTH)):
        if start >= ALWAYS_MEASURED and time.thread_time() >= deadline:
            return len(text) - start
        splitter.feed(text[start : start + SLICE_LENGTH])
    splitter.finish()
    return 0
