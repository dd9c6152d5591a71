"""`WS /v1/speak`: a turn is the text up to a Flush, and its audio comes in binary frames with no label."""

import itertools
import uuid
from dataclasses import dataclass

from fastapi import APIRouter, WebSocket

from tts_server.api.dialects.base import CANCELLING_AGENT, MODEL_ID, takes_text
from tts_server.api.dialects.deepgram.errors import problem_frame
from tts_server.api.dialects.deepgram.options import SocketQuery
from tts_server.api.dialects.deepgram.rest import DeepgramSpeechRequest
from tts_server.api.errors import OutOfOrder, concerns_one_request
from tts_server.api.transport.conversation import Turn
from tts_server.api.transport.websocket import JsonObject, KeyedConversation, SocketFrame
from tts_server.errors import InvalidInput, TTSError
from tts_server.speech.events import Reason, SpeechEvent
from tts_server.speech.options import parse

router = APIRouter()

_MODEL = {"model_name": MODEL_ID, "model_version": "1", "model_uuid": str(uuid.uuid5(uuid.NAMESPACE_OID, MODEL_ID))}


@dataclass(eq=False)
class _DeepgramTurn(Turn):
    flushed: bool = False
    """The client waits for a Flushed."""


@router.websocket("/v1/speak")
async def speak_on_socket(websocket: WebSocket) -> None:
    await _DeepgramConversation(websocket).run()


class _DeepgramConversation(KeyedConversation[_DeepgramTurn]):
    def __init__(self, websocket: WebSocket) -> None:
        super().__init__(websocket)
        query = parse(SocketQuery, dict(websocket.query_params))
        self._options = query.options(self.service.engine.voices)
        self._encoding = query.audio_encoding()
        self._unflushed: _DeepgramTurn | None = None
        """It stays here if it fails, so that the rest of its text is dropped."""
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
            self._write(parse(DeepgramSpeechRequest, message).text)
        elif kind == "Flush":
            self._flush()
        else:
            self._close()

    def on_bad_message(self, message: JsonObject | None, error: TTSError) -> None:
        if concerns_one_request(error):
            self.connection.post(problem_frame("Warning", error))
        else:
            self.hang_up(error)

    def error_message(self, error: TTSError) -> SocketFrame:
        return problem_frame("Error", error)

    def on_event(self, turn: _DeepgramTurn, event: SpeechEvent) -> None:
        if isinstance(event, bytes):
            self.connection.post(event)

    def on_end(self, turn: _DeepgramTurn) -> None:
        if turn.utterance.reason is Reason.CANCELLED:  # Pipecat would give a late Flushed to its next turn.
            return
        if error := turn.utterance.error:
            # The SDK and Pipecat know only the first, and LiveKit fails a turn only on the second.
            self.connection.post(problem_frame("Warning", error), problem_frame("Error", error))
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
        """With no text waiting it makes an empty turn, so that its Flushed comes after the audio of earlier ones."""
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
