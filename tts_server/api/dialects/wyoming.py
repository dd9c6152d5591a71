"""The Wyoming listener, which Home Assistant streams from. This module is imported only if `wyoming_port` is set."""

import asyncio
import contextlib
import importlib.metadata
import logging
from dataclasses import dataclass

from pydantic import BaseModel
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event as WyomingEvent
from wyoming.event import Eventable, async_write_event
from wyoming.info import Attribution, Describe, Info, TtsProgram, TtsVoice
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeStopped

from tts_server.api.dialects.base import text_at
from tts_server.api.errors import ClientGone, OutOfOrder, RequestTimeout, TooManySockets, public_message
from tts_server.api.middleware import bytes_for_text, check_body_size
from tts_server.api.transport.conversation import Conversation, DuplexConnection, Turn
from tts_server.api.transport.format_fields import check_format_fields
from tts_server.api.transport.listening import ACCEPTED_AT_ONCE, BACKLOG, is_loopback, listen
from tts_server.api.transport.requests import parse_json_object
from tts_server.audio.formats import PLAIN_PCM
from tts_server.audio.pcm import BYTES_PER_SAMPLE, SAMPLE_RATE
from tts_server.auth import ANONYMOUS
from tts_server.engines.voices import Voices
from tts_server.errors import InvalidInput, TooLarge, TTSError
from tts_server.speech.events import UtteranceEvent
from tts_server.speech.options import Options, parse
from tts_server.speech.request import SOCKET, new_request_id
from tts_server.speech.service import Service
from tts_server.speech.utterance import Utterance
from tts_server.utils.language_codes import base_of, language_named

logger = logging.getLogger(__name__)

PROGRAM = "tts-server"
AUDIO_FORMAT = {"rate": SAMPLE_RATE, "width": BYTES_PER_SAMPLE, "channels": 1}
LINGER = 1.0
READ_SIZE = 2**16
# How long a stream waits for more text, as while a tool runs. The protocol has no ping to find a dead client by.
MAX_STREAM_WAIT = 600.0
# A TimeoutError is an OSError, and uvloop raises RuntimeError for a connection that it has closed.
_WRITE_FAILURES = (OSError, RuntimeError)


class _WyomingConnection(DuplexConnection[WyomingEvent, Eventable]):
    """Wyoming events on one TCP connection, with limits on size and time.

    The package's own reader buffers whatever length an event declares, so events are read here.
    """

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, max_event_size: int, timeout: float
    ) -> None:
        super().__init__()
        self._reader = reader
        self._writer = writer
        self._max_event_size = max_event_size
        self._timeout = timeout
        # A send then returns only when the kernel has all of it, so closing never loses audio.
        writer.transport.set_write_buffer_limits(0)

    async def _read(self) -> WyomingEvent:
        """The next event. After an InvalidInput, nothing more may be read.

        Skipping what makes no sense would let any web page speak, by posting events after its HTTP headers.
        """
        try:
            line = await self._read_line()
            header = parse_json_object(line)
            kind, data = header.get("type"), header.get("data") or {}
            lengths = [header.get(name) or 0 for name in ("data_length", "payload_length")]
            whole_numbers = all(type(length) is int and length >= 0 for length in lengths)
            if not (isinstance(kind, str) and isinstance(data, dict) and whole_numbers):
                raise InvalidInput("This is not a Wyoming event. Check its type, data and lengths.")
            check_body_size(len(line) + sum(lengths), self._max_event_size)
            more_data, _payload = [await self._reader.readexactly(length) for length in lengths]
        except (asyncio.IncompleteReadError, OSError):
            raise ClientGone from None
        return WyomingEvent(kind, {**data, **parse_json_object(more_data or "{}")})

    async def _write(self, message: Eventable) -> None:
        try:
            async with asyncio.timeout(self._timeout):
                await async_write_event(message.event(), self._writer)
        except _WRITE_FAILURES:
            raise ClientGone from None

    async def _close(self, code: int) -> None:
        with contextlib.suppress(*_WRITE_FAILURES):
            self._writer.write_eof()

    def abort(self) -> None:
        self._writer.transport.abort()

    async def linger(self) -> None:
        """Read what is left. To close with input unread resets the connection, which may lose the last event."""
        with contextlib.suppress(OSError):
            async with asyncio.timeout(LINGER):
                while self.close_code and await self._reader.read(READ_SIZE):
                    pass

    async def _read_line(self) -> bytes:
        try:
            return await self._reader.readuntil()
        except asyncio.LimitOverrunError as overrun:
            check_body_size(overrun.consumed, self._max_event_size)
            # A reload may have raised that limit, but not the reader's.
            raise TooLarge("The event's first line is too long. Send its data after it, with data_length.") from None


class WantedVoice(BaseModel):
    """The voice that a request asks for, by name or by language."""

    name: str | None = None
    language: str | None = None

    def among(self, voices: Voices) -> str | None:
        """The name to ask for. A language chooses the voice only without a name, and its region does not count."""
        if self.name or not self.language:
            return self.name or None
        for voice in (voices.default, *voices):
            if base_of(voice.language) == base_of(self.language):
                return voice.name
        languages = ", ".join(sorted({voice.language for voice in voices}))
        raise InvalidInput(f"No voice speaks {self.language[:20]!r}. Choose one of: {languages}.", code="unknown_voice")


class _TextData(BaseModel):
    text: str


class _OpeningData(BaseModel):
    voice: WantedVoice | None = None
    text_format: str | None = None

    def options(self, voices: Voices) -> Options:
        wanted, markup = self.voice or WantedVoice(), "auto" if self.text_format == "ssml" else None
        language = language_named(wanted.language)
        return parse(Options, {"voice": wanted.among(voices), "language": language, "markup": markup})


@dataclass(eq=False)
class _WyomingTurn(Turn):
    streamed: bool


class _WyomingConversation(Conversation[WyomingEvent, Eventable, _WyomingTurn]):
    """One connection's requests, which are spoken in order. Any error ends it.

    Home Assistant throws a reply away if an error event comes with it. So a reply that has made any sound always ends
    as if it were whole.
    """

    max_turns = 16

    def __init__(self, service: Service, connection: _WyomingConnection) -> None:
        super().__init__(connection, service, ANONYMOUS, new_request_id(), "wyoming")
        self._stream: Utterance | None = None
        self._audible_turn: _WyomingTurn | None = None
        """The unfinished turn that has sent more than silence."""
        self._expect_request()

    async def _receive(self) -> WyomingEvent:
        event = await super()._receive()
        if Describe.is_type(event.type):
            await self.service.refresh_voices()
        return event

    def voices_in(self, message: WyomingEvent) -> list[str | None]:
        return [text_at(message.data, "voice", "name")]

    def on_message(self, message: WyomingEvent) -> None:
        """Unknown events are dropped, as the protocol asks."""
        if Describe.is_type(message.type):
            self.connection.post(_info(self.service.voices_for()))
        elif Synthesize.is_type(message.type):
            if not self._stream:  # Inside a stream it repeats the chunks, for servers that cannot stream.
                self._open(message, parse(_TextData, message.data).text)
        elif SynthesizeStart.is_type(message.type):
            if self._stream:
                raise OutOfOrder("A stream is already open. Send synthesize-stop first.")
            self._stream = self._open(message, None)
            self._expect_text()
        elif SynthesizeChunk.is_type(message.type):
            self._open_stream().push_text(parse(_TextData, message.data).text)
        elif SynthesizeStop.is_type(message.type):
            self._open_stream().end_input()
            self._stream = None

    def on_start(self, turn: _WyomingTurn) -> None:
        self.connection.post(AudioStart(**AUDIO_FORMAT))

    def on_event(self, turn: _WyomingTurn, event: UtteranceEvent) -> None:
        if isinstance(event, bytes):
            self.connection.post(AudioChunk(**AUDIO_FORMAT, audio=event))
            if not self._audible_turn and event.strip(b"\0"):
                self._audible_turn = turn

    def on_end(self, turn: _WyomingTurn) -> None:
        if turn.utterance.error:
            self.hang_up(turn.utterance.error)  # A client that ignores errors would wait on.
            return
        self._end_audio(turn)
        if not self.turns:
            self._expect_request()

    def hang_up(self, error: TTSError) -> None:
        if self.connection.close_code is None and (audible := self._audible_turn):
            self._end_audio(audible)
            # A request that was sent ahead still gets the error as its answer.
            if all(turn is audible for turn in self.turns):
                self.connection.close()
        super().hang_up(error)

    def error_message(self, error: TTSError) -> Eventable:
        return Error(public_message(error), error.code)

    def _end_audio(self, turn: _WyomingTurn) -> None:
        self._audible_turn = None
        self.connection.post(AudioStop())
        if turn.streamed:
            self.connection.post(SynthesizeStopped())

    def _open(self, message: WyomingEvent, text: str | None) -> Utterance:
        check_format_fields(PLAIN_PCM, message.data)
        options = parse(_OpeningData, message.data).options(self.service.voices_for())
        utterance = self.speak(options, SOCKET, PLAIN_PCM, text, text_timeout=MAX_STREAM_WAIT)
        self.begin(_WyomingTurn(utterance, streamed=text is None))
        return utterance

    def _open_stream(self) -> Utterance:
        if not self._stream:
            raise OutOfOrder("No stream is open. Send synthesize-start first.")
        self.stop_idle_timer()
        return self._stream

    def _expect_text(self) -> None:
        """Connections are few and need no key, so only a stream that has had text may keep one for long."""
        timeout = self.service.settings.client_timeout
        message = f"No text came for {timeout:g} s. Start a stream when its first text is ready."
        self.expect_turn(timeout, InvalidInput(message, code="text_timeout"))

    def _expect_request(self) -> None:
        timeout = self.service.settings.client_timeout
        advice = "Connect again when there is something to say."
        self.expect_turn(timeout, RequestTimeout(f"No request came for {timeout:g} s. {advice}"))


def _info(voices: Voices) -> Info:
    attribution = Attribution(name=PROGRAM, url="")
    offered = [
        TtsVoice(
            voice.name, attribution, installed=True, description=voice.name, version=None, languages=[voice.language]
        )
        for voice in voices.default_first()
    ]
    program = TtsProgram(
        PROGRAM,
        attribution,
        installed=True,
        description="Streaming text-to-speech",
        version=importlib.metadata.version(PROGRAM),
        voices=offered,
        supports_synthesize_streaming=True,
    )
    return Info(tts=[program])


class WyomingListener:
    """A context that accepts Wyoming connections, up to max_sockets of them."""

    def __init__(self, service: Service, max_connections: int) -> None:
        self._service = service
        self._tasks: set[asyncio.Task[None]] = set()
        self._max_connections = max_connections
        self._admitted: dict[_WyomingConnection, None] = {}

    @property
    def _max_event_size(self) -> int:
        return bytes_for_text(self._service.settings.max_text_length)

    @property
    def _max_conversations(self) -> int:
        """Half of the connections are left for those that are being told why they are closed."""
        return min(self._service.settings.max_sockets, self._max_connections // 2)

    async def __aenter__(self) -> None:
        settings = self._service.settings
        assert settings.wyoming_port is not None
        names = "wyoming_host or wyoming_port"
        listener = listen(settings.wyoming_host, settings.wyoming_port, settings.client_timeout, names)
        self._server = await asyncio.start_server(
            self._accept, sock=listener, limit=self._max_event_size, backlog=ACCEPTED_AT_ONCE
        )
        listener.listen(BACKLOG)
        host, port = listener.getsockname()[:2]
        logger.info("Wyoming will answer on %s port %d.", host, port)
        if not is_loopback(listener):
            logger.warning(
                "Wyoming listens beyond loopback, and its protocol has no keys%s: anyone who can reach that port "
                "can use this server.",
                ", so api_keys do not cover it" if settings.key_secrets else "",
            )

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=LINGER)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = _WyomingConnection(reader, writer, self._max_event_size, self._service.settings.client_timeout)
        if len(self._admitted) >= self._max_conversations:
            self._drop_the_oldest_silent()
        if len(self._admitted) < self._max_conversations:
            self._admitted[connection] = None
        elif len(self._tasks) >= self._max_connections:
            connection.abort()
            return
        task = asyncio.create_task(self._serve(connection))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: connection.abort())

    def _drop_the_oldest_silent(self) -> None:
        if silent := next((connection for connection in self._admitted if connection.is_silent), None):
            del self._admitted[silent]
            silent.abort()

    async def _serve(self, connection: _WyomingConnection) -> None:
        conversation = _WyomingConversation(self._service, connection)
        if connection not in self._admitted:
            message = f"All {self._max_conversations} Wyoming connections are in use. Try again shortly."
            conversation.hang_up(TooManySockets(message))
        try:
            await conversation.run()
        finally:
            self._admitted.pop(connection, None)
        await connection.linger()
