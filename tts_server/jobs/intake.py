"""Make a document of what was sent, and refuse at once what would fail later."""

import re
import time
from collections.abc import Callable
from dataclasses import replace

from tts_server.books.splitting import SLICE_LENGTH
from tts_server.books.threads import Throttle, new_throttle
from tts_server.callers import Caller
from tts_server.documents import Chapter, Document
from tts_server.errors import TooLarge
from tts_server.jobs.room import guess_seconds
from tts_server.jobs.runner import job_splitter
from tts_server.jobs.threads import JobThread
from tts_server.jobs.uploads import Upload
from tts_server.speech.items import ItemSplitter, nothing_to_say
from tts_server.speech.options import Options
from tts_server.speech.service import Service
from tts_server.text import check_pauses

MAX_JOB_LENGTH = 2_000_000
# Each reply about a job has all its chapters. The text of any more counts to the last.
MAX_CHAPTERS = 5_000
MAX_TITLE_LENGTH = 300

# A search holds the interpreter until it ends, so it is given one window at a time.
WINDOW = 20_000
LONGER_THAN_A_PAUSE_MARK = 500
ALWAYS_MEASURED = 100_000
MEASURING_CPU_SECONDS = 1.5
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")

Submission = Callable[[], tuple[Upload, Options]]
"""Parses a request's body. It runs in a thread, since there may be megabytes."""


class Intake:
    """Reading and measuring a book take seconds, which a short text should not wait for. So each has its thread."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._short, self._long = JobThread("intake"), JobThread("long-intake")

    async def read(self, submission: Submission) -> tuple[Document, Options]:
        upload, given = await self._short.run(submission)
        options = self._filled_in(given)
        thread = self._short if upload.is_light else self._long
        return await thread.run(lambda: _checked(upload.read(), new_throttle(self._service))), options

    async def expected_seconds(self, text: str, options: Options, caller: Caller) -> float:
        def estimate() -> float:
            splitter = job_splitter(self._service, options, caller)
            unmeasured = _measure(text, splitter, new_throttle(self._service))
            return splitter.seconds + guess_seconds(unmeasured, options)

        thread = self._short if len(text) <= WINDOW else self._long
        return min(await thread.run(estimate), 3600 * self._service.settings.max_job_hours)

    def close(self) -> None:
        self._short.close()
        self._long.close()

    def _filled_in(self, given: Options) -> Options:
        voice, encoding = given.voice_among(self._service.engine.voices), given.encoding("wav")
        chosen = {"voice": voice.name, "format": encoding.name, "sample_rate": encoding.sample_rate}
        chosen |= vars(given.sampling_for(voice))
        return Options.model_validate(given.model_dump(include=set(Options.model_fields)) | chosen)


def check_length(characters: int) -> None:
    if characters > MAX_JOB_LENGTH:
        message = f"The text has {characters} characters, but a job's limit is {MAX_JOB_LENGTH}. Send it in parts."
        raise TooLarge(message, code="text_too_long", field="text")


def storable(text: str) -> str:
    """As UTF-8 can hold it, with as many characters as it had."""
    return _HALF_A_PAIR.sub("\ufffd", text)


def _checked(document: Document, throttle: Throttle) -> Document:
    def label(text: str) -> str:
        return storable(text[:MAX_TITLE_LENGTH])

    return replace(
        document,
        text=_checked_text(document.text, throttle),
        chapters=tuple(Chapter(label(each.title), each.start) for each in document.chapters[:MAX_CHAPTERS]),
        title=document.title and label(document.title),
        author=document.author and label(document.author),
        language=document.language and label(document.language),
    )


def _checked_text(text: str, throttle: Throttle) -> str:
    check_length(len(text))
    if not text or text.isspace():
        raise nothing_to_say()
    pieces = []
    for start in throttle.over(range(0, len(text), WINDOW)):
        check_pauses(text[start : start + WINDOW + LONGER_THAN_A_PAUSE_MARK])
        pieces.append(storable(text[start : start + WINDOW]))
    return "".join(pieces)


def _measure(text: str, splitter: ItemSplitter, throttle: Throttle) -> int:
    """Split as much as a reply can wait for, and return how many characters are left. Raises InvalidInput."""
    deadline = time.thread_time() + MEASURING_CPU_SECONDS
    for start in throttle.over(range(0, len(text), SLICE_LENGTH)):
        if start >= ALWAYS_MEASURED and time.thread_time() >= deadline:
            return len(text) - start
        splitter.feed(text[start : start + SLICE_LENGTH])
    splitter.finish()
    return 0
