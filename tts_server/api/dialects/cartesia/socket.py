"""Cartesia's socket, `WS /tts/websocket`, which has a context for each turn.

Nothing is sent for a context after its `done`, its error or its cancel: the SDK would take it for the next one's.
"""

from collections import deque
from dataclasses import dataclass

from fastapi import APIRouter, WebSocket
from pydantic import Field

from tts_server.api.dialects.base import CANCELLING_AGENT, ForeignModel, takes_text, voice_at
from tts_server.api.dialects.cartesia.messages import MAX_ID_LENGTH, ChunkedGeneration, ContextReplies, error_reply
from tts_server.api.errors import concerns_one_request
from tts_server.api.transport.conversation import Turn
from tts_server.api.transport.format_fields import check_format_fields
from tts_server.api.transport.websocket import JsonObject, KeyedConversation, SocketFrame
from tts_server.errors import TTSError
from tts_server.speech.events import Reason, UtteranceEvent
from tts_server.speech.options import parse

router = APIRouter()

DEFAULT_BUFFER_MS = 3_000


class _ContextMessage(ForeignModel):
    """Any message of a context. Settings count only in its first, since the SDK may put any in its last."""

    context_id: str = Field(max_length=MAX_ID_LENGTH)
    transcript: str = ""
    continues: bool | None = Field(None, alias="continue")
    flush: bool | None = None
    cancel: bool | None = None


class _ContextOpening(ChunkedGeneration):
    max_buffer_delay_ms: int | None = Field(None, ge=0, le=5_000)


@dataclass(eq=False)
class _CartesiaContext(Turn):
    replies: ContextReplies
    unbuffered: bool
    """Each message is a whole phrase. Pipecat puts no space between two."""
    continues: bool = True
    """The client has yet to send its last message."""


@router.websocket("/tts/websocket")
async def generate_on_socket(websocket: WebSocket) -> None:
    await _CartesiaConversation(websocket).run()


class _CartesiaConversation(KeyedConversation[_CartesiaContext]):
    full_code = "too_many_contexts"

    def __init__(self, websocket: WebSocket) -> None:
        super().__init__(websocket)
        self._request_id: str = websocket.state.request_id
        self._failed: deque[str | None] = deque(maxlen=self.max_turns)
        """Contexts that failed before their last message. What is still on its way must not open them again."""

    def voices_in(self, message: JsonObject) -> list[str | None]:
        return [voice_at(message, "voice")]

    def on_message(self, fields: JsonObject) -> None:
        message = parse(_ContextMessage, fields)
        if message.cancel:
            self._cancel(message.context_id)
        elif message.context_id not in self._failed:
            context = self._find_open(message.context_id)
            if context and message.transcript.strip():
                check_format_fields(context.utterance.request.encoding, fields)
            self._write(context or self._open(fields), message)
        if message.context_id in self._failed and (message.cancel or not message.continues):
            self._failed.remove(message.context_id)

    def on_bad_message(self, message: JsonObject | None, error: TTSError) -> None:
        """A wrong message fails the context that it names, and no other."""
        fields = message or {}
        context_id = fields["context_id"][:MAX_ID_LENGTH] if isinstance(fields.get("context_id"), str) else None
        continues = context_id is not None and fields.get("continue") is True
        if not concerns_one_request(error):
            self.hang_up(error)
        elif context := self._find_open(context_id):
            context.continues = continues
            context.utterance.fail(error)
            self.end(context)
        else:
            self._report(error, context_id, self._request_id, continues=continues)

    def error_message(self, error: TTSError) -> SocketFrame:
        return error_reply(error, None, self._request_id)

    def on_event(self, turn: _CartesiaContext, event: UtteranceEvent) -> None:
        self.connection.post(*turn.replies.to(event))

    def on_end(self, turn: _CartesiaContext) -> None:
        utterance = turn.utterance
        if utterance.error:
            self._report(utterance.error, turn.replies.context_id, utterance.request.id, continues=turn.continues)
        elif utterance.reason is not Reason.CANCELLED:
            self.connection.post(turn.replies.done(utterance))

    def _find_open(self, context_id: str | None) -> _CartesiaContext | None:
        """The context of that id that still takes text."""
        named = (turn for turn in self.turns if turn.channel == context_id)
        return next((turn for turn in named if turn.continues and takes_text(turn.utterance)), None)

    def _open(self, fields: JsonObject) -> _CartesiaContext:
        opening = parse(_ContextOpening, fields)
        check_format_fields(encoding := opening.encoding(), self._websocket.query_params, fields)
        delay = DEFAULT_BUFFER_MS if opening.max_buffer_delay_ms is None else opening.max_buffer_delay_ms
        utterance = self.speak(opening.options(self.service, max_buffer_ms=delay), CANCELLING_AGENT, encoding)
        # An id is a channel, since two streams under one id could not be told apart.
        self.begin(
            context := _CartesiaContext(
                utterance, ContextReplies(opening.context_id), delay == 0, channel=opening.context_id
            )
        )
        return context

    def _write(self, context: _CartesiaContext, message: _ContextMessage) -> None:
        utterance = context.utterance
        utterance.push_text(message.transcript)
        context.replies.words.transcript += message.transcript
        if message.flush or context.unbuffered:
            utterance.flush(acknowledge=bool(message.flush))
        if not message.continues:
            context.continues = False
            utterance.end_input()

    def _cancel(self, context_id: str) -> None:
        """Pipecat also cancels contexts that are over, which is no mistake."""
        for context in [turn for turn in self.turns if turn.channel == context_id]:
            self.end(context)

    def _report(self, error: TTSError, context_id: str | None, request_id: str, *, continues: bool) -> None:
        if context_id not in self._failed:
            self.connection.post(error_reply(error, context_id, request_id))
            if continues:
                self._failed.append(context_id)
