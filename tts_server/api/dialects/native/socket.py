"""`WS /v1/stream`: JSON text frames carry control, and binary frames carry audio."""

from collections import deque
from dataclasses import dataclass

from fastapi import APIRouter, WebSocket
from pydantic import BaseModel, ConfigDict, Field

from tts_server.alignment.timing import to_ms, word_in_json
from tts_server.api.dialects.native.player import Player
from tts_server.api.dialects.native.rest import SpeechRequest
from tts_server.api.dialects.vendors import Speed
from tts_server.api.errors import OutOfOrder, describe
from tts_server.api.transport.conversation import Turn
from tts_server.api.transport.websocket import Frame, JsonObject, WebSocketConversation
from tts_server.errors import InvalidInput, TTSError, Unauthorized
from tts_server.speech.events import Event, Reason, SegmentStarted, WordsTimed
from tts_server.speech.options import Options, parse
from tts_server.speech.request import SOCKET

router = APIRouter()

REMEMBERED_TURNS = 32
MAX_ID_LENGTH = 128
ROUNDING = 0.001

TurnId = str | int


class _Text(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)
    text: str
    voice: str | None = None
    speed: Speed | None = None


class _Cancel(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)
    played_ms: float | None = Field(None, ge=0)


@dataclass(eq=False)
class _Turn(Turn):
    id: TurnId
    takes_text: bool
    """The client has yet to send `end`. Text for a turn that is over was already on its way, and is no mistake."""


@dataclass(eq=False)
class _Refused:
    id: TurnId
    takes_text: bool


@router.websocket("/v1/stream")
async def stream(websocket: WebSocket) -> None:
    await _NativeConversation(websocket).run()


class _NativeConversation(WebSocketConversation[_Turn]):
    def __init__(self, websocket: WebSocket) -> None:
        super().__init__(websocket)
        self._ended: deque[_Turn | _Refused] = deque(maxlen=REMEMBERED_TURNS)
        self._latest_opened: _Turn | _Refused | None = None
        self._player: Player[_Turn] = Player(REMEMBERED_TURNS)

    def key_in(self, message: JsonObject) -> str:
        if message.get("type") != "auth" or not isinstance(key := message.get("key"), str):
            raise Unauthorized('This server needs an API key. Send {"type": "auth", "key": KEY} first.')
        return key

    def on_message(self, message: JsonObject) -> None:
        kind, turn_id = message.get("type"), message.get("id")
        fields = {name: value for name, value in message.items() if name not in ("type", "id")}
        if turn_id is not None and not _is_id(turn_id):
            raise InvalidInput(f"An id must be a string of at most {MAX_ID_LENGTH} characters, or a whole number.")
        if kind in ("speak", "start"):
            self._open(turn_id, fields, takes_text=kind == "start")
        elif kind in ("text", "flush", "end"):
            self._write(kind, turn_id, fields)
        elif kind == "cancel":
            self._cancel(turn_id, parse(_Cancel, fields).played_ms)
        elif kind != "auth":
            message_types = "speak, start, text, flush, end, cancel, auth"
            raise InvalidInput(f"The message's type must be one of: {message_types}.", code="unknown_type")

    def on_bad_message(self, message: JsonObject | None, error: TTSError) -> None:
        about = {"id": message["id"]} if message and _is_id(message.get("id")) else {}
        self.connection.post({"type": "error", **about, **describe(error)})

    def error_message(self, error: TTSError) -> Frame:
        return {"type": "error", **describe(error)}

    def on_start(self, turn: _Turn) -> None:
        self._player.start(turn)
        request = turn.utterance.request
        encoding = {"format": request.encoding.name, "sample_rate": request.encoding.sample_rate}
        self.connection.post({"type": "started", "id": turn.id, "request_id": request.id, **encoding})

    def on_event(self, turn: _Turn, event: Event) -> None:
        if isinstance(event, bytes):
            self._player.receive(turn.utterance.output.sent)
            self.connection.post(event)
        elif isinstance(event, SegmentStarted):
            segment = event.segment
            place = {"text_start": segment.text_start, "text_end": segment.text_end, "start_ms": to_ms(segment.start)}
            check = {"takes": segment.takes, "doubt": segment.doubt}
            self.connection.post({"type": "segment", "id": turn.id, "text": segment.text, **place, **check})
        elif isinstance(event, WordsTimed):
            self.connection.post({"type": "words", "id": turn.id, "words": [*map(word_in_json, event.words)]})

    def on_end(self, turn: _Turn) -> None:
        utterance, output = turn.utterance, turn.utterance.output
        self._post_done(turn, utterance.reason, utterance.error, output.sent, output.first_audio)

    def _open(self, turn_id: TurnId | None, fields: JsonObject, *, takes_text: bool) -> None:
        if any(turn.id == turn_id for turn in self.turns):
            raise OutOfOrder("That id is still in use. Wait for its done, or choose another.")
        latest = self._latest_opened
        if turn_id is None and takes_text and latest and latest.takes_text and latest in self.turns:
            raise OutOfOrder("An utterance is already open. Send end first, or give each an id.")
        request_id = self.new_request_id()
        turn_id = request_id if turn_id is None else turn_id
        turn: _Turn | _Refused
        try:
            options = parse(Options if takes_text else SpeechRequest, fields)
            text = options.text if isinstance(options, SpeechRequest) else None
            utterance = self.speak(options, SOCKET, options.encoding(), text, request_id=request_id)
            self.begin(turn := _Turn(utterance, turn_id, takes_text))
        except TTSError as error:
            self._post_done(turn := _Refused(turn_id, takes_text), Reason.ERROR, error, 0, None)
        if takes_text:
            self._latest_opened = turn

    def _write(self, kind: str, turn_id: TurnId | None, fields: JsonObject) -> None:
        turn = self._latest_opened if turn_id is None else self._find(turn_id)
        if turn is None or not turn.takes_text:
            raise OutOfOrder(f"'{kind}' needs an open utterance. Send start first, and nothing after end.")
        turn.takes_text = kind != "end"
        if isinstance(turn, _Refused) or turn.utterance.reason:
            return
        if kind == "end":
            turn.utterance.end_input()
        elif kind == "flush":
            turn.utterance.flush()
        else:
            self._push(turn, parse(_Text, fields))

    def _push(self, turn: _Turn, message: _Text) -> None:
        if message.voice is not None or message.speed:
            voice = None if message.voice is None else self.service.engine.voices.find(message.voice).name
            turn.utterance.change(voice=voice, speed=message.speed)
        turn.utterance.push_text(message.text)
        if turn.utterance.reason:
            self.end(turn)

    def _cancel(self, turn_id: TurnId | None, played_ms: float | None) -> None:
        played = None if played_ms is None else played_ms / 1000
        turn, played = self._turn_in_the_ear(played) if turn_id is None else (self._find(turn_id), played)
        for each in [each for each in self.turns if turn_id in (None, each.id)]:
            self.end(each)
        heard = ""
        if isinstance(turn, _Turn):
            heard = turn.utterance.output.text_heard(self._player.played(turn) if played is None else played)
            self._player.drop(None if turn_id is None else turn)
        self.connection.post({"type": "cancelled", "id": turn.id if turn else turn_id, "heard_text": heard})

    def _turn_in_the_ear(self, played: float | None) -> tuple[_Turn | None, float | None]:
        """The one that the listener is at. Time that was played past its end belongs to those after it."""
        turn = self._player.playing() or next(iter(self.turns), self._player.latest)
        while turn and played and (over := played - turn.utterance.output.duration) > ROUNDING:
            if not ((following := self._player.after(turn)) and following.utterance.output.duration):
                break
            turn, played = following, over
        return turn, played

    def _find(self, turn_id: TurnId) -> _Turn | _Refused | None:
        return next((turn for turn in (*self.turns, *reversed(self._ended)) if turn.id == turn_id), None)

    def _post_done(
        self, turn: _Turn | _Refused, reason: Reason | None, error: TTSError | None, audio: float, first: float | None
    ) -> None:
        self._ended.append(turn)
        times = {"audio_ms": to_ms(audio), "first_audio_ms": None if first is None else to_ms(first)}
        doubtful = turn.utterance.output.timeline.doubtful if isinstance(turn, _Turn) else 0
        doubts = {"doubtful_segments": doubtful} if doubtful else {}
        failure = {"error": describe(error)} if error else {}
        self.connection.post({"type": "done", "id": turn.id, "reason": reason, **times, **doubts, **failure})


def _is_id(value: object) -> bool:
    return len(value) <= MAX_ID_LENGTH if isinstance(value, str) else type(value) is int
