"""The native socket, `WS /v1/stream`. JSON text frames carry control, and binary frames carry audio."""

import time
from collections import deque
from dataclasses import dataclass, field

from fastapi import APIRouter, WebSocket
from pydantic import BaseModel, ConfigDict, Field

from tts_server.api.dialects.base import Speed, text_at, warnings_of
from tts_server.api.dialects.native.rest import SpeechRequest
from tts_server.api.errors import OutOfOrder, describe
from tts_server.api.transport.conversation import Turn
from tts_server.api.transport.format_fields import check_format_fields
from tts_server.api.transport.websocket import JsonObject, SocketFrame, WebSocketConversation
from tts_server.audio.playhead import Playhead
from tts_server.errors import InvalidInput, TTSError, Unauthorized
from tts_server.speech.events import Reason, SegmentStarted, UtteranceEvent, WordsTimed
from tts_server.speech.options import Options, parse
from tts_server.speech.request import SOCKET
from tts_server.speech.timeline import Timeline
from tts_server.timing import to_ms, word_in_json

router = APIRouter()

REMEMBERED_TURNS = 32
MAX_ID_LENGTH = 128
ROUNDING_SECONDS = 0.001

TurnId = str | int


class _TextMessage(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)
    text: str
    voice: str | None = None
    speed: Speed | None = None


class _CancelMessage(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)
    played_ms: float | None = Field(None, ge=0)


@dataclass(eq=False)
class _TurnRecord:
    """What is remembered of a turn once it is over. Its utterance would take ten times the memory."""

    id: TurnId
    takes_text: bool
    """The client has yet to send `end`. Text for a turn that is over was already on its way, and is no mistake."""
    timeline: Timeline = field(default_factory=Timeline)
    """Empty for a turn that was refused."""


@dataclass(eq=False)
class _NativeTurn(Turn):
    record: _TurnRecord


@router.websocket("/v1/stream")
async def stream(websocket: WebSocket) -> None:
    await _NativeConversation(websocket).run()


class _NativeConversation(WebSocketConversation[_NativeTurn]):
    def __init__(self, websocket: WebSocket) -> None:
        super().__init__(websocket)
        self._ended: deque[_TurnRecord] = deque(maxlen=REMEMBERED_TURNS)
        self._latest_opened: _TurnRecord | None = None
        self._playback = _ClientPlayback()

    def key_in(self, message: JsonObject) -> str:
        if message.get("type") != "auth" or not isinstance(key := message.get("key"), str):
            raise Unauthorized('This server needs an API key. Send {"type": "auth", "key": KEY} first.')
        return key

    def voices_in(self, message: JsonObject) -> list[str | None]:
        cast = message.get("cast")
        in_cast = [text_at(cast, speaker) for speaker in cast] if isinstance(cast, dict) else []
        return [text_at(message, "voice"), text_at(message, "dialogue_voice"), *in_cast]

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
            self._cancel(turn_id, parse(_CancelMessage, fields).played_ms)
        elif kind != "auth":
            message_types = "speak, start, text, flush, end, cancel, auth"
            raise InvalidInput(f"The message's type must be one of: {message_types}.", code="unknown_type")

    def on_bad_message(self, message: JsonObject | None, error: TTSError) -> None:
        about = {"id": message["id"]} if message and _is_id(message.get("id")) else {}
        self.connection.post({"type": "error", **about, **describe(error)})

    def error_message(self, error: TTSError) -> SocketFrame:
        return {"type": "error", **describe(error)}

    def on_start(self, turn: _NativeTurn) -> None:
        self._playback.start(turn.record)
        request = turn.utterance.request
        encoding = {"format": request.encoding.name, "sample_rate": request.encoding.sample_rate}
        self.connection.post({"type": "started", "id": turn.record.id, "request_id": request.id, **encoding})

    def on_event(self, turn: _NativeTurn, event: UtteranceEvent) -> None:
        turn_id = turn.record.id
        if isinstance(event, bytes):
            self._playback.receive(turn.utterance.output.sent)
            self.connection.post(event)
        elif isinstance(event, SegmentStarted):
            segment = event.segment
            place = {"text_start": segment.text_start, "text_end": segment.text_end, "start_ms": to_ms(segment.start)}
            check = {"takes": segment.takes, "doubt": segment.doubt}
            self.connection.post({"type": "segment", "id": turn_id, "text": segment.text, **place, **check})
        elif isinstance(event, WordsTimed):
            self.connection.post({"type": "words", "id": turn_id, "words": [*map(word_in_json, event.words)]})

    def on_end(self, turn: _NativeTurn) -> None:
        utterance, output = turn.utterance, turn.utterance.output
        first = None if output.first_audio is None else to_ms(output.first_audio)
        times = {"audio_ms": to_ms(output.sent), "first_audio_ms": first}
        self._post_done(turn.record, utterance.reason, utterance.error, **times, **warnings_of(utterance))

    def _open(self, turn_id: TurnId | None, fields: JsonObject, *, takes_text: bool) -> None:
        if any(turn.record.id == turn_id for turn in self.turns):
            raise OutOfOrder("That id is still in use. Wait for its done, or choose another.")
        latest = self._latest_opened
        if turn_id is None and takes_text and latest and latest.takes_text and self._turn_of(latest):
            raise OutOfOrder("An utterance is already open. Send end first, or give each an id.")
        request_id = self.new_request_id()
        record = _TurnRecord(request_id if turn_id is None else turn_id, takes_text)
        try:
            options = parse(Options if takes_text else SpeechRequest, fields)
            text = options.text if isinstance(options, SpeechRequest) else None
            check_format_fields(encoding := options.encoding(), self._websocket.query_params)
            utterance = self.speak(options, SOCKET, encoding, text, request_id=request_id)
            record.timeline = utterance.output.timeline
            self.begin(_NativeTurn(utterance, record))
        except TTSError as error:
            self.report(error, request_id)
            self._post_done(record, Reason.ERROR, error, audio_ms=0, first_audio_ms=None)
        if takes_text:
            self._latest_opened = record

    def _write(self, kind: str, turn_id: TurnId | None, fields: JsonObject) -> None:
        record = self._latest_opened if turn_id is None else self._find(turn_id)
        if record is None or not record.takes_text:
            raise OutOfOrder(f"'{kind}' needs an open utterance. Send start first, and nothing after end.")
        record.takes_text = kind != "end"
        if (turn := self._turn_of(record)) is None or turn.utterance.reason:
            return
        if kind == "end":
            turn.utterance.end_input()
        elif kind == "flush":
            turn.utterance.flush()
        else:
            check_format_fields(turn.utterance.request.encoding, fields)
            self._push(turn, parse(_TextMessage, fields))

    def _push(self, turn: _NativeTurn, message: _TextMessage) -> None:
        if message.voice is not None or message.speed:
            voices = self.service.voices_for(turn.utterance.request.caller)
            voice = None if message.voice is None else voices.find(message.voice).name
            turn.utterance.change(voice=voice, speed=message.speed)
        turn.utterance.push_text(message.text)
        if turn.utterance.reason:
            self.end(turn)

    def _cancel(self, turn_id: TurnId | None, played_ms: float | None) -> None:
        played = None if played_ms is None else played_ms / 1000
        record, played = self._turn_being_heard(played) if turn_id is None else (self._find(turn_id), played)
        for turn in [turn for turn in self.turns if turn_id in (None, turn.record.id)]:
            self.end(turn)
        heard = ""
        if record:
            heard = record.timeline.text_heard(self._playback.played(record) if played is None else played)
            self._playback.drop(None if turn_id is None else record)
        self.connection.post({"type": "cancelled", "id": record.id if record else turn_id, "heard_text": heard})

    def _turn_being_heard(self, played: float | None) -> tuple[_TurnRecord | None, float | None]:
        """The turn that the listener is at. Time that was played past its end belongs to those after it."""
        record = self._playback.playing() or (self.turns[0].record if self.turns else self._playback.latest)
        while record and played and (over := played - record.timeline.duration) > ROUNDING_SECONDS:
            if not ((following := self._playback.after(record)) and following.timeline.duration):
                break
            record, played = following, over
        return record, played

    def _find(self, turn_id: TurnId) -> _TurnRecord | None:
        records = (*(turn.record for turn in self.turns), *reversed(self._ended))
        return next((record for record in records if record.id == turn_id), None)

    def _turn_of(self, record: _TurnRecord) -> _NativeTurn | None:
        return next((turn for turn in self.turns if turn.record is record), None)

    def _post_done(self, record: _TurnRecord, reason: Reason | None, error: TTSError | None, **more: object) -> None:
        self._ended.append(record)
        doubts = {"doubtful_segments": doubtful} if (doubtful := record.timeline.doubtful) else {}
        failure = {"error": describe(error)} if error else {}
        self.connection.post({"type": "done", "id": record.id, "reason": reason, **more, **doubts, **failure})


def _is_id(value: object) -> bool:
    return len(value) <= MAX_ID_LENGTH if isinstance(value, str) else type(value) is int


@dataclass
class _TurnAudio:
    turn: _TurnRecord
    seconds: float = 0.0


class _ClientPlayback:
    """A model of the client's player, which tells how much of a cancelled turn was heard.

    It plays the turns' audio one after another, and stands still when it has nothing to play.
    """

    def __init__(self) -> None:
        self._playhead = Playhead()
        self._queue: deque[_TurnAudio] = deque(maxlen=REMEMBERED_TURNS)

    @property
    def latest(self) -> _TurnRecord | None:
        return self._queue[-1].turn if self._queue else None

    def start(self, turn: _TurnRecord) -> None:
        self._queue.append(_TurnAudio(turn))

    def receive(self, total_seconds: float) -> None:
        """Note that the latest turn now has this much audio."""
        audio = self._queue[-1]
        self._playhead.add(total_seconds - audio.seconds, time.monotonic())
        audio.seconds = total_seconds

    def playing(self) -> _TurnRecord | None:
        return next((audio.turn for audio, unplayed in self._unplayed() if unplayed), None)

    def after(self, turn: _TurnRecord) -> _TurnRecord | None:
        turns = [audio.turn for audio in self._queue]
        return turns[turns.index(turn) + 1] if turn in turns[:-1] else None

    def played(self, turn: _TurnRecord) -> float:
        """The seconds of a turn that have been played. A turn that is no longer remembered was played to its end."""
        return next((audio.seconds - left for audio, left in self._unplayed() if audio.turn is turn), float("inf"))

    def drop(self, turn: _TurnRecord | None) -> None:
        """Throw away what is left of one turn, or of all."""
        for audio, unplayed in self._unplayed():
            if turn in (None, audio.turn):
                audio.seconds -= unplayed
                self._playhead.take_back(unplayed)

    def _unplayed(self) -> list[tuple[_TurnAudio, float]]:
        lead, found = self._playhead.lead, []
        for audio in reversed(self._queue):
            found.append((audio, min(lead, audio.seconds)))
            lead -= found[-1][1]
        return found[::-1]
