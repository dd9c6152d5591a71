"""The base of every socket dialect: messages come in, utterances are spoken in order, and messages go out."""

import asyncio
import contextlib
import itertools
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, NoReturn, TypeVar

from tts_server.api.errors import ClientGone, RequestTimeout, close_code_of
from tts_server.api.refusals import RefusalReporter
from tts_server.audio.formats import Encoding
from tts_server.auth import ANONYMOUS, Caller
from tts_server.engines.base import FINAL_STATES
from tts_server.errors import Overloaded, TTSError
from tts_server.speech.events import UtteranceEvent
from tts_server.speech.options import Options
from tts_server.speech.request import Delivery, UtteranceRequest
from tts_server.speech.service import Service
from tts_server.speech.supervisor import ENDED_STATES
from tts_server.speech.utterance import Utterance
from tts_server.utils.aio import Notifier

MAX_UNSENT_MESSAGES = 512
NORMAL_CLOSURE = 1000

Incoming = TypeVar("Incoming")
Outgoing = TypeVar("Outgoing")


class DuplexConnection(ABC, Generic[Incoming, Outgoing]):
    """A connection that is read and written at the same time, with bounded memory in each direction.

    Messages leave in the order in which they were posted, whichever task posts them.
    """

    def __init__(self) -> None:
        self._outbox: deque[Outgoing] = deque()
        self._changed = Notifier()
        self._writer_needed = Notifier()
        self._is_writing = False
        self.close_code: int | None = None
        self.is_silent = True
        """True until the client has sent a whole message."""

    @abstractmethod
    async def _read(self) -> Incoming:
        """Raises ClientGone, or InvalidInput for a message that makes no sense."""

    @abstractmethod
    async def _write(self, message: Outgoing) -> None:
        """Raises ClientGone if the client has left, or has not read for too long."""

    @abstractmethod
    async def _close(self, code: int) -> None: ...

    async def receive(self) -> Incoming:
        await self._changed.until(lambda: len(self._outbox) < MAX_UNSENT_MESSAGES)
        await asyncio.sleep(0)  # Messages that are already here would otherwise hold the loop.
        message = await self._read()
        self.is_silent = False
        return message

    def post(self, *messages: Outgoing) -> None:
        if messages and self.close_code is None:
            self._outbox += messages
            self._wake_writer()

    def close(self, code: int = NORMAL_CLOSURE) -> None:
        """Close once the messages that have been posted are sent. Later ones are dropped."""
        self.close_code = self.close_code or code
        self._wake_writer()

    async def send(self, post: Callable[[], None]) -> None:
        """Call `post`, and return when every message has left.

        The calling task writes them itself if no other task is writing, which saves two task switches.
        """
        if self._is_writing:
            post()
            await self._changed.until(lambda: not self._outbox)
            return
        self._is_writing = True
        try:
            post()
            while self._outbox:
                await self._write(self._outbox[0])
                self._outbox.popleft()
                self._changed.notify()
        finally:
            self._is_writing = False
            self._wake_writer()

    async def write_until_closed(self) -> NoReturn:
        """Write the messages that are posted. Ends by raising ClientGone."""
        while self._outbox or self.close_code is None:
            await self._writer_needed.until(self._needs_writer)
            await self.send(lambda: None)
        await self._close(self.close_code)
        raise ClientGone

    def _needs_writer(self) -> bool:
        return bool(self._outbox or self.close_code) and not self._is_writing

    def _wake_writer(self) -> None:
        if self._needs_writer():
            self._writer_needed.notify()


@dataclass(eq=False)
class Turn:
    """An utterance on a connection. A dialect's subclass adds what it needs to remember of one."""

    utterance: Utterance
    channel: Hashable = field(default=None, kw_only=True)
    """Turns on one channel are spoken one after another, and channels side by side."""


AnyTurn = TypeVar("AnyTurn", bound=Turn)


class Conversation(ABC, Generic[Incoming, Outgoing, AnyTurn]):
    """One connection's turns, and the tasks that read its messages and speak those turns.

    A dialect's subclass only translates: it never waits, paces or encodes. In `on_message` it makes turns with `speak`
    and `begin`, and pushes text to their utterances. In `on_start`, `on_event` and `on_end` it tells the client of them
    with `connection.post`.
    """

    max_turns = 128
    """`speak` refuses a turn beyond this many unfinished ones, with `full_code`."""
    full_code = Overloaded.code

    def __init__(
        self,
        connection: DuplexConnection[Incoming, Outgoing],
        service: Service,
        caller: Caller | None,
        name: str,
        route: str,
    ) -> None:
        """`name` is its request id, and `route` is what logs and metrics call the way in."""
        self.connection = connection
        self.service = service
        self.caller = caller
        self.turns: list[AnyTurn] = []
        """The turns that have not ended, oldest first."""
        self.is_closing = False
        self.trace_headers: Mapping[str, str] = {}
        self._name = name
        self._refusals = RefusalReporter(service.metrics, route)
        self._numbers = itertools.count(1)
        self._tasks = asyncio.TaskGroup()
        self._busy_channels: set[Hashable] = set()
        self._turn_ended = Notifier()
        self._idle_timer: asyncio.TimerHandle | None = None

    @abstractmethod
    def on_message(self, message: Incoming, /) -> None:
        """Act on one of the client's messages. A TTSError goes to `on_bad_message`."""

    def voices_in(self, message: Incoming, /) -> Iterable[str | None]:
        """The voices that a message names, before it is validated. The engine looks for any that it lacks."""
        return ()

    def on_bad_message(self, message: Incoming | None, error: TTSError) -> None:
        """Answer a message that raised `error`. `message` is None if it could not be read at all."""
        self.hang_up(error)

    def on_start(self, turn: AnyTurn) -> None:
        """Called when the turn's channel is free.

        The turn now holds a slot, unless its delivery takes one only for each stretch of speech.
        """

    @abstractmethod
    def on_event(self, turn: AnyTurn, event: UtteranceEvent) -> None:
        """Tell the client of an event. The next one waits until the client has taken what is posted here."""

    @abstractmethod
    def on_end(self, turn: AnyTurn) -> None:
        """Called once for every turn, after its last event. The utterance has its `reason` and `error`."""

    @abstractmethod
    def error_message(self, error: TTSError) -> Outgoing:
        """What `hang_up` tells the client."""

    async def run(self) -> None:
        """Serve the connection until the client has left, or it has been closed."""
        if self.service.state in FINAL_STATES:
            self._hang_up_for_shutdown()
        try:
            with self.service.call():
                async with self._tasks:
                    self._tasks.create_task(self.connection.write_until_closed())
                    self._tasks.create_task(self._listen())
                    self._tasks.create_task(self._leave_when_stopped())
        except* ClientGone:
            pass
        finally:
            self.stop_idle_timer()
            for turn in self.turns:
                turn.utterance.cancel()

    def report(self, error: TTSError, request_id: str | None = None) -> None:
        """Log and count an error. A dialect calls this only for one that it catches and answers by itself."""
        self._refusals.report(error, self.caller, request_id or self._name)

    def new_request_id(self) -> str:
        return f"{self._name}-{next(self._numbers)}"

    def speak(
        self,
        options: Options,
        delivery: Delivery,
        encoding: Encoding,
        text: str | None = None,
        *,
        request_id: str | None = None,
        text_timeout: float | None = None,
    ) -> Utterance:
        """An utterance for this connection's caller, of a whole text or of one that is yet to be pushed."""
        assert self.caller is not None
        if len(self.turns) >= self.max_turns:
            message = f"This connection has {self.max_turns} unfinished utterances. End some, or wait for them."
            raise Overloaded(message, code=self.full_code)
        request_id = request_id or self.new_request_id()
        request = UtteranceRequest(
            options, delivery, encoding, self.caller, request_id, id(self), text_timeout, self.trace_headers
        )
        return self.service.speak(request, text)

    def begin(self, turn: AnyTurn) -> None:
        self.stop_idle_timer()
        self.turns.append(turn)
        if turn.channel not in self._busy_channels:
            self._busy_channels.add(turn.channel)
            self._tasks.create_task(self._speak_in_order(turn.channel))

    def end(self, turn: AnyTurn) -> None:
        """Cancel the turn unless it is over, and call `on_end` now, ahead of any earlier turn."""
        if turn in self.turns:
            self.turns.remove(turn)
            turn.utterance.cancel()
            if turn.utterance.error:
                self.report(turn.utterance.error, turn.utterance.request.id)
            self.on_end(turn)
            self._turn_ended.notify()

    def hang_up(self, error: TTSError) -> None:
        if self.connection.close_code is None:
            if not isinstance(error, RequestTimeout):  # A connection that asked for nothing is refused nothing.
                may_be_flood = self.connection.is_silent and self.caller in (None, ANONYMOUS)
                self._refusals.report(error, self.caller, self._name, logs=not may_be_flood)
            self.connection.post(self.error_message(error))
            self.connection.close(close_code_of(error))
        for turn in self.turns:
            turn.utterance.fail(error)

    def close_when_done(self) -> None:
        """Close the connection once every turn has ended."""

        async def close() -> None:
            await self._turn_ended.until(lambda: not self.turns)
            self.connection.close()

        self.is_closing = True
        self._tasks.create_task(close())

    def expect_turn(self, seconds: float, error: TTSError) -> None:
        """Hang up with `error` unless a turn begins within this time."""
        self.stop_idle_timer()
        self._idle_timer = asyncio.get_running_loop().call_later(seconds, self.hang_up, error)

    def stop_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()

    async def _receive(self) -> Incoming:
        return await self.connection.receive()

    async def _listen(self) -> None:
        # It reads on while it speaks, since that is how a cancel or the client's leaving is noticed.
        while self.connection.close_code is None:
            message = None
            try:
                message = await self._receive()
                await self.service.look_for_voices(self.voices_in(message))
                if self.connection.close_code is None:
                    self.on_message(message)
            except TTSError as error:
                if self.caller is None:
                    self.hang_up(error)
                else:
                    self.report(error)
                    self.on_bad_message(message, error)

    async def _leave_when_stopped(self) -> None:
        """Hang up once the service has stopped, and each turn has been told so. A drain leaves the connection alone."""
        await self.service.wait_for(*ENDED_STATES)
        await self._turn_ended.until(lambda: not self.turns)
        self._hang_up_for_shutdown()

    def _hang_up_for_shutdown(self) -> None:
        try:
            self.service.check_ready()
        except TTSError as refusal:
            self.hang_up(refusal)

    async def _speak_in_order(self, channel: Hashable) -> None:
        while turn := next((turn for turn in self.turns if turn.channel == channel), None):
            with contextlib.suppress(TTSError):  # It stays in the utterance's `error`.
                await self._relay(turn)
            self.end(turn)
        self._busy_channels.remove(channel)

    async def _relay(self, turn: AnyTurn) -> None:
        try:  # Its token may have expired, or its key been removed, while it waited behind others.
            self.service.keys.current(turn.utterance.request.caller)
        except TTSError as error:
            turn.utterance.fail(error)
        async with turn.utterance as utterance:
            if utterance.reason is None:
                self.on_start(turn)
            async for event in utterance:
                await self.connection.send(partial(self.on_event, turn, event))
