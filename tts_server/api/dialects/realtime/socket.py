"""The Realtime socket, `WS /v1/realtime`, on which each response is a turn.

Pipecat asks for a response for each sentence, all at once. They are spoken in order, so that a call takes one slot.
"""

from dataclasses import dataclass, replace

from fastapi import APIRouter, WebSocket

from tts_server.api.dialects.base import CANCELLING_AGENT, MODEL_ID, voice_at
from tts_server.api.dialects.openai import openai_error_body
from tts_server.api.dialects.realtime.client_events import (
    MAX_ID_LENGTH,
    ONLY_READS,
    ClientEvent,
    ResponseRequest,
    SpeechSettings,
)
from tts_server.api.dialects.realtime.server_events import ResponseEvents, ServerEvent, new_id, server_event
from tts_server.api.errors import concerns_one_request
from tts_server.api.transport.conversation import Turn
from tts_server.api.transport.requests import voices_of
from tts_server.api.transport.websocket import JsonObject, KeyedConversation
from tts_server.errors import InvalidInput, TTSError
from tts_server.speech.events import UtteranceEvent
from tts_server.speech.options import parse

router = APIRouter()

EVENT_TYPES = ("session.update", "response.create", "response.cancel")
_RESPONSE = replace(CANCELLING_AGENT, ends_with_pause=True)


@dataclass(eq=False)
class _ResponseTurn(Turn):
    events: ResponseEvents


@router.websocket("/v1/realtime")
async def read_aloud(websocket: WebSocket) -> None:
    await _RealtimeConversation(websocket).run()


class _RealtimeConversation(KeyedConversation[_ResponseTurn]):
    def __init__(self, websocket: WebSocket) -> None:
        super().__init__(websocket)
        # The beta's events have other names, so its client would wait for audio for ever.
        if "realtime=v1" in websocket.headers.get("openai-beta", ""):
            raise InvalidInput("The Realtime API's beta is not offered. Use client.realtime, not client.beta.realtime.")
        self._session_id = new_id("sess")
        self._settings = SpeechSettings()
        self._update_session(dict(websocket.query_params), "session.created")

    def voices_in(self, message: JsonObject) -> list[str | None]:
        return [voice_at(message, part, "audio", "output", "voice") for part in ("session", "response")]

    def on_message(self, message: JsonObject) -> None:
        if (kind := message.get("type")) not in EVENT_TYPES:
            advice = f"The event's type must be one of: {', '.join(EVENT_TYPES)}."
            raise InvalidInput(f"{ONLY_READS}, from response.input. {advice}", code="unknown_type", field="type")
        event = parse(ClientEvent, message)
        if kind == "session.update":
            self._update_session(event.session or {}, "session.updated")
        elif kind == "response.create":
            self._create_response(event.response or {})
        elif not self._cancel_responses(event.response_id):
            # A cancel often crosses its response's end, so this is no refusal. Clients know it by its code.
            late = InvalidInput("No such response is in progress.", code="response_cancel_not_active")
            self.connection.post(self.error_message(late, message))

    def on_bad_message(self, message: JsonObject | None, error: TTSError) -> None:
        if concerns_one_request(error):
            self.connection.post(self.error_message(error, message))
        else:
            self.hang_up(error)

    def error_message(self, error: TTSError, cause: JsonObject | None = None) -> ServerEvent:
        given = (cause or {}).get("event_id")
        event_id = given[:MAX_ID_LENGTH] if isinstance(given, str) else None
        return server_event("error", error={**openai_error_body(error)["error"], "event_id": event_id})

    def on_start(self, turn: _ResponseTurn) -> None:
        self.connection.post(*turn.events.started())

    def on_event(self, turn: _ResponseTurn, event: UtteranceEvent) -> None:
        self.connection.post(*turn.events.to(event))

    def on_end(self, turn: _ResponseTurn) -> None:
        self.connection.post(*turn.events.ended(turn.utterance))

    def _update_session(self, fields: JsonObject, reply_type: str) -> None:
        settings = self._settings.changed_by(fields)
        output = {**settings.audio_output(voices_of(self._websocket)), "speed": settings.speed}
        self._settings = settings
        kind = {"object": "realtime.session", "type": "realtime", "model": MODEL_ID, "output_modalities": ["audio"]}
        session = {**kind, "id": self._session_id, "instructions": settings.instructions, "audio": {"output": output}}
        self.connection.post(server_event(reply_type, session=session))

    def _create_response(self, fields: JsonObject) -> None:
        request, settings = parse(ResponseRequest, fields), self._settings.changed_by(fields)
        text = request.text()
        events = ResponseEvents(request.metadata, settings.audio_output(voices_of(self._websocket)))
        utterance = self.speak(settings.options(), _RESPONSE, settings.format.encoding())
        self.connection.post(events.created())
        self.begin(_ResponseTurn(utterance, events))
        # It is pushed as on the other sockets, where a chat model's wrong tag is a warning and no refusal.
        utterance.push_text(text)
        utterance.end_input()

    def _cancel_responses(self, response_id: str | None) -> bool:
        """Cancel one response, or all if none is named. Returns whether there was any."""
        turns = [turn for turn in self.turns if response_id in (None, turn.events.response_id)]
        for turn in turns:
            self.end(turn)
        return bool(turns)
