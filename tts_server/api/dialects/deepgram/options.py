"""Deepgram's query as our options and formats."""

from typing import Literal

from pydantic import ConfigDict

from tts_server.api.dialects.base import BitRate, ForeignModel, SampleRate, Speed, wanted_voice
from tts_server.audio.formats import Encoding, FormatName, SampleType
from tts_server.engines.voices import Voices
from tts_server.errors import InvalidInput
from tts_server.speech.options import Options, parse

_DEFAULT_RATES = {
    "linear16": 24_000, "mulaw": 8_000, "alaw": 8_000, "mp3": 22_050, "aac": 22_050, "opus": 48_000, "flac": 48_000,
}  # fmt: skip
_SAMPLE_TYPES: dict[str, SampleType] = {"linear16": "s16le", "mulaw": "mulaw", "alaw": "alaw"}
_COMPRESSED: dict[str, FormatName] = {"mp3": "mp3", "aac": "aac", "opus": "opus", "flac": "flac"}
# The first is the default. An encoding that is not listed has none.
_CONTAINERS = {**dict.fromkeys(_SAMPLE_TYPES, ("wav", "none")), "opus": ("ogg",)}


class _DeepgramQuery(ForeignModel):
    model_config = ConfigDict(strict=False)

    model: str | None = None
    """The voice."""
    sample_rate: SampleRate | None = None
    speed: Speed | None = None

    def options(self, voices: Voices) -> Options:
        return parse(Options, {"voice": wanted_voice(voices, self.model or None), "speed": self.speed or 1.0})

    def _rate_for(self, encoding: str) -> int:
        return self.sample_rate or _DEFAULT_RATES[encoding]


class SocketQuery(_DeepgramQuery):
    encoding: Literal["linear16", "mulaw", "alaw"] = "linear16"

    def audio_encoding(self) -> Encoding:
        return Encoding.headerless(_SAMPLE_TYPES[self.encoding], self._rate_for(self.encoding))


class RestQuery(_DeepgramQuery):
    encoding: Literal["linear16", "mulaw", "alaw", "mp3", "aac", "opus", "flac"] = "mp3"
    container: Literal["none", "wav", "ogg"] | None = None
    """By default wav for linear16, mulaw and alaw, and ogg for opus."""
    bit_rate: BitRate | None = None
    """For mp3, aac and opus."""

    def audio_encoding(self) -> Encoding:
        rate, container = self._rate_for(self.encoding), self._container()
        if self.encoding in _COMPRESSED:
            return Encoding(_COMPRESSED[self.encoding], rate, self.bit_rate)
        if container == "wav":
            return Encoding("wav", rate, sample_type=_SAMPLE_TYPES[self.encoding])
        return Encoding.headerless(_SAMPLE_TYPES[self.encoding], rate)

    def _container(self) -> str:
        choices = _CONTAINERS.get(self.encoding, ("none",))
        if self.container and self.container not in choices:
            message = f"{self.encoding} has no container {self.container}. Choose one of: {', '.join(choices)}."
            raise InvalidInput(message, field="container")
        return self.container or choices[0]
