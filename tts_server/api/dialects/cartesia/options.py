"""Cartesia's formats and settings as ours."""

from typing import Literal

from pydantic import Field, field_validator

from tts_server.api.dialects.vendors import BitRate, ForeignModel, SampleRate, Speed, VoiceId, Volume, wanted_voice
from tts_server.audio.formats import Encoding, SampleType
from tts_server.errors import InvalidInput
from tts_server.speech.options import Options, parse
from tts_server.speech.service import Service

MAX_ID_LENGTH = 256
_SPEEDS = {"slow": 0.8, "normal": 1.0, "fast": 1.2}
_SAMPLE_TYPES: dict[str, SampleType] = {
    "pcm_s16le": "s16le",
    "pcm_f32le": "f32le",
    "pcm_mulaw": "mulaw",
    "pcm_alaw": "alaw",
}


class _OutputFormat(ForeignModel):
    container: Literal["raw", "wav", "mp3"] = "raw"
    encoding: Literal["pcm_s16le", "pcm_f32le", "pcm_mulaw", "pcm_alaw"] | None = None
    """Needed for raw and wav."""
    sample_rate: SampleRate
    bit_rate: BitRate | None = None
    """For mp3."""


class _GenerationConfig(ForeignModel):
    speed: Speed | None = None
    volume: Volume | None = None


class Generation(ForeignModel):
    """The body of a POST, and the first message of a context."""

    transcript: str
    """What to say."""
    voice: str | VoiceId | None = None
    output_format: _OutputFormat
    language: str | None = None
    locale: str | None = None
    normalization: str | None = None
    """auto, off, or the locale in which to read numbers and abbreviations."""
    generation_config: _GenerationConfig | None = None
    speed: Literal["slow", "normal", "fast"] | None = None
    pronunciation_dict_id: str | None = None
    """The name of one of the server's dictionaries."""

    @field_validator("voice", mode="before")
    @classmethod
    def _has_an_id(cls, voice: object) -> object:
        if voice is None or isinstance(voice.get("id") if isinstance(voice, dict) else voice, str):
            return voice
        raise ValueError('give a name from /voices, or {"id": name}. Embeddings are not supported')

    def options(self, service: Service, **more: object) -> Options:
        config = self.generation_config or _GenerationConfig()
        reading = None if self.normalization in ("auto", "off") else self.normalization
        values = {
            "voice": wanted_voice(service.engine.voices, self.voice),
            "speed": config.speed or _SPEEDS[self.speed or "normal"],
            "volume": 1.0 if config.volume is None else config.volume,
            "language": reading or self.locale or self.language,
            "normalize_text": self.normalization != "off",
        }
        options = parse(Options, values | more)
        if not self.pronunciation_dict_id:
            return options
        # The server's own tables are not held to the size of a caller's.
        return options.model_copy(update={"pronunciations": service.dictionary(self.pronunciation_dict_id)})

    def encoding(self) -> Encoding:
        wanted = self.output_format
        if wanted.container == "mp3":
            return Encoding("mp3", wanted.sample_rate, wanted.bit_rate)
        if wanted.encoding is None:
            message = f"output_format has no encoding. Choose one of: {', '.join(_SAMPLE_TYPES)}."
            raise InvalidInput(message, field="output_format")
        if wanted.container == "wav":
            return Encoding("wav", wanted.sample_rate, sample_type=_SAMPLE_TYPES[wanted.encoding])
        return Encoding.headerless(_SAMPLE_TYPES[wanted.encoding], wanted.sample_rate)


class ChunkedGeneration(Generation):
    """One whose audio comes in JSON, as events or on the socket."""

    context_id: str | None = Field(None, max_length=MAX_ID_LENGTH)
    add_timestamps: bool | None = None

    def options(self, service: Service, **more: object) -> Options:
        return super().options(service, timestamps=bool(self.add_timestamps), **more)

    def encoding(self) -> Encoding:
        if (container := self.output_format.container) != "raw":
            message = f"Only /tts/bytes has the container {container}. Ask there, or choose raw."
            raise InvalidInput(message, field="output_format")
        return super().encoding()
