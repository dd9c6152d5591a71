"""The piper engine, which has a network for each voice."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tts_server.config.settings import Settings
from tts_server.engines.base import SegmentRequest
from tts_server.engines.onnx.engine import OnnxEngine
from tts_server.engines.onnx.parts import SpokenPart
from tts_server.engines.onnx.session import StoppableSession
from tts_server.engines.piper import loading
from tts_server.engines.piper.synthesis import NoisySession, synthesize
from tts_server.engines.voices import Voice, Voices
from tts_server.errors import InvalidInput

if TYPE_CHECKING:
    from piper import PiperVoice


class PiperEngine(OnnxEngine["PiperVoice"]):
    """An engine that speaks with Piper's ONNX voices, in this process."""

    name = "piper"
    advice = (
        f"For another voice, name any of https://huggingface.co/{loading.VOICE_REPOSITORY}, such as en_US-john-medium, "
        "or an .onnx file. say and Python load it wherever it is named, and a server if the setting voices has it. "
        "--engine kokoro has 41 voices in six languages."
    )

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._language = settings.language
        sources = [*filter(None, [settings.model]), *(settings.voices or [])]
        default = settings.voice and loading.voice_name(settings.voice)
        names = {loading.voice_name(source).casefold() for source in sources}
        if not sources or (default and default.casefold() not in names and loading.is_source(settings.voice or "")):
            sources.append(settings.voice or loading.DEFAULT_VOICE)
        voices = [loading.describe(source, settings.language) for source in sources]
        self._sources = {voice.name: source for voice, source in zip(voices, sources, strict=True)}
        self._loaded_at_start = voices
        self.voices = Voices(voices, default, unlisted=self._find_unlisted)

    def _find_unlisted(self, name: str) -> Voice | None:
        if not self._trusts_callers:
            return None
        listed = next((voice for voice in self._loaded_at_start if self._sources[voice.name] == name), None)
        if found := listed or loading.describe_unlisted(name, self._language):
            return found
        raise InvalidInput(
            f"Unknown voice {name[:60]!r}. Choose one of: {', '.join(self._sources)}. Or name any Piper voice, such as "
            "en_US-john-medium, or an .onnx file. Kokoro's voices need the kokoro engine."
        )

    def _fetch(self, voice: str) -> Path:
        return loading.fetch(self._sources.get(voice, voice))

    def _load(self, file: Path) -> tuple["PiperVoice", str]:
        return loading.load(file), loading.fingerprint(file)

    def _synthesize(
        self, request: SegmentRequest, words: Sequence[re.Match[str]]
    ) -> tuple[StoppableSession, Iterator[SpokenPart]]:
        model = self._loaded[request.voice.name]
        session = NoisySession(model.session, request.sampling.seed)
        return session, synthesize(model, session, request.text, words, request.phonemes)
