"""ElevenLabs's sockets: `stream-input` speaks one text, and `multi-stream-input` has a context for each turn."""

from dataclasses import dataclass, field, replace

from fastapi import APIRouter, WebSocket
from pydantic import AliasChoices, ConfigDict, Field

from tts_server.alignment.characters import TimedCharacters
from tts_server.api.dialects.base import to_base64, warnings_of
from tts_server.api.dialects.elevenlabs.messages import (
    DEFAULT_FORMAT,
    EventTimer,
    GenerationFields,
    VoiceFields,
    encoding_of,
    error_frame,
    socket_alignments,
)
from tts_server.api.errors import concerns_one_request
from tts_server.api.transport.conversation import Turn
from tts_server.api.transport.format_fields import check_format_fields
from tts_server.api.transport.requests import service_of
from tts_server.api.transport.websocket import JsonObject, SocketFrame, WebSocketConversation
from tts_server.errors import InvalidInput, TTSError, Unauthorized
from tts_server.speech.events import Reason, UtteranceEvent
from tts_server.speech.options import parse
from tts_server.speech.request import AGENT_SOCKET, Delivery
from tts_server.speech.utterance import Utterance

router = APIRouter(prefix="/v1/text-to-speech/{voice_id}")

MAX_CONTEXTS = 32
MAX_ID_LENGTH = 256
INACTIVITY_TIMEOUT = 20.0
ID_KEYS = ("context_id", "contextId")
KEY_FIELDS = ("xi-api-key", "xi_api_key", "authorization", "single_use_token")
_EMPTY_FRAME = {"audio": None, "isFinal": None, "alignment": None, "normalizedAlignment": None}


@router.websocket("/stream-input")
async def stream_input(websocket: WebSocket, voice_id: str) -> None:
    await service_of(websocket).look_for_voices([voice_id])
    await _SingleContextConversation(websocket, voice_id).run()


@router.websocket("/multi-stream-input")
async def multi_stream_input(websocket: WebSocket, voice_id: str) -> None:
    await service_of(websocket).look_for_voices([voice_id])
    await _MultiContextConversation(websocket, voice_id).run()


class _ElevenLabsQuery(GenerationFields):
    model_config = ConfigDict(strict=False)

    output_format: str = DEFAULT_FORMAT
    auto_mode: bool = False
    sync_alignment: bool = False
    inactivity_timeout: float | None = Field(None, gt=0, le=180)


class _ElevenLabsMessage(VoiceFields):
    context_id: str | None = Field(None, max_length=MAX_ID_LENGTH, validation_alias=AliasChoices(*ID_KEYS))
    text: str | None = None
    flush: bool | None = None
    close_context: bool | None = None
    close_socket: bool | None = None


@dataclass(eq=False)
class _ElevenLabsContext(Turn):
    """A context, which is ElevenLabs's word for a turn: how its text goes in, and the frames that come out."""

    label: JsonObject
    """The fields that name the context in every frame."""
    times_from_start: bool
    """Times count from the context's start, as LiveKit expects. Pipecat counts from the end of the block before."""
    _timer: EventTimer = field(default_factory=EventTimer)
    _flushed: int = 0
    _aligned_ms: int = 0

    @property
    def closed(self) -> bool:
        return self.utterance.input_ended

    def write(self, text: str, *, whole_phrase: bool) -> None:
        """Even an empty text keeps the context alive."""
        if not self._timer.text:
            text = text.lstrip()
        whole_phrase = whole_phrase and bool(text.strip())
        if whole_phrase and not text[-1].isspace():
            text += " "
        self.utterance.push_text(text)
        self._timer.text += text
        if whole_phrase:
            self.utterance.flush()

    def flush(self) -> None:
        self.utterance.flush()
        self._flushed = len(self._timer.text)

    def close(self) -> None:
        """Finish what was flushed, and drop the rest: that is how Pipecat interrupts."""
        self.utterance.end_input()
        self.utterance.cancel_from(self._flushed)

    def frames_for(self, event: UtteranceEvent) -> list[SocketFrame]:
        audio = [{**_EMPTY_FRAME, "audio": to_base64(event), **self.label}] if isinstance(event, bytes) else []
        return [*audio, *self._alignment_frames(self._timer.timed_by(event))]

    def last_frames(self) -> list[SocketFrame]:
        """The alignment that is left. If the utterance reached its end, that includes text that had no sound."""
        if self.utterance.reason in (Reason.COMPLETE, Reason.TRUNCATED):
            self._timer.finish()
        return self._alignment_frames(self._timer.pop_timed())

    def _alignment_frames(self, block: TimedCharacters) -> list[SocketFrame]:
        if not block.text:
            return []
        origin_ms, self._aligned_ms = 0 if self.times_from_start else self._aligned_ms, block.ends[-1]
        return [{**_EMPTY_FRAME, **socket_alignments(block, origin_ms), **self.label}]


class _ElevenLabsConversation(WebSocketConversation[_ElevenLabsContext]):
    """What the two sockets have in common."""

    def __init__(self, websocket: WebSocket, voice_id: str) -> None:
        super().__init__(websocket)
        self._voice = voice_id
        if self.caller:  # Otherwise the voices depend on the key that is to come.
            self.service.voices_for(self.caller).find(voice_id)
        self._query = parse(_ElevenLabsQuery, dict(websocket.query_params))
        self._encoding = encoding_of(self._query.output_format)
        check_format_fields(self._encoding, websocket.query_params)

    def key_in(self, message: JsonObject) -> str:
        key = next(filter(None, map(message.get, KEY_FIELDS)), None)
        if not isinstance(key, str):
            raise Unauthorized("This server needs an API key. Send xi-api-key as a header, or in the first message.")
        return key.removeprefix("Bearer ")

    def error_message(self, error: TTSError) -> SocketFrame:
        return error_frame(error)

    def on_event(self, turn: _ElevenLabsContext, event: UtteranceEvent) -> None:
        self.connection.post(*turn.frames_for(event))

    def _read(self, fields: JsonObject) -> _ElevenLabsMessage:
        check_format_fields(self._encoding, fields)
        return parse(_ElevenLabsMessage, fields)

    def _utterance_for(self, opening: _ElevenLabsMessage, delivery: Delivery, timeout: float | None) -> Utterance:
        options = self._query.options(self.service, self._voice, opening, timestamps=True)
        return self.speak(options, delivery, self._encoding, text_timeout=timeout)

    def _write(self, context: _ElevenLabsContext, message: _ElevenLabsMessage) -> None:
        context.write(message.text or "", whole_phrase=self._query.auto_mode)
        if message.flush:
            context.flush()


class _SingleContextConversation(_ElevenLabsConversation):
    async def run(self) -> None:
        if self.caller is not None:  # Otherwise the first message is due sooner, with its key.
            timeout = self._query.inactivity_timeout or INACTIVITY_TIMEOUT
            message = f"No text came for {timeout:g} s. Send some sooner."
            self.expect_turn(timeout, InvalidInput(message, code="text_timeout"))
        await super().run()

    def on_message(self, fields: JsonObject) -> None:
        message = self._read(fields)
        if not self.turns:
            utterance = self._utterance_for(message, AGENT_SOCKET, self._query.inactivity_timeout)
            self.begin(_ElevenLabsContext(utterance, {}, self._query.sync_alignment))
        if not (context := self.turns[0]).closed:
            self._write(context, message)
            if message.text == "" and not message.flush:
                context.flush()
                context.close()

    def on_end(self, turn: _ElevenLabsContext) -> None:
        if turn.utterance.error:
            self.hang_up(turn.utterance.error)
        else:
            self.connection.post(*turn.last_frames(), _final(turn.utterance.reason) | warnings_of(turn.utterance))
            self.connection.close()


class _MultiContextConversation(_ElevenLabsConversation):
    max_turns = MAX_CONTEXTS
    full_code = "too_many_contexts"

    def on_message(self, fields: JsonObject) -> None:
        message = self._read(fields)
        context = self._latest(message.context_id)
        if message.text and not self.is_closing and (context is None or context.closed):
            context = self._open(message)
        if context and not context.closed:
            self._write(context, message)
            if message.close_context:
                context.close()
        elif context and message.close_context:
            context.utterance.cancel()
        if message.close_socket and not self.is_closing:
            self.close_when_done()
            for context in (context for context in self.turns if not context.closed):
                context.flush()
                context.close()

    def on_bad_message(self, message: JsonObject | None, error: TTSError) -> None:
        """A wrong message fails the context that it names, and no other."""
        context_id = next((message[key] for key in ID_KEYS if message and isinstance(message.get(key), str)), None)
        if not concerns_one_request(error):
            self.hang_up(error)
        elif context_id is None:
            self.connection.post(error_frame(error))
        elif (context := self._latest(context_id)) and not context.closed:
            context.utterance.fail(error)
        else:
            self._post_end({"contextId": context_id[:MAX_ID_LENGTH]}, Reason.ERROR, error)

    def on_end(self, turn: _ElevenLabsContext) -> None:
        self.connection.post(*turn.last_frames())
        self._post_end(turn.label, turn.utterance.reason, turn.utterance.error, **warnings_of(turn.utterance))

    def _latest(self, context_id: str | None) -> _ElevenLabsContext | None:
        return next((context for context in reversed(self.turns) if context.channel == context_id), None)

    def _open(self, message: _ElevenLabsMessage) -> _ElevenLabsContext:
        # Clients count on idle contexts to time out. Text that comes later opens a new one.
        timeout = self._query.inactivity_timeout or INACTIVITY_TIMEOUT
        utterance = self._utterance_for(message, replace(AGENT_SOCKET, fills_waits=True), timeout)
        # An id is a channel, since two streams under one id could not be told apart.
        label = {"contextId": message.context_id}
        context = _ElevenLabsContext(utterance, label, self._query.sync_alignment, channel=message.context_id)
        self.begin(context)
        return context

    def _post_end(self, label: JsonObject, reason: Reason | None, error: TTSError | None, **more: object) -> None:
        if error:
            self.connection.post({**error_frame(error), **label})
        self.connection.post({**_final(reason), **label, **more})


def _final(reason: Reason | None) -> JsonObject:
    return {"audio": None, "isFinal": True, "finishReason": reason}
