"""Deepgram's `/v1/speak`, as a route and as a socket.

On the socket, a turn is the text up to a Flush, and its audio comes in binary frames with no label.
"""

import itertools
import uuid
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response, WebSocket
from pydantic import BaseModel, ConfigDict

from tts_server.api.dialects.base import (
    CANCELLING_AGENT,
    MODEL_ID,
    SPEECH_ERRORS,
    BitRate,
    Dialect,
    ForeignModel,
    SampleRate,
    Speed,
    takes_text,
)
from tts_server.api.errors import OutOfOrder, concerns_one_request, describe, documented
from tts_server.api.transport.conversation import Turn
from tts_server.api.transport.format_fields import check_format_fields
from tts_server.api.transport.replies import AUDIO_REPLY, spoken_stream
from tts_server.api.transport.requests import json_body, read_json, ready_service_of, service_of, voices_of
from tts_server.api.transport.websocket import JsonObject, KeyedConversation, SocketFrame
from tts_server.audio.formats import Encoding, FormatName, SampleType
from tts_server.config.tables import Markup
from tts_server.engines.voices import Voices
from tts_server.errors import InvalidInput, TTSError
from tts_server.speech.events import Reason, UtteranceEvent
from tts_server.speech.options import Options, parse

router = APIRouter(tags=["Deepgram"])

_MODEL = {"model_name": MODEL_ID, "model_version": "1", "model_uuid": str(uuid.uuid5(uuid.NAMESPACE_OID, MODEL_ID))}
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
    markup: Markup | None = None

    def options(self, voices: Voices) -> Options:
        voice = voices.find(self.model or None).name
        return parse(Options, {"voice": voice, "speed": self.speed or 1.0, "markup": self.markup})

    def _rate_for(self, encoding: str) -> int:
        return self.sample_rate or _DEFAULT_RATES[encoding]


class _SocketQuery(_DeepgramQuery):
    encoding: Literal["linear16", "mulaw", "alaw"] = "linear16"

    def audio_encoding(self) -> Encoding:
        return Encoding.headerless(_SAMPLE_TYPES[self.encoding], self._rate_for(self.encoding))


class _RestQuery(_DeepgramQuery):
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


class DeepgramSpeechRequest(ForeignModel):
    """The body of a POST, and a socket's Speak message."""

    text: str
    """What to say."""


class DeepgramErrorBody(BaseModel):
    """The body of an error reply."""

    err_code: str
    err_msg: str
    request_id: str


def _error_body(error: TTSError) -> dict[str, Any]:
    details = describe(error)
    return {"err_code": details.pop("code"), "err_msg": details.pop("message"), **details}


def _problem_frame(kind: Literal["Warning", "Error"], error: TTSError) -> dict[str, Any]:
    """The SDK reads `description`, and LiveKit `warn_msg`."""
    details = describe(error)
    message = details.pop("message")
    return {"type": kind, "description": message, **({"warn_msg": message} if kind == "Warning" else {}), **details}


DIALECT = Dialect(
    router, prefixes=("/v1/speak", "/v2/speak"), error_body=_error_body, open_paths=(), request_id_field="request_id"
)


@router.post(
    "/v1/speak",
    response_class=Response,
    openapi_extra=json_body(DeepgramSpeechRequest),
    responses={200: AUDIO_REPLY, **documented(*SPEECH_ERRORS, body=DeepgramErrorBody)},
)
async def speak(request: Request, query: Annotated[_RestQuery, Query()]) -> Response:
    """Audio as it is made. A body of the type text/plain is the text itself."""
    service = ready_service_of(request)
    if request.query_params.get("callback"):
        raise InvalidInput("This server makes no callbacks. Leave callback out, and read the reply.", field="callback")
    text = await _text_of(request)
    await service.look_for_voices([query.model])
    reply = spoken_stream(request, text, query.options(voices_of(request)), query.audio_encoding())
    about = {"dg-request-id": request.state.request_id, "dg-model-name": MODEL_ID, "dg-char-count": str(len(text))}
    reply.headers.update(about)
    return reply


async def _text_of(request: Request) -> str:
    if not request.headers.get("content-type", "").lower().startswith("text/plain"):
        return (await read_json(request, DeepgramSpeechRequest)).text
    try:
        return (await request.body()).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput("The text is not UTF-8. Encode it so, or send JSON.", field="text") from None


@router.websocket("/v1/speak")
async def speak_on_socket(websocket: WebSocket) -> None:
    await service_of(websocket).look_for_voices([websocket.query_params.get("model")])
    await _DeepgramConversation(websocket).run()


@dataclass(eq=False)
class _DeepgramTurn(Turn):
    flushed: bool = False
    """The client waits for a Flushed."""


class _DeepgramConversation(KeyedConversation[_DeepgramTurn]):
    def __init__(self, websocket: WebSocket) -> None:
        super().__init__(websocket)
        query = parse(_SocketQuery, dict(websocket.query_params))
        self._options = query.options(voices_of(websocket))
        self._encoding = query.audio_encoding()
        check_format_fields(self._encoding, websocket.query_params)
        self._unflushed: _DeepgramTurn | None = None
        """The turn that takes text. It stays here if it fails, so that the rest of its text is dropped."""
        self._flush_numbers, self._clear_numbers = itertools.count(), itertools.count()
        self.connection.post({"type": "Metadata", "request_id": websocket.state.request_id, **_MODEL})

    def on_message(self, message: JsonObject) -> None:
        kind = message.get("type")
        if kind not in ("Speak", "Flush", "Clear", "Close"):
            raise InvalidInput("The message's type must be one of: Speak, Flush, Clear, Close.", code="unknown_type")
        if kind == "Clear":
            self._clear()
        elif self.is_closing:
            raise OutOfOrder("The socket is closing. Open another to say more.")
        elif kind == "Speak":
            check_format_fields(self._encoding, message)
            self._write(parse(DeepgramSpeechRequest, message).text)
        elif kind == "Flush":
            self._flush()
        else:
            self._close()

    def on_bad_message(self, message: JsonObject | None, error: TTSError) -> None:
        if concerns_one_request(error):
            self.connection.post(_problem_frame("Warning", error))
        else:
            self.hang_up(error)

    def error_message(self, error: TTSError) -> SocketFrame:
        return _problem_frame("Error", error)

    def on_event(self, turn: _DeepgramTurn, event: UtteranceEvent) -> None:
        if isinstance(event, bytes):
            self.connection.post(event)

    def on_end(self, turn: _DeepgramTurn) -> None:
        if turn.utterance.reason is Reason.CANCELLED:  # Pipecat would give a late Flushed to its next turn.
            return
        self.connection.post(*(_problem_frame("Warning", warning) for warning in turn.utterance.warnings))
        if error := turn.utterance.error:
            # The SDK and Pipecat know only the first, and LiveKit fails a turn only on the second.
            self.connection.post(_problem_frame("Warning", error), _problem_frame("Error", error))
        if turn.flushed:
            self._post_flushed(turn)

    def _new_turn(self) -> _DeepgramTurn:
        self.begin(turn := _DeepgramTurn(self.speak(self._options, CANCELLING_AGENT, self._encoding)))
        return turn

    def _write(self, text: str) -> None:
        if not (self._unflushed and takes_text(self._unflushed.utterance)):
            self._unflushed = self._new_turn()
        self._unflushed.utterance.push_text(text)

    def _flush(self) -> None:
        """With no text waiting, make an empty turn, so that its Flushed comes after the audio of earlier turns."""
        turn = self._unflushed or self._new_turn()
        self._unflushed, turn.flushed = None, True
        turn.utterance.end_input()
        if turn not in self.turns:
            self._post_flushed(turn)

    def _post_flushed(self, turn: _DeepgramTurn) -> None:
        reason = turn.utterance.reason
        self.connection.post({"type": "Flushed", "sequence_id": next(self._flush_numbers), "finish_reason": reason})

    def _clear(self) -> None:
        self._unflushed = None
        for turn in self.turns.copy():
            turn.flushed = False
            self.end(turn)
        self.connection.post({"type": "Cleared", "sequence_id": next(self._clear_numbers)})

    def _close(self) -> None:
        self.close_when_done()
        if self._unflushed:
            self._unflushed.utterance.end_input()
