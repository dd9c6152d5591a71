"""`Synthesizer` and `AsyncSynthesizer`: speech from Python, with no server."""

import asyncio
import concurrent.futures
import contextlib
import logging
import os
import weakref
from collections.abc import AsyncIterable, Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from tts_server.books.builder import background_work
from tts_server.books.local import BookRequest, BookResult, make_book
from tts_server.books.report import BookReport, problems_at_a_glance, report_on
from tts_server.books.saving import file_encoding, save
from tts_server.books.take_files import TakeFile, takes_holding
from tts_server.config.settings import load_settings
from tts_server.documents import Document, Omission
from tts_server.engines.voices import VoicesUnknown
from tts_server.errors import InvalidInput, InvalidSettings, NotReady
from tts_server.library.book_arguments import BookArguments
from tts_server.library.loop_thread import LoopThread
from tts_server.library.paths import as_path, settings_files
from tts_server.library.streams import AsyncStream, Stream, warn_of_truncation
from tts_server.speech.events import Reason
from tts_server.speech.options import Options, parse
from tts_server.speech.reading import book_options, markup_for
from tts_server.speech.request import LOCAL_FILE, UtteranceRequest
from tts_server.speech.service import Service
from tts_server.speech.utterance import Utterance
from tts_server.timing import SpokenSegment, SpokenWord
from tts_server.utils.files import check_distinct
from tts_server.utils.work import WorkContext

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
AnyResult = TypeVar("AnyResult", bound="Result")

CLEAN_UP_TIMEOUT = 5.0


@dataclass(frozen=True)
class Result:
    """The outcome of `save`."""

    reason: str
    """complete, or truncated if a segment was cut."""
    segments: tuple[SpokenSegment, ...]
    duration: float
    words: tuple[SpokenWord, ...] = ()


@dataclass(frozen=True)
class DocumentResult(Result):
    """The outcome of `save_book`."""

    omissions: tuple[Omission, ...] = ()
    """What the file holds that was not spoken."""
    encoding: str | None = None
    """The encoding that the file was read in, unless that was Unicode."""


class _BaseSynthesizer:
    """The part that the blocking and the async synthesizer share."""

    def __init__(self, *, config: PathLike | None = None, **settings: Any) -> None:
        config = None if config is None else as_path(config, "config", InvalidSettings)
        loaded = load_settings(config, **settings)
        self._inputs = settings_files(loaded, config)
        service = Service(loaded, calibrate=False)
        service.engine.trust_callers()
        self._loop_thread = LoopThread(service)
        weakref.finalize(self, self._loop_thread.close).atexit = False

    @property
    def voices(self) -> list[str]:
        return [voice.name for voice in self._loop_thread.service.engine.voices]

    def _options(
        self, text: object, kinds: tuple[type, ...], values: dict[str, Any], *other_voices: str | None
    ) -> Options:
        if not isinstance(text, kinds) or isinstance(text, bytes):
            raise InvalidInput(f"The text must be a str, not {type(text).__name__}.", field="text")
        options = parse(Options, values)
        with contextlib.suppress(VoicesUnknown):  # The voice is then checked when the speech begins.
            service, names = self._loop_thread.service, [*options.voices_named, *other_voices]
            if not all(map(service.voices_for().knows, filter(None, names))):  # It may have been cloned a moment ago.
                self._loop_thread.submit(service.look_for_voices(names)).result()
            options.voice_among(service.voices_for())
        return options

    def _begin_saving(
        self, text: str, path: PathLike, values: dict[str, Any], work: WorkContext
    ) -> tuple[Utterance, concurrent.futures.Future[None]]:
        options = self._options(text, (str,), values)
        target = as_path(path, "The path", InvalidInput)
        encoding = file_encoding(target, options)
        encoding.check_is_audio()
        check_distinct(self._inputs, [("the audio", target)])
        utterance = self._loop_thread.service.speak(UtteranceRequest(options, LOCAL_FILE), text)
        return utterance, self._loop_thread.submit(save(utterance, target, encoding, work))

    def _read_book(self, file: PathLike, values: dict[str, Any]) -> tuple[BookArguments, Document, Options]:
        """Blocks."""
        book, values = BookArguments.taken_from(values)
        options, service = self._options("", (str,), values, book.redo_voice), self._loop_thread.service
        document = book.document(file, markup=markup_for(service.settings, options) == "auto")
        return book, document, book_options(service.settings, service.engine.voices, options, document)

    def _book_request(self, file: PathLike, path: PathLike, values: dict[str, Any]) -> BookRequest:
        """Read the document, and check all that can be checked now. Blocks."""
        book, document, options = self._read_book(file, values)
        output, service = as_path(path, "The path", InvalidInput), self._loop_thread.service
        request = BookRequest(document, options, output, book.per_chapter, book.local_redo(), book.text_file())
        request.check([*self._inputs, *book.inputs(file)])
        rules = service.rules_for(options, manuscript=document.is_manuscript)
        for problem in problems_at_a_glance(document, options, service.voices_for(), rules):
            logger.warning("%s", problem.message)
        return request

    def _report(self, file: PathLike, values: dict[str, Any]) -> BookReport:
        """Blocks."""
        _, document, options = self._read_book(file, values)
        service = self._loop_thread.service
        splitter = service.splitter(options, service.rules_for(options, manuscript=document.is_manuscript))
        return report_on(document, options, service.voices_for(), splitter, background_work(service, idle_rest=0))

    def _takes(self, path: PathLike, words: str) -> list[TakeFile]:
        if not isinstance(words, str):
            raise InvalidInput(f"The words must be a str, not {type(words).__name__}.")
        return takes_holding(self._loop_thread.service.settings, as_path(path, "The path", InvalidInput), words)

    def _begin_book(self, request: BookRequest) -> concurrent.futures.Future[BookResult]:
        service = self._loop_thread.service
        return self._loop_thread.submit(make_book(service, request, background_work(service, idle_rest=0)))


class Synthesizer(_BaseSynthesizer):
    """A text-to-speech engine in this process, which is safe to use from many threads.

    It takes any setting as a keyword, and returns once the engine is ready.
    """

    def __init__(self, *, config: PathLike | None = None, **settings: Any) -> None:
        super().__init__(config=config, **settings)
        try:
            self._loop_thread.loaded.result()
        except BaseException:
            self.close()
            raise

    @property
    def voices(self) -> list[str]:
        with contextlib.suppress(NotReady):  # It is closed, and has the voices that it had.
            self._loop_thread.submit(self._loop_thread.service.refresh_voices()).result()
        return super().voices

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def save(self, text: str, path: PathLike, **options: Any) -> Result:
        """Write a finished file, in the format that its extension names. It appears whole or not at all."""
        work = WorkContext()
        utterance, saving = self._begin_saving(text, path, options, work)
        try:
            saving.result()
        except KeyboardInterrupt:
            work.cancel()
            self._loop_thread.call(utterance.cancel)
            concurrent.futures.wait([saving], CLEAN_UP_TIMEOUT)
            raise
        return _result_of(utterance, utterance.output.words())

    def check_book(self, file: PathLike, **options: Any) -> BookReport:
        """What to know of a document before it is spoken. It takes the keywords of `save_book`, and speaks nothing."""
        return self._report(file, options)

    def save_book(self, file: PathLike, path: PathLike, **options: Any) -> DocumentResult:
        """Read a document aloud, with its chapters and tags. What an earlier call spoke is not spoken again.

        Beside the usual options, it takes those of `BookArguments`.
        """
        request = self._book_request(file, path, options)
        building = self._begin_book(request)
        try:
            return _result_of_book(building.result(), request.document)
        finally:
            building.cancel()

    def takes(self, path: PathLike, words: str) -> list[TakeFile]:
        """Every take of the segments that hold these words, in the book that was last saved to `path`."""
        return self._takes(path, words)

    def stream(self, text: str | Iterable[str], **options: Any) -> Stream:
        """Audio as it is made: 24 kHz mono 16-bit PCM by default. The text may come in pieces, cut anywhere."""
        return Stream(self, self._loop_thread, text, self._options(text, (Iterable,), options))

    def close(self) -> None:
        """Stop all speech and free the engine."""
        self._loop_thread.close()


class AsyncSynthesizer(_BaseSynthesizer):
    """A Synthesizer for async code. It loads in the background: `async with`, or the first use, waits for that."""

    async def __aenter__(self) -> Self:
        try:
            await self._loop_thread.until_loaded()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def save(self, text: str, path: PathLike, **options: Any) -> Result:
        """Write a finished file, in the format that its extension names. It appears whole or not at all."""
        await self._loop_thread.until_loaded()
        utterance, saving = self._begin_saving(text, path, options, WorkContext())
        await asyncio.wrap_future(saving)
        return _result_of(utterance, await asyncio.to_thread(utterance.output.words))

    async def check_book(self, file: PathLike, **options: Any) -> BookReport:
        """What to know of a document before it is spoken. It takes the keywords of `save_book`, and speaks nothing."""
        await self._loop_thread.until_loaded()
        return await asyncio.to_thread(self._report, file, options)

    async def save_book(self, file: PathLike, path: PathLike, **options: Any) -> DocumentResult:
        """Read a document aloud, with its chapters and tags. What an earlier call spoke is not spoken again.

        Beside the usual options, it takes those of `BookArguments`.
        """
        await self._loop_thread.until_loaded()
        request = await asyncio.to_thread(self._book_request, file, path, options)
        return _result_of_book(await asyncio.wrap_future(self._begin_book(request)), request.document)

    async def takes(self, path: PathLike, words: str) -> list[TakeFile]:
        """Every take of the segments that hold these words, in the book that was last saved to `path`."""
        return await asyncio.to_thread(self._takes, path, words)

    def stream(self, text: str | Iterable[str] | AsyncIterable[str], **options: Any) -> AsyncStream:
        """Audio as it is made: 24 kHz mono 16-bit PCM by default. The text may come in pieces, cut anywhere."""
        return AsyncStream(self, self._loop_thread, text, self._options(text, (Iterable, AsyncIterable), options))

    async def close(self) -> None:
        """Stop all speech and free the engine."""
        await asyncio.to_thread(self._loop_thread.close)


def _result_of(utterance: Utterance, words: list[SpokenWord]) -> Result:
    output = utterance.output
    return _warned_of(Result(str(utterance.reason), tuple(output.segments), output.duration, tuple(words)))


def _result_of_book(book: BookResult, document: Document) -> DocumentResult:
    segments = tuple(timed.segment for timed in book.segments)
    reason = Reason.TRUNCATED if any(segment.truncated for segment in segments) else Reason.COMPLETE
    words = tuple(word for timed in book.segments for word in timed.words)
    return _warned_of(
        DocumentResult(str(reason), segments, book.duration, words, document.omissions, document.encoding)
    )


def _warned_of(result: AnyResult) -> AnyResult:
    for segment in result.segments:
        if segment.truncated:
            warn_of_truncation(segment.text_start, segment.text_end, stacklevel=5)
    return result
