"""`OrpheusModel`, for scripts that were written for the orpheus-speech package."""

import asyncio
import threading
from collections.abc import Generator, Iterator, Sequence
from typing import Any

from tts_server.config.settings import DEFAULT_MODEL, Settings
from tts_server.engines.base import BudgetExhausted, SegmentRequest
from tts_server.engines.orpheus.engine import OrpheusEngine
from tts_server.errors import EngineUnavailable, InvalidSettings
from tts_server.library.loop_thread import LoopThread
from tts_server.library.streams import Stream, warn_of_truncation
from tts_server.library.synthesizer import Synthesizer
from tts_server.speech.items import check_text
from tts_server.speech.take import SegmentSpec
from tts_server.text import Segment


class _SharedTokens(Iterator[str]):
    """A generator that threads can share."""

    def __init__(self, loop_thread: LoopThread, tokens: Generator[str, None, None]) -> None:
        self._loop_thread = loop_thread
        self._tokens = tokens
        self._reading = threading.Lock()

    def __next__(self) -> str:
        self._loop_thread.check_process()
        with self._reading:
            return next(self._tokens)

    def close(self) -> None:
        if not self._loop_thread.is_inherited:
            with self._reading:
                self._tokens.close()


class OrpheusModel:
    """A stand-in for the orpheus-speech package's class of this name.

    Keywords are settings if they name one, and otherwise go to vLLM. `request_id`, `max_tokens` and `stop_token_ids`
    are accepted and ignored: the usual values cut speech off.
    """

    def __init__(
        self,
        model_name: str = DEFAULT_MODEL,
        dtype: object = "auto",
        tokenizer: str | None = None,
        **engine_kwargs: Any,
    ) -> None:
        self.model_name = DEFAULT_MODEL if model_name == "medium-3b" else model_name
        self.dtype = dtype
        settings = {name: value for name, value in engine_kwargs.items() if name in {*Settings.model_fields, "config"}}
        if for_vllm := {name: value for name, value in engine_kwargs.items() if name not in settings}:
            settings["engine_args"] = {**settings.get("engine_args", {}), **for_vllm}
        if dtype != "auto":
            name = str(dtype).removeprefix("torch.")
            settings["dtype"] = {"half": "float16", "float": "float32"}.get(name, name)
        self._synthesizer = Synthesizer(**{"model": self.model_name, "tokenizer": tokenizer, **settings})
        self._loop_thread = self._synthesizer._loop_thread
        self.available_voices = self._synthesizer.voices

    def generate_speech(
        self,
        prompt: str,
        voice: str | None = None,
        request_id: str | None = None,
        temperature: float = 0.6,
        top_p: float = 0.8,
        max_tokens: int | None = None,
        stop_token_ids: Sequence[int] | None = None,
        repetition_penalty: float = 1.3,
        **options: Any,
    ) -> Stream:
        """24 kHz mono 16-bit PCM. As in orpheus-speech, silence is not trimmed unless `trim_silence` asks."""
        self._allow_voice(voice)
        sampling = {"temperature": temperature, "top_p": top_p, "repetition_penalty": repetition_penalty}
        return self._synthesizer.stream(prompt, voice=voice or None, **sampling, **{"trim_silence": False, **options})

    def generate_tokens_sync(
        self,
        prompt: str,
        voice: str | None = None,
        request_id: str | None = None,
        temperature: float = 0.6,
        top_p: float = 0.8,
        max_tokens: int | None = None,
        stop_token_ids: Sequence[int] | None = None,
        repetition_penalty: float = 1.3,
        **options: Any,
    ) -> Iterator[str]:
        """The model's reply as `<custom_token_N>`, one token at a time."""
        self._allow_voice(voice)
        sampling = {"temperature": temperature, "top_p": top_p, "repetition_penalty": repetition_penalty}
        return _SharedTokens(self._loop_thread, self._tokens(prompt, {"voice": voice or None, **sampling, **options}))

    def close(self) -> None:
        """Free the engine. This also happens when the program ends."""
        self._synthesizer.close()

    def _tokens(self, prompt: str, options: dict[str, Any]) -> Generator[str, None, None]:
        parsed = self._synthesizer._options(prompt, (str,), options)
        service = self._loop_thread.service
        if not isinstance(service.engine, OrpheusEngine):
            raise InvalidSettings(f"The {service.engine.name} engine has no tokens. Use vllm or remote.")
        rules = service.rules_for(parsed)
        check_text(prompt, markup=rules.markup)
        splitter = service.splitter(parsed, rules)
        for item in (*splitter.feed(prompt), *splitter.drain()):
            if isinstance(item, Segment):
                request = SegmentSpec.of(item, parsed, service.voices_for()).request
                try:
                    yield from self._as_text(service.engine, request)
                except BudgetExhausted:
                    warn_of_truncation(item.start, item.end, stacklevel=4)

    def _allow_voice(self, voice: str | None) -> None:
        """Scripts pass a fine-tune's own voices without declaring them."""
        service = self._loop_thread.service
        if not voice or voice.casefold() in map(str.casefold, service.settings.aliases):
            return
        engine = service.engine
        if isinstance(engine, OrpheusEngine) and engine.profile.may_have_other_voices:
            engine.voices.add(voice)

    def _as_text(self, engine: OrpheusEngine, request: SegmentRequest) -> Iterator[str]:
        ids = engine.token_ids(request)

        async def next_ids() -> Sequence[int] | None:
            async with asyncio.timeout(self._loop_thread.service.settings.stall_timeout):
                return await anext(ids, None)

        # A generator that is dropped is closed by the loop on which it ran, and that aborts its request.
        try:
            while (piece := self._loop_thread.submit(next_ids()).result()) is not None:
                yield from map(engine.profile.ids.custom_name, piece)
        except TimeoutError:
            raise EngineUnavailable("The engine stopped giving tokens.", code="engine_stalled") from None
