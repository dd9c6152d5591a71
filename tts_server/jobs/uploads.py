"""The way from an upload to a document that a job can take.

`UploadLimiter` bounds the memory of uploads while they arrive. `Intake` then has `UploadReader` parse each in a child
process, and refuses at once what would fail later.
"""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from tts_server.auth import Caller
from tts_server.books.length import IsEnough, LengthEstimate
from tts_server.books.name_case import with_names_apart
from tts_server.books.report import BookReport, report_on
from tts_server.documents import Document
from tts_server.documents.child import LimitReached, Value, call_in_child, limits_for
from tts_server.documents.forkserver import ResourceLimits
from tts_server.documents.names import NameSearch
from tts_server.documents.own_tags import OwnTags
from tts_server.documents.refusals import too_costly
from tts_server.documents.upload import DocumentBounds, DocumentUpload, prepare_for_files, prepare_for_texts
from tts_server.errors import Overloaded
from tts_server.jobs.job import JobOrigin
from tts_server.jobs.limits import MAX_JOB_LENGTH, JobLimits, job_splitter
from tts_server.jobs.workers import in_own_thread
from tts_server.speech.items import ItemSplitter, nothing_to_say
from tts_server.speech.options import Options, parse
from tts_server.speech.reading import book_options, markup_for
from tts_server.speech.service import Service
from tts_server.text import check_pauses
from tts_server.utils.aio import KeyedLock
from tts_server.utils.work import WorkContext

Body = TypeVar("Body")

MAX_CHECKED_AT_ONCE = 8
SMALL_BYTES = 2**14
# What Python needs to keep a piece, however short it is.
BYTES_PER_PIECE = 64

MIB = 2**20
BRIEF_LIMITS = ResourceLimits(cpu_seconds=1, memory=64 * MIB)
MAX_BRIEF_BYTES = 2**19
MAX_LONG_READS = 2
READ_TIMEOUT = 300.0

# A regular expression holds the GIL until its search ends, so pause marks are checked a window at a time.
WINDOW = 20_000
LONGER_THAN_A_PAUSE_MARK = 500


@dataclass(eq=False)
class _PendingUpload:
    owner: str
    began_at: float
    deadline: asyncio.Timeout
    size: int = 0


class UploadLimiter:
    """A bound on the memory of the uploads that are arriving, or waiting to be checked.

    It counts the bytes that have come, so a slow upload holds no more than it has sent. Each owner has one large and
    one small upload checked at a time.
    """

    def __init__(self, queue_timeout: Callable[[], float], max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._queue_timeout = queue_timeout
        self._waiting: set[_PendingUpload] = set()
        self._owners = KeyedLock()
        # Large ones may wait for a reader, and must not take the places of the small.
        self._checks = {is_small: asyncio.Semaphore(MAX_CHECKED_AT_ONCE) for is_small in (False, True)}

    @contextlib.asynccontextmanager
    async def received(
        self, owner: str, read: Callable[[Callable[[int], None]], Awaitable[Body]]
    ) -> AsyncIterator[Body]:
        """Give what `read` returns, once it may be checked. `read` calls its argument with the size of each piece."""
        now = asyncio.get_running_loop().time
        upload = _PendingUpload(owner, now(), asyncio.timeout(None))
        async with contextlib.AsyncExitStack() as places:
            try:
                async with upload.deadline:
                    self._waiting.add(upload)
                    body = await read(lambda size: self._grow(upload, size))
                    async with asyncio.timeout(self._queue_timeout()):
                        is_small = upload.size <= SMALL_BYTES
                        await places.enter_async_context(self._owners.hold((owner, is_small)))
                        await places.enter_async_context(self._checks[is_small])
            except TimeoutError:
                raise Overloaded("Too many files are being uploaded at once. Try again shortly.") from None
            finally:
                self._waiting.discard(upload)
            yield body

    def _grow(self, upload: _PendingUpload, size: int) -> None:
        upload.size += size + BYTES_PER_PIECE
        while sum(each.size for each in self._waiting) > self._max_bytes:
            self._drop_one()

    def _drop_one(self) -> None:
        """Refuse an upload of the owner who holds the most: the one that has held the most for the longest."""
        now = asyncio.get_running_loop().time()
        held: Counter[str] = Counter()
        for each in self._waiting:
            held[each.owner] += each.size
        dropped = max(self._waiting, key=lambda each: (held[each.owner], each.size * (now - each.began_at)))
        self._waiting.remove(dropped)
        dropped.deadline.reschedule(now)


class UploadReader:
    """The parser of uploads, each in a child process, where it can hold up no stream and no other key.

    A small file can take gigabytes and minutes to parse, and nothing tells that beforehand. So a small upload first
    gets a brief try at once, which is enough for nearly all. The others wait for one of a few readers with higher
    limits. Each owner has one such long read at a time, and their next goes behind all the owners who wait.
    """

    def __init__(self, limits: Callable[[int], ResourceLimits] = limits_for) -> None:
        self._limits_for = limits
        self._owners = KeyedLock()
        self._long_reads = asyncio.Semaphore(MAX_LONG_READS)

    async def read(self, owner: str, upload: DocumentUpload, bounds: DocumentBounds) -> Document:
        """Raises InvalidInput for a file that cannot be read aloud within the limits. A cancel stops the reading."""
        return await self.run(owner, upload, partial(upload.read, bounds))

    async def run(self, owner: str, upload: DocumentUpload, call: Callable[[], Value]) -> Value:
        """Make any call that parses `upload`, under the limits for its size."""
        try:
            async with asyncio.timeout(READ_TIMEOUT):
                return await self._run_in_child(owner, upload, call)
        except LimitReached as limit:
            raise too_costly(upload.name, str(limit)) from None
        except TimeoutError:
            raise Overloaded("The server is too busy to read the file. Try again shortly.") from None
        except OSError as error:
            message = f"The server could not read the file: {error.strerror or error}. Try again shortly."
            raise Overloaded(message) from error

    async def _run_in_child(self, owner: str, upload: DocumentUpload, call: Callable[[], Value]) -> Value:
        size = len(upload.content)
        prepare = prepare_for_texts if isinstance(upload.content, str) else prepare_for_files
        if size <= MAX_BRIEF_BYTES:
            with contextlib.suppress(LimitReached):
                return await call_in_child(call, BRIEF_LIMITS, prepare)
        async with self._owners.hold(owner), self._long_reads:
            return await call_in_child(call, self._limits_for(size), prepare)


class ParsedUpload(NamedTuple):
    """The parts of a request for a job."""

    upload: DocumentUpload
    options: Options
    tags: OwnTags
    origin: JobOrigin


class AcceptedUpload(NamedTuple):
    """An upload that has been read, with the user's own tags in its document and the defaults in its options."""

    document: Document
    options: Options
    origin: JobOrigin


class WhileConnected(Protocol):
    """A function that awaits some work, but cancels it and raises if the caller leaves."""

    async def __call__(self, work: Coroutine[Any, Any, Value], /) -> Value: ...


class Submission(NamedTuple):
    """A request's body that has arrived."""

    owner: str
    parse: Callable[[UploadReader], Awaitable[ParsedUpload]]
    while_connected: WhileConnected


class Intake:
    """The checks that an upload must pass to become a job. Each check has a thread of its own."""

    def __init__(self, service: Service, limits: JobLimits) -> None:
        self._service = service
        self._limits = limits
        self.reader = UploadReader()

    async def read(self, submission: Submission, caller: Caller) -> AcceptedUpload:
        """Raises InvalidInput."""
        return await submission.while_connected(self._read(submission, caller))

    async def expected_seconds(self, document: Document, options: Options, caller: Caller) -> float:
        """About how long the audio will be. Even a short text can take seconds to measure. Raises InvalidInput."""
        seconds = await in_own_thread(self._service, "estimate", partial(self._measure, document, options, caller))
        return min(seconds, 3600 * self._service.settings.max_job_hours)

    async def report(self, submission: Submission, caller: Caller) -> BookReport:
        """Raises InvalidInput only for what `read` refuses. Any later refusal is one of the report's problems."""
        return await submission.while_connected(self._report(submission, caller))

    async def _report(self, submission: Submission, caller: Caller) -> BookReport:
        document, options, _ = await self._read(submission, caller)
        splitter, voices = self._splitter(options, caller), self._service.voices_for(caller)
        search = NameSearch.of(document.text, splitter.segmenter.rules)
        names = await self.reader.run(submission.owner, DocumentUpload(document.text), search.run)
        report = partial(report_on, document, options, voices, splitter)
        return await in_own_thread(self._service, "estimate", lambda work: report(work, names, self._deadline()))

    async def _read(self, submission: Submission, caller: Caller) -> AcceptedUpload:
        upload, given, tags, origin = await submission.parse(self.reader)
        await self._service.look_for_voices(given.voices_named)
        settings, options = self._service.settings, self._filled_in(given, caller)
        upload = replace(upload, markup=markup_for(settings, options, caller) == "auto")
        bounds = DocumentBounds(MAX_JOB_LENGTH, self._limits.max_chapters)
        document = tags.applied_to(upload.with_source(await self.reader.read(submission.owner, upload, bounds)))
        options = book_options(settings, self._service.engine.voices, options, document, caller)
        prepare = partial(self._options_for, document.text, options, caller)
        return AcceptedUpload(document, await in_own_thread(self._service, "intake", prepare), origin)

    def _options_for(self, text: str, options: Options, caller: Caller, work: WorkContext) -> Options:
        """Check the text, and keep each name among the pronunciations to its letter case."""
        _check_text(text, options, work)
        table = with_names_apart(options.pronunciations, text, self._service.rules_for(options, caller).language)
        return parse(Options, options.model_dump() | {"pronunciations": table})

    def _filled_in(self, given: Options, caller: Caller) -> Options:
        voice, encoding = given.voice_among(self._service.voices_for(caller)), given.encoding("wav")
        encoding.check_installed()
        chosen = {"voice": voice.name, "format": encoding.name, "sample_rate": encoding.sample_rate}
        chosen |= vars(given.sampling_for(voice))
        return Options.model_validate(given.model_dump(include=set(Options.model_fields)) | chosen)

    def _measure(self, document: Document, options: Options, caller: Caller, work: WorkContext) -> float:
        length = LengthEstimate(document, options)
        length.measure(self._splitter(options, caller), work, self._deadline())
        return length.seconds

    def _splitter(self, options: Options, caller: Caller) -> ItemSplitter:
        return job_splitter(self._service, self._limits, options, caller, manuscript=True)

    def _deadline(self) -> IsEnough:
        """The limit on how much of a text this thread splits while a reply waits."""
        limits = self._limits
        ends_at = time.thread_time() + limits.measuring_cpu_seconds
        return lambda characters: characters >= limits.always_measured and time.thread_time() >= ends_at


def _check_text(text: str, options: Options, work: WorkContext) -> None:
    if not text or text.isspace():
        raise nothing_to_say()
    for start in work.steps(range(0, len(text), WINDOW)) if options.markup == "auto" else ():
        check_pauses(text[start : start + WINDOW + LONGER_THAN_A_PAUSE_MARK])
