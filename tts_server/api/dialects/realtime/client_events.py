"""The events that a Realtime client sends, and the settings that they add up to."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field

from tts_server.api.dialects.base import ForeignModel, Speed, VoiceId, wanted_voice
from tts_server.api.transport.format_fields import check_format_fields
from tts_server.audio.formats import Encoding, SampleType
from tts_server.config.tables import Markup
from tts_server.engines.voices import Voices
from tts_server.errors import InvalidInput
from tts_server.speech.options import MAX_INSTRUCTIONS, Options, parse
from tts_server.utils.language_codes import language_named

ONLY_READS = "This server only reads text aloud"
MAX_ID_LENGTH = 512
# Instructions tell a chat model what to do. Pipecat puts those about the voice last, after these words.
DELIVERY_LABEL = "Delivery instructions:"

_FORMATS: dict[str, tuple[SampleType, int]] = {
    "audio/pcm": ("s16le", 24_000),
    "audio/pcmu": ("mulaw", 8_000),
    "audio/pcma": ("alaw", 8_000),
}
_ShortText = Annotated[str, Field(max_length=MAX_ID_LENGTH)]


class _RealtimeFormat(ForeignModel):
    type: Literal["audio/pcm", "audio/pcmu", "audio/pcma"] = "audio/pcm"
    rate: int | None = None

    def encoding(self) -> Encoding:
        sample_type, rate = _FORMATS[self.type]
        if self.rate not in (None, rate):
            message = f"{self.type} is always {rate} Hz here. Leave rate out, or use /v1/stream for another."
            raise InvalidInput(message, field="audio.output.format.rate")
        return Encoding.headerless(sample_type, rate)


class _AudioOutput(ForeignModel):
    model_config = ConfigDict(extra="allow")  # The others are checked for a rate or a format.

    format: _RealtimeFormat | None = None
    voice: str | VoiceId | None = None
    speed: Speed | None = None


class _AudioSettings(ForeignModel):
    output: _AudioOutput | None = None


class _SettingsChange(ForeignModel):
    """The settings in a `session.update` or a `response.create`. Those that are left out stay as they were."""

    type: str | None = None
    audio: _AudioSettings | None = None
    instructions: str | None = None
    output_modalities: list[str] | None = None
    tools: list[Any] | None = None
    language: str | None = None
    """This and `markup` are our own options, which OpenAI lacks."""
    markup: Markup | None = None

    def check_is_reading(self) -> None:
        """Refuse what only a chat model or a recogniser could do."""
        if self.type not in (None, "realtime"):
            raise InvalidInput(f'{ONLY_READS}. Set type to "realtime".', field="type")
        if self.output_modalities and "audio" not in self.output_modalities:
            raise InvalidInput(f'{ONLY_READS}. Set output_modalities to ["audio"].', field="output_modalities")
        if self.tools:
            raise InvalidInput(f"{ONLY_READS}, and calls no tools. Leave tools out.", field="tools")


@dataclass(frozen=True)
class SpeechSettings:
    """The settings of a session, or of one response."""

    format: _RealtimeFormat = field(default_factory=_RealtimeFormat)
    voice: str | VoiceId | None = None
    speed: float = 1.0
    instructions: str = ""
    language: str | None = None
    markup: Markup | None = None

    def changed_by(self, fields: Mapping[str, Any]) -> Self:
        """These settings with a client's changes. Raises InvalidInput."""
        change = parse(_SettingsChange, fields)
        change.check_is_reading()
        output = (change.audio and change.audio.output) or _AudioOutput()
        given = {**vars(output), **change.model_dump(include={"instructions", "language", "markup"})}
        changed = replace(self, **{name: value for name, value in given.items() if value is not None})
        check_format_fields(changed.format.encoding(), fields, output.model_extra or {})
        return changed

    def options(self) -> Options:
        delivery = self.instructions.partition(DELIVERY_LABEL)[2].strip()[:MAX_INSTRUCTIONS]
        given = {"voice": wanted_voice(self.voice), "speed": self.speed, "instructions": delivery or None}
        return parse(Options, given | {"language": language_named(self.language), "markup": self.markup})

    def audio_output(self, voices: Voices) -> dict[str, Any]:
        """The format and the voice, as the server's events repeat them."""
        rate = {"rate": self.format.encoding().sample_rate} if self.format.type == "audio/pcm" else {}
        return {"format": {"type": self.format.type, **rate}, "voice": voices.find(self.options().voice).name}


class _InputPart(ForeignModel):
    type: str
    text: str = ""


class _InputMessage(ForeignModel):
    type: str = "message"
    role: str | None = None
    content: list[_InputPart] = Field(default_factory=list)

    def text(self) -> str:
        is_text = all(part.type in ("input_text", "output_text") for part in self.content)
        if not (is_text and self.type == "message" and self.role in ("user", "assistant")):
            message = f"{ONLY_READS}. Each item of input must be a user's or an assistant's message of text."
            raise InvalidInput(message, field="input")
        return " ".join(part.text for part in self.content)


class ResponseRequest(ForeignModel):
    """The `response` of a `response.create`, but for its settings."""

    input: list[_InputMessage] | None = None
    metadata: Annotated[dict[_ShortText, _ShortText], Field(max_length=16)] | None = None

    def text(self) -> str:
        """What to read. Each message is a paragraph."""
        if not self.input:
            message = f"{ONLY_READS}, and keeps no conversation. Put the text in response.input, as a user's message."
            raise InvalidInput(message, field="input")
        return "\n\n".join(item.text() for item in self.input)


class ClientEvent(ForeignModel):
    """Any of the three events that the server takes."""

    session: dict[str, Any] | None = None
    response: dict[str, Any] | None = None
    response_id: str | None = None
