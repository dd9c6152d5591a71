"""The `stream-input` socket, which speaks one text, and `multi-stream-input`, which has a context for each turn."""

import asyncio
import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from fastapi import APIRouter, WebSocket
from pydantic import AliasChoices, ConfigDict, Field

from tts_server.api.access import authenticate
from tts_server.api.aliases import resolve_voice
from tts_server.api.dialect import ForeignModel
from tts_server.api.elevenlabs.context import Context
from tts_server.api.elevenlabs.errors import error_frame
from tts_server.api.elevenlabs.options import DEFAULT_FORMAT, Tuning, VoiceSettings, encoding_of
from tts_server.api.elevenlabs.track import Track
from tts_server.api.requests import service_of
from tts_server.api.sockets import POLICY_VIOLATION, Socket
from tts_server.errors import InvalidInput, Overloaded, TTSError, Unauthorized
from tts_server.speech.events import Reason
from tts_server.speech.options import parse

router = APIRouter(prefix="/v1/text-to-speech/{voice_id}")

MOST_CONTEXTS = 32
MAX_ID_LENGTH = 256
ID_KEYS = ("context_id", "contextId")


class _Query(Tuning):
    model_config = ConfigDict(strict=False)

    output_format: str = DEFAULT_FORMAT
    auto_mode: bool = False
    inactivity_timeout: float = Field(20, gt=0, le=180)


class _Message(ForeignModel):
    context_id: str | None = Field(None, max_length=MAX_ID_LENGTH, validation_alias=AliasChoices(*ID_KEYS))
    text: str | None = None
    voice_settings: VoiceSettings | None = None
    flush: bool | None = None
    close_context: bool | None = None
    close_socket: bool | None = None


@router.websocket("/stream-input")
async def stream_input(websocket: WebSocket, voice_id: str) -> None:
    await _OneText(websocket, voice_id).run()


@router.websocket("/multi-stream-input")
async def multi_stream_input(websocket: WebSocket, voice_id: str) -> None:
    await _ManyTurns(websocket, voice_id).run()


class _Session(ABC):
    def __init__(self, websocket: WebSocket, voice_id: str) -> None:
        """Raises InvalidInput for a wrong address, which refuses the handshake."""
        self._websocket = websocket
        self._socket = Socket(websocket)
        self._service = service_of(websocket)
        self._voice = resolve_voice(self._service.engine.voices, voice_id)
        self._query = parse(_Query, dict(websocket.query_params))
        self._encoding = encoding_of(self._query.output_format)
        self._numbers = itertools.count(1)
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        await self._websocket.accept()
        await self._socket.run(self._listen())

    @abstractmethod
    async def _converse(self, first: dict[str, Any] | None) -> None:
        """Read messages for as long as the socket lasts. `first` is the one that held the key, if one did."""

    async def _listen(self) -> None:
        async with self._tasks:
            try:
                await self._converse(await self._authenticate() if self._websocket.state.owner is None else None)
            except TTSError as error:
                self._fail(error)

    async def _authenticate(self) -> dict[str, Any]:
        message = await self._socket.receive_credentials(self._service.settings.client_timeout)
        key = message.get("xi-api-key") or message.get("xi_api_key") or message.get("authorization")
        if not isinstance(key, str):
            raise Unauthorized("This server needs an API key. Send xi-api-key as a header, or in the first message.")
        authenticate(self._service.settings, key.removeprefix("Bearer "))
        return message

    def _new_context(self, opening: _Message, track: Track) -> Context:
        options = self._query.options(self._voice, opening.voice_settings)
        request_id = f"{self._websocket.state.request_id}-{next(self._numbers)}"
        return Context(self._service, options, track, request_id, self._query.inactivity_timeout)

    def _write(self, context: Context, message: _Message) -> None:
        context.write(message.text or "", whole_phrase=self._query.auto_mode)
        if message.flush:
            context.flush()

    def _fail(self, error: TTSError) -> None:
        self._socket.post(error_frame(error))
        self._socket.close(POLICY_VIOLATION)


class _OneText(_Session):
    async def _converse(self, first: dict[str, Any] | None) -> None:
        timeout = self._query.inactivity_timeout
        try:
            async with asyncio.timeout(timeout):
                message = parse(_Message, first or await self._socket.receive())
        except TimeoutError:
            raise InvalidInput(f"No text came for {timeout:g} s. Send some sooner.", code="text_timeout") from None
        context = self._new_context(message, Track(self._socket, self._encoding, {}, fills=False))
        self._tasks.create_task(self._speak(context))
        while True:
            if not context.closed:
                self._write(context, message)
                if message.text == "" and not message.flush:
                    context.flush()
                    context.close()
            message = parse(_Message, await self._socket.receive())

    async def _speak(self, context: Context) -> None:
        try:
            self._socket.post(_final(await context.run(lambda: False)))
            self._socket.close()
        except TTSError as error:
            self._fail(error)


@dataclass(eq=False)
class _Turn:
    id: str | None
    context: Context
    over: asyncio.Event = field(default_factory=asyncio.Event)


class _ManyTurns(_Session):
    def __init__(self, websocket: WebSocket, voice_id: str) -> None:
        super().__init__(websocket, voice_id)
        self._turns: list[_Turn] = []
        self._closing = False

    async def _converse(self, first: dict[str, Any] | None) -> None:
        while True:
            fields: dict[str, Any] = {}
            try:
                fields, first = first or await self._socket.receive(), None
                self._handle(parse(_Message, fields))
            except (InvalidInput, Overloaded) as error:
                self._refuse(next((fields[key] for key in ID_KEYS if isinstance(fields.get(key), str)), None), error)

    def _handle(self, message: _Message) -> None:
        turn = self._latest(message.context_id)
        if message.text and not self._closing and (turn is None or turn.context.closed):
            turn = self._open(message, after=turn)
        if turn and not turn.context.closed:
            self._write(turn.context, message)
            if message.close_context:
                turn.context.close()
        elif turn and message.close_context:
            turn.context.stop()
        if message.close_socket and not self._closing:
            self._closing = True
            for context in (turn.context for turn in self._turns if not turn.context.closed):
                context.flush()
                context.close()
            self._close_if_done()

    def _latest(self, context_id: str | None) -> _Turn | None:
        return next((turn for turn in reversed(self._turns) if turn.id == context_id), None)

    def _open(self, message: _Message, after: _Turn | None) -> _Turn:
        if len(self._turns) >= MOST_CONTEXTS:
            raise Overloaded(f"This socket has {MOST_CONTEXTS} contexts. Close some first.", code="too_many_contexts")
        track = Track(self._socket, self._encoding, {"contextId": message.context_id}, fills=True)
        turn = _Turn(message.context_id, self._new_context(message, track))
        self._turns.append(turn)
        self._tasks.create_task(self._speak(turn, after))
        return turn

    async def _speak(self, turn: _Turn, after: _Turn | None) -> None:
        def newer_is_queued() -> bool:
            return any(newer.context.queued for newer in self._turns[self._turns.index(turn) + 1 :])

        if after:  # Two streams under one id could not be told apart.
            await after.over.wait()
        try:
            self._socket.post({**_final(await turn.context.run(newer_is_queued)), "contextId": turn.id})
        except TTSError as error:
            self._post_failure(turn.id, error)
        self._turns.remove(turn)
        turn.over.set()
        self._close_if_done()

    def _refuse(self, context_id: str | None, error: TTSError) -> None:
        """A wrong message fails the context that it names, and no other."""
        if context_id is None:
            self._socket.post(error_frame(error))
        elif (turn := self._latest(context_id)) and not turn.context.closed:
            turn.context.stop(error)
        else:
            self._post_failure(context_id[:MAX_ID_LENGTH], error)

    def _post_failure(self, context_id: str | None, error: TTSError) -> None:
        self._socket.post({**error_frame(error), "contextId": context_id})
        self._socket.post({**_final(Reason.ERROR), "contextId": context_id})

    def _close_if_done(self) -> None:
        if self._closing and not self._turns:
            self._socket.close()


def _final(reason: Reason) -> dict[str, Any]:
    return {"audio": None, "isFinal": True, "finishReason": reason}
