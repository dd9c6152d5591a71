"""`Synthesizer` and `AsyncSynthesizer`: speech from Python, with no server."""

import asyncio
import concurrent.futures
import contextlib
import os
import weakref
from collections.abc import AsyncIterable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from tts_server.books.builder import background_work
from tts_server.books.local import BookRequest, BookResult, make_book
from tts_server.books.saving import file_encoding, save
from tts_server.config.settings import load_settings
from tts_server.documents import Document, Omission, read_document
from tts_server.engines.voices import VoicesUnknown
from tts_server.errors import InvalidInput, InvalidSettings
from tts_server.library.loop_thread import LoopThread
from tts_server.library.paths import as_path, read_bytes, settings_files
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


class _Selection(BaseModel):
    """The arguments of `save_book` that choose what is read, for validation."""

    keep: list[str]
    chapters: str | None
    encoding: str | None


class _BaseSynthesizer:
    """The part that the blocking and the async synthesizer share."""

    def __init__(self, *, config: PathLike | None = None, **settings: Any) -> None:
        config = None if config is None else as_path(config, "config", InvalidSettings)
        loaded = load_settings(config, **settings)
        self._inputs = settings_files(loaded, config)
        self._loop_thread = LoopThread(Service(loaded, calibrate=False))
        weakref.finalize(self, self._loop_thread.close).atexit = False

    @property
    def voices(self) -> list[str]:
        return [voice.name for voice in self._loop_thread.service.engine.voices]

    def _options(self, text: object, kinds: tuple[type, ...], values: dict[str, Any]) -> Options:
        if not isinstance(text, kinds) or isinstance(text, bytes):
            raise InvalidInput(f"The text must be a str, not {type(text).__name__}.", field="text")
        options = parse(Options, values)
        with contextlib.suppress(VoicesUnknown):  # The voice is then checked when the speech begins.
            options.voice_among(self._loop_thread.service.voices_for())
        return options

    def _begin_saving(
        self, text: str, path: PathLike, values: dict[str, Any], work: WorkContext
    ) -> tuple[Utterance, concurrent.futures.Future[None]]:
        options = self._options(text, (str,), values)
        target = as_path(path, "The path", InvalidInput)
        encoding = file_encoding(target, options)
        check_distinct(self._inputs, [("the audio", target)])
        utterance = self._loop_thread.service.speak(UtteranceRequest(options, LOCAL_FILE), text)
        return utterance, self._loop_thread.submit(save(utterance, target, encoding, work))

    def _book_request(
        self,
        file: PathLike,
        path: PathLike,
        keep: object,
        chapters: object,
        encoding: object,
        values: dict[str, Any],
        **choices: bool,
    ) -> BookRequest:
        """Read the document, and check all that can be checked now. Blocks."""
        options = self._options("", (str,), values)
        wanted = parse(
            _Selection, {"keep": [keep] if isinstance(keep, str) else keep, "chapters": chapters, "encoding": encoding}
        )
        service = self._loop_thread.service
        markup = markup_for(service.settings, options) == "auto"
        document = read_document(read_bytes(file), os.fsdecode(file), markup=markup, **wanted.model_dump())
        options = book_options(service.settings, service.engine.voices, options, document)
        request = BookRequest(document, options, as_path(path, "The path", InvalidInput), **choices)
        request.check([*self._inputs, ("the document", Path(os.fsdecode(file)))])
        return request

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

    def save_book(
        self,
        file: PathLike,
        path: PathLike,
        *,
        keep: str | Collection[str] = (),
        chapters: str | None = None,
        encoding: str | None = None,
        per_chapter: bool = False,
        fresh: bool = False,
        **options: Any,
    ) -> DocumentResult:
        """Read a document aloud, with its chapters and tags. What an earlier call spoke is not spoken again."""
        request = self._book_request(
            file, path, keep, chapters, encoding, options, per_chapter=per_chapter, fresh=fresh
        )
        building = self._begin_book(request)
        try:
            return _result_of_book(building.result(), request.document)
        finally:
            building.cancel()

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

    async def save_book(
        self,
        file: PathLike,
        path: PathLike,
        *,
        keep: str | Collection[str] = (),
        chapters: str | None = None,
        encoding: str | None = None,
        per_chapter: bool = False,
        fresh: bool = False,
        **options: Any,
    ) -> DocumentResult:
        """Read a document aloud, with its chapters and tags. What an earlier call spoke is not spoken again."""
        await self._loop_thread.until_loaded()
        choices = {"per_chapter": per_chapter, "fresh": fresh}
        request = await asyncio.to_thread(self._book_request, file, path, keep, chapters, encoding, options, **choices)
        return _result_of_book(await asyncio.wrap_future(self._begin_book(request)), request.document)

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
