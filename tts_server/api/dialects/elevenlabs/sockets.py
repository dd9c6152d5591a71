"""The `stream-input` socket, which speaks one text, and `multi-stream-input`, which has a context for each turn."""

from dataclasses import replace

from fastapi import APIRouter, WebSocket
from pydantic import AliasChoices, ConfigDict, Field

from tts_server.api.dialects.elevenlabs.context import ContextWriter
from tts_server.api.dialects.elevenlabs.errors import error_frame
from tts_server.api.dialects.elevenlabs.options import DEFAULT_FORMAT, Personal, Tuning, encoding_of
from tts_server.api.errors import concerns_one_request
from tts_server.api.transport.websocket import Frame, JsonObject, WebSocketConversation
from tts_server.engines.aliases import resolve_voice
from tts_server.errors import InvalidInput, TTSError, Unauthorized
from tts_server.speech.events import Event, Reason
from tts_server.speech.options import parse
from tts_server.speech.request import AGENT_SOCKET, Delivery
from tts_server.speech.utterance import Utterance

router = APIRouter(prefix="/v1/text-to-speech/{voice_id}")

MAX_CONTEXTS = 32
MAX_ID_LENGTH = 256
ID_KEYS = ("context_id", "contextId")


class _Query(Tuning):
    model_config = ConfigDict(strict=False)

    output_format: str = DEFAULT_FORMAT
    auto_mode: bool = False
    inactivity_timeout: float = Field(20, gt=0, le=180)


class _Message(Personal):
    context_id: str | None = Field(None, max_length=MAX_ID_LENGTH, validation_alias=AliasChoices(*ID_KEYS))
    text: str | None = None
    flush: bool | None = None
    close_context: bool | None = None
    close_socket: bool | None = None


@router.websocket("/stream-input")
async def stream_input(websocket: WebSocket, voice_id: str) -> None:
    await _OneText(websocket, voice_id).run()


@router.websocket("/multi-stream-input")
async def multi_stream_input(websocket: WebSocket, voice_id: str) -> None:
    await _ManyTurns(websocket, voice_id).run()


class _Socket(WebSocketConversation[ContextWriter]):
    def __init__(self, websocket: WebSocket, voice_id: str) -> None:
        super().__init__(websocket)
        self._voice = resolve_voice(self.service.engine.voices, voice_id)
        self._query = parse(_Query, dict(websocket.query_params))
        self._encoding = encoding_of(self._query.output_format)

    def key_in(self, message: JsonObject) -> str:
        key = message.get("xi-api-key") or message.get("xi_api_key") or message.get("authorization")
        if not isinstance(key, str):
            raise Unauthorized("This server needs an API key. Send xi-api-key as a header, or in the first message.")
        return key.removeprefix("Bearer ")

    def error_message(self, error: TTSError) -> Frame:
        return error_frame(error)

    def on_event(self, turn: ContextWriter, event: Event) -> None:
        self.connection.post(*turn.frames_for(event))

    def _utterance_for(self, opening: _Message, delivery: Delivery) -> Utterance:
        options = self._query.options(self.service, self._voice, opening, timestamps=True)
        return self.speak(options, delivery, self._encoding, text_timeout=self._query.inactivity_timeout)

    def _write(self, context: ContextWriter, message: _Message) -> None:
        context.write(message.text or "", whole_phrase=self._query.auto_mode)
        if message.flush:
            context.flush()


class _OneText(_Socket):
    async def run(self) -> None:
        if self.caller is not None:  # Otherwise the first message is due sooner, with its key.
            timeout = self._query.inactivity_timeout
            message = f"No text came for {timeout:g} s. Send some sooner."
            self.expect_turn(timeout, InvalidInput(message, code="text_timeout"))
        await super().run()

    def on_message(self, fields: JsonObject) -> None:
        message = parse(_Message, fields)
        if not self.turns:
            self.begin(ContextWriter(self._utterance_for(message, AGENT_SOCKET), label={}))
        if not (context := self.turns[0]).closed:
            self._write(context, message)
            if message.text == "" and not message.flush:
                context.flush()
                context.close()

    def on_end(self, turn: ContextWriter) -> None:
        if turn.utterance.error:
            self.hang_up(turn.utterance.error)
        else:
            self.connection.post(*turn.last_frames(), _final(turn.utterance.reason))
            self.connection.close()


class _ManyTurns(_Socket):
    max_turns = MAX_CONTEXTS
    full_code = "too_many_contexts"

    def on_message(self, fields: JsonObject) -> None:
        message = parse(_Message, fields)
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

    def on_end(self, turn: ContextWriter) -> None:
        self.connection.post(*turn.last_frames())
        self._post_end(turn.label, turn.utterance.reason, turn.utterance.error)

    def _latest(self, context_id: str | None) -> ContextWriter | None:
        return next((context for context in reversed(self.turns) if context.channel == context_id), None)

    def _open(self, message: _Message) -> ContextWriter:
        utterance = self._utterance_for(message, replace(AGENT_SOCKET, fills_waits=True))
        # An id is a channel, since two streams under one id could not be told apart.
        self.begin(context := ContextWriter(utterance, {"contextId": message.context_id}, channel=message.context_id))
        return context

    def _post_end(self, label: JsonObject, reason: Reason | None, error: TTSError | None) -> None:
        if error:
            self.connection.post({**error_frame(error), **label})
        self.connection.post({**_final(reason), **label})


def _final(reason: Reason | None) -> JsonObject:
    return {"audio": None, "isFinal": True, "finishReason": reason}
