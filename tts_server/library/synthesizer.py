"""Speech from Python."""

import asyncio
import concurrent.futures
import contextlib
import os
import weakref
from collections.abc import AsyncIterable, Iterable
from dataclasses import dataclass
from typing import Any, Self

from tts_server.alignment.timing import SpokenSegment, SpokenWord
from tts_server.engines.voices import VoicesUnknown
from tts_server.errors import InvalidInput, InvalidSettings
from tts_server.library.loop_thread import LoopThread
from tts_server.library.paths import as_path
from tts_server.library.streams import AsyncStream, Stream, warn_of_truncation
from tts_server.settings import load_settings
from tts_server.speech.options import Options, parse
from tts_server.speech.request import LOCAL_FILE, UtteranceRequest
from tts_server.speech.saving import file_encoding, save
from tts_server.speech.service import Service
from tts_server.speech.utterance import Utterance

PathLike = str | os.PathLike[str]

CLEAN_UP_TIMEOUT = 5.0


@dataclass(frozen=True)
class Result:
    """What `save` wrote."""

    reason: str
    """complete, or truncated if a segment was cut."""
    segments: tuple[SpokenSegment, ...]
    duration: float
    words: tuple[SpokenWord, ...] = ()


class _Base:
    """What the blocking and the async synthesizer share."""

    def __init__(self, *, config: PathLike | None = None, **settings: Any) -> None:
        config = None if config is None else as_path(config, "config", InvalidSettings)
        self._loop_thread = LoopThread(Service(load_settings(config, **settings), calibrate=False))
        weakref.finalize(self, self._loop_thread.close).atexit = False

    @property
    def voices(self) -> list[str]:
        return [voice.name for voice in self._loop_thread.service.engine.voices]

    def _options(self, text: object, kinds: tuple[type, ...], values: dict[str, Any]) -> Options:
        if not isinstance(text, kinds) or isinstance(text, bytes):
            raise InvalidInput(f"The text must be a str, not {type(text).__name__}.", field="text")
        options = parse(Options, values)
        with contextlib.suppress(VoicesUnknown):  # The voice is then checked when the speech begins.
            options.voice_among(self._loop_thread.service.engine.voices)
        return options

    def _begin_saving(
        self, text: str, path: PathLike, values: dict[str, Any]
    ) -> tuple[Utterance, concurrent.futures.Future[None]]:
        options = self._options(text, (str,), values)
        target = as_path(path, "The path", InvalidInput)
        encoding = file_encoding(target, options)
        utterance = self._loop_thread.service.speak(UtteranceRequest(options, LOCAL_FILE), text)
        return utterance, self._loop_thread.submit(save(utterance, target, encoding))


class Synthesizer(_Base):
    """Takes any setting as a keyword, and returns once the engine is ready. Safe to use from many threads."""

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
        utterance, saving = self._begin_saving(text, path, options)
        try:
            saving.result()
        except KeyboardInterrupt:
            self._loop_thread.call(utterance.cancel)
            concurrent.futures.wait([saving], CLEAN_UP_TIMEOUT)
            raise
        return _result_of(utterance, utterance.output.words())

    def stream(self, text: str | Iterable[str], **options: Any) -> Stream:
        """Audio as it is made: 24 kHz mono 16-bit PCM by default. The text may come in pieces, cut anywhere."""
        return Stream(self, self._loop_thread, text, self._options(text, (Iterable,), options))

    def close(self) -> None:
        """Stop all speech and free the engine."""
        self._loop_thread.close()


class AsyncSynthesizer(_Base):
    """Synthesizer for async code. It loads in the background: `async with`, or the first use, waits for that."""

    async def __aenter__(self) -> Self:
        try:
            await self._loaded()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def save(self, text: str, path: PathLike, **options: Any) -> Result:
        """Write a finished file, in the format that its extension names. It appears whole or not at all."""
        await self._loaded()
        utterance, saving = self._begin_saving(text, path, options)
        await asyncio.wrap_future(saving)
        return _result_of(utterance, await asyncio.to_thread(utterance.output.words))

    def stream(self, text: str | Iterable[str] | AsyncIterable[str], **options: Any) -> AsyncStream:
        """Audio as it is made: 24 kHz mono 16-bit PCM by default. The text may come in pieces, cut anywhere."""
        return AsyncStream(self, self._loop_thread, text, self._options(text, (Iterable, AsyncIterable), options))

    async def close(self) -> None:
        """Stop all speech and free the engine."""
        await asyncio.to_thread(self._loop_thread.close)

    async def _loaded(self) -> None:
        self._loop_thread.check_process()
        await asyncio.shield(asyncio.wrap_future(self._loop_thread.loaded))


def _result_of(utterance: Utterance, words: list[SpokenWord]) -> Result:
    for segment in utterance.output.segments:
        if segment.truncated:
            warn_of_truncation(segment.text_start, segment.text_end, stacklevel=4)
    output = utterance.output
    return Result(str(utterance.reason), tuple(output.segments), output.duration, tuple(words))
