"""Make a document of what was sent, and refuse at once what would fail later."""

import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, NamedTuple

from tts_server.auth import Caller
from tts_server.books.splitting import SLICE_LENGTH
from tts_server.books.threads import Throttle, new_throttle
from tts_server.documents import Document
from tts_server.documents.refusals import text_too_long
from tts_server.documents.upload import DocumentBounds, Upload
from tts_server.jobs.errands import Errands
from tts_server.jobs.room import guess_seconds
from tts_server.jobs.runner import job_splitter
from tts_server.jobs.threads import JobThread
from tts_server.jobs.uploads import UploadReader
from tts_server.speech.items import ItemSplitter, nothing_to_say
from tts_server.speech.options import Options
from tts_server.speech.service import Service
from tts_server.text import check_pauses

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
    parse: Callable[[UploadReader], Awaitable[tuple[Upload, Options]]]
    while_connected: Callable[[Coroutine[Any, Any, _Read]], Awaitable[_Read]]
    """Does the reading, but cancels it and raises if the caller leaves."""


class Intake:
    """Measuring even a short text can take seconds. So each has a thread of its own, and waits for no other."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._reader = UploadReader()
        self._checks = JobThread("intake")
        self._estimates = Errands(service, "estimate")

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
