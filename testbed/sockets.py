"""The WebSocket client of the tests and benchmarks, for every dialect.

`socket_client` is for a coroutine. `stream_client` is its blocking form, for a server in another process.
"""

import asyncio
import base64
import json
from contextlib import asynccontextmanager, contextmanager, suppress
from urllib.parse import urlencode

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect as connect_blocking

NATIVE_ROUTE = "/v1/stream"
_DEFAULT_OPTIONS = {"close_timeout": 0.2, "max_queue": None, "proxy": None}


class Frames(list):
    """The frames that a server has sent, in order: bytes for a binary frame, and a dict for a JSON message."""

    @property
    def messages(self):
        return Frames(frame for frame in self if isinstance(frame, dict))

    @property
    def done(self):
        """The last message."""
        return self.messages[-1]

    @property
    def audio(self):
        return b"".join(map(_audio_in, self))

    def having(self, **fields):
        return Frames(message for message in self.messages if _has(message, fields))

    def of_type(self, kind):
        return self.having(type=kind)

    def ends_with(self, kinds, fields):
        return bool(self) and _is_any_of(self[-1], kinds) and _has(self[-1], fields)


class SocketClient:
    """One open socket. `socket` is there for what is not JSON, and for the handshake's and the close's details."""

    def __init__(self, socket, timeout):
        self.socket = socket
        self.timeout = timeout

    async def send(self, type=None, **fields):
        await self.socket.send(_encode(type, fields))

    async def send_all(self, messages):
        for message in messages:
            await self.send(**message)

    async def receive(self):
        async with asyncio.timeout(self.timeout):
            return _decode(await self.socket.recv())

    async def until(self, *kinds, **fields):
        """The frames up to the next one that is of one of these kinds, and has these fields.

        A kind is a message's type, or "audio". ElevenLabs's messages have no type, so there it is a field that is set.
        With no kind, any JSON message will do.
        """
        frames = Frames()
        async with asyncio.timeout(self.timeout):
            while not frames.ends_with(kinds, fields):
                frames.append(_decode(await self.socket.recv()))
        return frames

    async def until_closed(self):
        """The frames that are left, and the code with which the server closed the socket."""
        frames = Frames()
        with suppress(ConnectionClosed):
            while True:
                frames.append(await self.receive())
        return frames, self.socket.close_code

    async def speak(self, text, **fields):
        """A whole turn on the native socket."""
        await self.send("speak", text=text, **fields)
        return await self.until("done")


class BlockingClient:
    """A SocketClient whose calls block. Its timeout is for each frame."""

    def __init__(self, socket, timeout):
        self.socket = socket
        self.timeout = timeout

    def send(self, type=None, **fields):
        self.socket.send(_encode(type, fields))

    def receive(self):
        return _decode(self.socket.recv(self.timeout))

    def until(self, *kinds, **fields):
        frames = Frames()
        while not frames.ends_with(kinds, fields):
            frames.append(self.receive())
        return frames

    def until_audio(self):
        return self.until("audio")

    def until_closed(self):
        frames = Frames()
        try:
            while True:
                frames.append(self.receive())
        except ConnectionClosed as closed:
            return frames, closed.rcvd and closed.rcvd.code

    def speak(self, text, **fields):
        self.send("speak", text=text, **fields)
        return self.until("done")


@asynccontextmanager
async def socket_client(server, route=NATIVE_ROUTE, query=None, *, timeout=20, **options):
    """`server` has a `ws_url`. The options are those of websockets, such as `additional_headers`."""
    async with connect(_url(server, route, query), **_DEFAULT_OPTIONS | options) as socket:
        yield SocketClient(socket, timeout)


@contextmanager
def stream_client(server, route=NATIVE_ROUTE, query=None, *, timeout=60, **options):
    with connect_blocking(_url(server, route, query), **_DEFAULT_OPTIONS | options) as socket:
        yield BlockingClient(socket, timeout)


async def refused_handshake(opening):
    """The status and the JSON body with which the server refuses this `socket_client`."""
    try:
        async with opening:
            raise AssertionError("The server accepted the socket.")
    except InvalidStatus as refusal:
        return refusal.response.status_code, json.loads(refusal.response.body)


def _url(server, route, query):
    return f"{server.ws_url}{route}?{urlencode(query)}" if query else f"{server.ws_url}{route}"


def _encode(kind, fields):
    return json.dumps(fields if kind is None else {"type": kind, **fields})


def _decode(frame):
    return frame if isinstance(frame, bytes) else json.loads(frame)


def _audio_in(frame):
    """Cartesia and ElevenLabs send audio in base64."""
    if isinstance(frame, bytes):
        return frame
    return base64.b64decode(frame["data"] if frame.get("type") == "chunk" else frame.get("audio") or "")


def _is_any_of(frame, kinds):
    if isinstance(frame, bytes):
        return "audio" in kinds
    if not kinds:
        return True
    return frame["type"] in kinds if "type" in frame else any(frame.get(kind) for kind in kinds)


def _has(frame, fields):
    return all(isinstance(frame, dict) and frame.get(name) == value for name, value in fields.items())
