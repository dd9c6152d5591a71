"""The messages between the service and its vLLM host, over a socket pair that nobody else holds."""

import asyncio
import pickle
import socket
from collections import deque
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Self

from tts_server.engines.orpheus.profiles.profile import Profile
from tts_server.engines.orpheus.source import GenerationRequest, SourceLimits
from tts_server.engines.orpheus.vllm.weights import Adapter


@dataclass(frozen=True)
class CheckArguments:
    """The question whether vLLM can run here and knows these arguments."""

    names: list[str]
    quantization: str | None = None


@dataclass(frozen=True)
class ArgumentsChecked:
    """The answer to a CheckArguments that passed."""


@dataclass(frozen=True)
class LoadModel:
    """The command to start vLLM with these arguments."""

    arguments: dict[str, Any]
    profile: Profile
    stock_because: str | None = None
    """Why vLLM is to run its stock model step, if it is."""
    adapters: tuple[Adapter, ...] = ()


@dataclass(frozen=True)
class ModelLoaded:
    """The answer to a LoadModel that succeeded."""

    limits: SourceLimits


@dataclass(frozen=True)
class Generate:
    """The command to start a request. Its NewTokens, its RequestEnded and an Abort carry the same number."""

    number: int
    request: GenerationRequest


@dataclass(frozen=True)
class Abort:
    """The command to stop a request."""

    number: int


@dataclass(frozen=True)
class NewTokens:
    """The next ids of a request's reply."""

    number: int
    ids: list[int]


@dataclass(frozen=True)
class RequestEnded:
    """The last message about a request."""

    number: int
    out_of_budget: bool = False
    error: str | None = None


class Fault(Enum):
    """The part that a HostFailure is blamed on."""

    SETTINGS = auto()
    TUNING = auto()
    ENGINE = auto()
    CORE = auto()
    """vLLM's own child failed, and only its log says why."""


@dataclass
class HostFailure(Exception):
    """The host's last message, which the service raises."""

    fault: Fault
    cause: str

    def __reduce__(self) -> tuple[type[Self], tuple[Fault, str]]:
        return type(self), (self.fault, self.cause)


HostMessage = (
    CheckArguments
    | ArgumentsChecked
    | LoadModel
    | ModelLoaded
    | Generate
    | Abort
    | NewTokens
    | RequestEnded
    | HostFailure
)


class HostChannel:
    """One end of the socket pair.

    Messages sent in one turn of the event loop travel as one pickle, so a model step wakes the reader once.
    """

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._outgoing: list[HostMessage] = []
        self._incoming: deque[HostMessage] = deque()

    @classmethod
    async def over(cls, connection: socket.socket) -> Self:
        return cls(*await asyncio.open_connection(sock=connection))

    def send(self, message: HostMessage) -> None:
        if isinstance(message, LoadModel):  # It alone has the user's values, and their fault must be raised here.
            pickle.dumps(message)
        if not self._outgoing:
            asyncio.get_running_loop().call_soon(self._flush)
        self._outgoing.append(message)

    async def receive(self) -> HostMessage | None:
        """The next message, or None once either end has closed."""
        try:
            if not self._incoming:
                size = int.from_bytes(await self._reader.readexactly(4))
                self._incoming += pickle.loads(await self._reader.readexactly(size))
        except (asyncio.IncompleteReadError, ConnectionError):
            return None
        return self._incoming.popleft()

    def close(self) -> None:
        """Drops what the other end has no room for, since it may never read again."""
        self._flush()
        self._writer.transport.abort()

    def _flush(self) -> None:
        if self._outgoing and not self._writer.is_closing():
            data = pickle.dumps(self._outgoing)
            self._writer.write(len(data).to_bytes(4) + data)
        self._outgoing.clear()
