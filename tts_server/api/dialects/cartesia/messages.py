"""Cartesia's requests as our options, and our events and errors as its replies."""

import time
from http import HTTPStatus
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from tts_server.api.dialects.base import (
    BitRate,
    ForeignModel,
    SampleRate,
    Speed,
    VoiceId,
    Volume,
    to_base64,
    wanted_voice,
    warnings_of,
)
from tts_server.api.dialects.cartesia.words import TranscriptReader
from tts_server.api.errors import describe, status_of
from tts_server.api.transport.websocket import JsonObject
from tts_server.audio.formats import Encoding, SampleType
from tts_server.config.tables import Markup
from tts_server.errors import InvalidInput, TTSError
from tts_server.speech.events import Flushed, SegmentStarted, UtteranceEvent, WordsTimed
from tts_server.speech.options import Options, parse
from tts_server.speech.service import Service
from tts_server.speech.utterance import Utterance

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
    markup: Markup | None = None

    @field_validator("voice", mode="before")
    @classmethod
    def _has_an_id(cls, voice: object) -> object:
        if voice is None or isinstance(voice.get("id") if isinstance(voice, dict) else voice, str):
            return voice
        raise ValueError('give a name from /voices, or {"id": name}. Embeddings are not supported')

    def options(self, service: Service, **more: object) -> Options:
        config = self.generation_config or _GenerationConfig()
        reading = None if self.normalization in ("auto", "off") else self.normalization
        # LiveKit and Pipecat send this unless they are told otherwise, so it is nobody's choice.
        language = None if self.language == "en" else self.language
        values = {
            "voice": wanted_voice(self.voice),
            "speed": config.speed or _SPEEDS[self.speed or "normal"],
            "volume": 1.0 if config.volume is None else config.volume,
            "language": reading or self.locale or language or None,
            "markup": self.markup,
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
    """A generation whose audio comes in JSON, as server-sent events or on the socket."""

    context_id: str | None = Field(None, max_length=MAX_ID_LENGTH)
    add_timestamps: bool | None = None

    def options(self, service: Service, **more: object) -> Options:
        return super().options(service, timestamps=bool(self.add_timestamps), **more)

    def encoding(self) -> Encoding:
        if (container := self.output_format.container) != "raw":
            message = f"Only /tts/bytes has the container {container}. Ask there, or choose raw."
            raise InvalidInput(message, field="output_format")
        return super().encoding()


class ContextReplies:
    """The replies to one context's events, which are the same on the socket and as server-sent events."""

    def __init__(self, context_id: str | None, transcript: str = "") -> None:
        self.context_id = context_id
        self.words = TranscriptReader(transcript)
        self._flush_id = 1
        self._last_chunk_at = time.monotonic()

    def to(self, event: UtteranceEvent) -> list[JsonObject]:
        if isinstance(event, bytes):
            return [self._reply("chunk", data=to_base64(event), step_time=self._step_time())]
        if isinstance(event, WordsTimed):
            return [self._reply("timestamps", word_timestamps=self._word_timestamps(event))]
        if isinstance(event, Flushed):
            reply = self._reply("flush_done", flush_done=True)
            self._flush_id += 1
            return [reply]
        if isinstance(event, SegmentStarted):
            self.words.begin(event.segment)
        return []

    def done(self, utterance: Utterance) -> JsonObject:
        about = {"type": "done", "context_id": self.context_id}
        outcome = {"finish_reason": utterance.reason, **warnings_of(utterance)}
        return {**about, "status_code": HTTPStatus.OK, "done": True, **outcome}

    def _reply(self, kind: str, **fields: object) -> JsonObject:
        about = {"type": kind, "context_id": self.context_id, "flush_id": self._flush_id}
        return {**about, "status_code": HTTPStatus.PARTIAL_CONTENT, "done": False, **fields}

    def _step_time(self) -> float:
        """Milliseconds since the chunk before, or since the context was opened."""
        before, self._last_chunk_at = self._last_chunk_at, time.monotonic()
        return round(1000 * (self._last_chunk_at - before), 1)

    def _word_timestamps(self, event: WordsTimed) -> JsonObject:
        words = [written for word in event.words for written in self.words.up_to(word)]
        return {
            "words": [word.text for word in words],
            "start": [round(word.start, 3) for word in words],
            "end": [round(word.end, 3) for word in words],
        }


class CartesiaErrorBody(BaseModel):
    """The body of an error reply."""

    error_code: str
    title: str
    message: str
    request_id: str


def error_body(error: TTSError) -> dict[str, Any]:
    details = describe(error)
    return {"error_code": details.pop("code"), "title": error.code.replace("_", " ").capitalize(), **details}


def error_reply(error: TTSError, context_id: str | None, request_id: str) -> dict[str, Any]:
    """The last reply of a failed context. It is not marked `done`, which LiveKit would take for a normal end."""
    about = {"type": "error", "context_id": context_id, "request_id": request_id}
    return {**about, "status_code": status_of(error), "done": False, **error_body(error)}
