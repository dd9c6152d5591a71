"""`WS /v1/stream`: JSON text frames carry control, and binary frames carry audio."""

import itertools
import time
from collections import deque
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from fastapi import APIRouter, WebSocket
from pydantic import BaseModel, ConfigDict, Field

from tts_server.api.access import authenticate
from tts_server.api.errors import describe
from tts_server.api.native import SpeechRequest
from tts_server.api.requests import service_of
from tts_server.api.sockets import POLICY_VIOLATION, Socket
from tts_server.errors import InvalidInput, Overloaded, TTSError, Unauthorized
from tts_server.speech.delivery import SOCKET
from tts_server.speech.events import Reason, SegmentStarted
from tts_server.speech.options import Options, parse
from tts_server.speech.script import Script
from tts_server.speech.signal import Signal
from tts_server.speech.utterance import Utterance

router = APIRouter()

MOST_UNFINISHED_TURNS = 128
REMEMBERED_TURNS = 32
MAX_ID_LENGTH = 128

TurnId = str | int


class _Text(BaseModel):
    model_config = ConfigDict(strict=True)
    text: str


class _Cancel(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)
    played_ms: float | None = Field(None, ge=0)


class _Input(Enum):
    OPEN = auto()
    ENDED = auto()
    DROPPED = auto()
    """The utterance is over, and text that was already on its way is no mistake of the client's."""


@dataclass(eq=False)
class _Turn:
    id: TurnId
    input: _Input
    utterance: Utterance | None = None
    script: Script | None = None
    sounded_at: float | None = None


@router.websocket("/v1/stream")
async def stream(websocket: WebSocket) -> None:
    await websocket.accept()
    await _Conversation(websocket).run()


class _Conversation:
    def __init__(self, websocket: WebSocket) -> None:
        self._socket = Socket(websocket)
        self._service = service_of(websocket)
        self._request_id: str = websocket.state.request_id
        self._needs_key = websocket.state.owner is None
        self._numbers = itertools.count(1)
        self._unfinished: dict[TurnId, _Turn] = {}
        self._finished: deque[_Turn] = deque(maxlen=REMEMBERED_TURNS)
        self._open: _Turn | None = None
        self._latest_started: _Turn | None = None
        self._changed = Signal()

    async def run(self) -> None:
        try:
            await self._socket.run(self._listen(), self._speak_in_order())
        finally:
            for turn in list(self._unfinished.values()):
                self._finish(turn)

    async def _listen(self) -> None:
        if self._needs_key and not await self._authenticate():
            return
        while True:
            message: dict[str, Any] = {}
            try:
                message = await self._socket.receive()
                self._handle(message)
            except InvalidInput as error:
                about = {"id": message["id"]} if _is_id(message.get("id")) else {}
                self._socket.post({"type": "error", **about, **describe(error)})

    async def _authenticate(self) -> bool:
        message = await self._socket.receive_credentials(self._service.settings.client_timeout)
        key = message.get("key")
        try:
            if message.get("type") != "auth" or not isinstance(key, str):
                raise Unauthorized('This server needs an API key. Send {"type": "auth", "key": KEY} first.')
            authenticate(self._service.settings, key)
        except Unauthorized as error:
            self._socket.post({"type": "error", **describe(error)})
            self._socket.close(POLICY_VIOLATION)
            return False
        return True

    def _handle(self, message: dict[str, Any]) -> None:
        kind, turn_id = message.get("type"), message.get("id")
        fields = {name: value for name, value in message.items() if name not in ("type", "id")}
        if turn_id is not None and not _is_id(turn_id):
            raise InvalidInput(f"An id must be a string of at most {MAX_ID_LENGTH} characters, or a whole number.")
        if kind in ("speak", "start"):
            self._begin(turn_id, fields, whole=kind == "speak")
        elif kind in ("text", "flush", "end"):
            self._write(kind, turn_id, fields)
        elif kind == "cancel":
            self._cancel(turn_id, parse(_Cancel, fields).played_ms)
        elif kind != "auth":
            message_types = "speak, start, text, flush, end, cancel, auth"
            raise InvalidInput(f"The message's type must be one of: {message_types}.", code="unknown_type")

    def _begin(self, turn_id: TurnId | None, fields: dict[str, Any], *, whole: bool) -> None:
        if turn_id in self._unfinished:
            raise _out_of_order("That id is still in use. Wait for its done, or choose another.")
        if turn_id is None and not whole and self._open and self._open.input is _Input.OPEN:
            raise _out_of_order("An utterance is already open. Send end first, or give each an id.")
        request_id = f"{self._request_id}-{next(self._numbers)}"
        turn = _Turn(request_id if turn_id is None else turn_id, _Input.ENDED if whole else _Input.OPEN)
        self._unfinished[turn.id] = turn
        if not whole:
            self._open = turn
        try:
            if len(self._unfinished) > MOST_UNFINISHED_TURNS:
                raise Overloaded(f"{MOST_UNFINISHED_TURNS} utterances already wait on this socket. Wait for a done.")
            if whole:
                request = parse(SpeechRequest, fields)
                turn.utterance = self._service.speak(request.text, request, SOCKET, request.encoding(), request_id)
            else:
                options = parse(Options, fields)
                turn.utterance, turn.script = self._service.speak_as_written(
                    options, SOCKET, options.encoding(), request_id
                )
        except TTSError as error:
            self._finish(turn, error)
        self._changed.notify()

    def _write(self, kind: str, turn_id: TurnId | None, fields: dict[str, Any]) -> None:
        turn = self._open if turn_id is None else self._find(turn_id)
        if turn is None or turn.input is _Input.ENDED:
            raise _out_of_order(f"'{kind}' needs an open utterance. Send start first, and nothing after end.")
        if kind == "end":
            turn.input = _Input.ENDED
            if turn.script:
                turn.script.end()
        elif turn.script and turn.input is _Input.OPEN:
            if kind == "flush":
                turn.script.flush()
                return
            text = parse(_Text, fields).text
            try:
                turn.script.add(text)
            except TTSError as error:
                self._finish(turn, error)

    def _cancel(self, turn_id: TurnId | None, played_ms: float | None) -> None:
        if turn_id is None:
            stopped = list(self._unfinished.values())
            turn = stopped[0] if stopped else self._latest_started
        else:
            turn = self._find(turn_id)
            stopped = [turn] if turn else []
        for each in stopped:
            self._finish(each)
        heard = ""
        if turn and turn.utterance and turn.sounded_at is not None:
            played = time.monotonic() - turn.sounded_at if played_ms is None else played_ms / 1000
            heard = turn.utterance.text_heard(played)
        self._socket.post({"type": "cancelled", "id": turn.id if turn else turn_id, "heard_text": heard})

    def _find(self, turn_id: TurnId) -> _Turn | None:
        finished = (turn for turn in reversed(self._finished) if turn.id == turn_id)
        return self._unfinished.get(turn_id) or next(finished, None)

    async def _speak_in_order(self) -> None:
        while True:
            await self._changed.until(lambda: self._unfinished)
            turn = next(iter(self._unfinished.values()))
            assert turn.utterance
            try:
                async with turn.utterance:
                    await self._relay(turn, turn.utterance)
            except TTSError as error:
                self._finish(turn, error)
            self._finish(turn)

    async def _relay(self, turn: _Turn, utterance: Utterance) -> None:
        if utterance.reason is None:
            self._latest_started = turn
            encoding = {"format": utterance.encoding.name, "sample_rate": utterance.encoding.sample_rate}
            self._socket.post({"type": "started", "id": turn.id, "request_id": utterance.request_id, **encoding})
        async for event in utterance:
            if isinstance(event, SegmentStarted):
                segment = event.segment
                place = {"text_start": segment.text_start, "text_end": segment.text_end, "start_ms": _ms(segment.start)}
                self._socket.post({"type": "segment", "id": turn.id, "text": segment.text, **place})
            elif isinstance(event, bytes):
                turn.sounded_at = turn.sounded_at or time.monotonic()
                self._socket.post(event)
                await self._socket.drained()

    def _finish(self, turn: _Turn, error: TTSError | None = None) -> None:
        """End the turn if it has not ended, and send its one `done`."""
        if self._unfinished.get(turn.id) is not turn:
            return
        del self._unfinished[turn.id]
        self._finished.append(turn)
        if turn.input is _Input.OPEN:
            turn.input = _Input.DROPPED
        done = {"type": "done", "id": turn.id, "reason": Reason.ERROR, "audio_ms": 0, "first_audio_ms": None}
        if utterance := turn.utterance:
            if error:
                utterance.fail(error)
            utterance.cancel()
            error = utterance.error
            first_audio_ms = None if utterance.first_audio is None else _ms(utterance.first_audio)
            done.update(reason=utterance.reason, audio_ms=_ms(utterance.duration), first_audio_ms=first_audio_ms)
        self._socket.post({**done, "error": describe(error)} if error else done)


def _is_id(value: object) -> bool:
    return len(value) <= MAX_ID_LENGTH if isinstance(value, str) else type(value) is int


def _out_of_order(message: str) -> InvalidInput:
    return InvalidInput(message, code="out_of_order")


def _ms(seconds: float) -> int:
    return round(seconds * 1000)
