"""The proxy's end of the link. It runs between the client and Ray's router, and bounds both directions."""

import asyncio
import contextlib
import socket
from collections import deque
from collections.abc import Sequence

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tts_server.api.app import dialect_error_response
from tts_server.api.middleware import request_id_for, route_path
from tts_server.cluster.link import (
    MAY_PASS,
    PASSED,
    RECEIPT,
    RECEIPT_EVERY,
    ROOM,
    TAKEN,
    FlowWindow,
    disconnect,
    is_disconnect,
    payload_size,
)
from tts_server.errors import EngineUnavailable, NotReady, Overloaded, TTSError
from tts_server.utils.aio import Notifier

RAYS_OWN_PATHS = ("/-/healthz", "/-/routes")
ROUTING_TIMEOUT = 5.0
# News that a replica has filled up takes a few tenths of a second to reach the proxies.
PAUSES_BETWEEN_OFFERS = (0.05, 0.1, 0.15, 0.2)
MESSAGE_TOO_BIG = 1009
INTERNAL_ERROR = 1011

_MODEL_HEADER = b"serve-multiplexed-model-id"
# Ray obeys these, and a client has no business steering it.
_RAYS_OWN_HEADERS = (_MODEL_HEADER, b"x-request-timeout-seconds", b"x-request-disconnect-disabled")


class Proxy:
    """ASGI middleware in Ray's proxy, which carries each request or socket to a replica that takes it."""

    def __init__(
        self, app: ASGIApp, routing_timeout: float = ROUTING_TIMEOUT, pauses: Sequence[float] = PAUSES_BETWEEN_OFFERS
    ) -> None:
        self._app = app
        self._routing_timeout = routing_timeout
        self._pauses = pauses

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if route_path(scope) in RAYS_OWN_PATHS:
            await self._app(scope, receive, send)
        else:
            await _ProxiedRequest(scope, receive, send, self._routing_timeout).run(self._app, self._pauses)


class _ProxiedRequest:
    """One request or socket, which is offered to replicas until one takes it."""

    def __init__(self, scope: Scope, receive: Receive, send: Send, routing_timeout: float) -> None:
        self._scope = scope
        self._receive = receive
        self._send = send
        self._routing_timeout = routing_timeout
        self._transport = _transport_of(send)
        self._window = FlowWindow()
        self._inbox: deque[Message] = deque()
        self._offered: list[Message] = []
        """What Ray has had of a request that no replica has taken yet."""
        self._changed = Notifier()
        self._limits: Message | None = None
        """The TAKEN message, once a replica has taken the request."""
        self._passed = False
        self._refusal: TTSError = NotReady("No replica is ready. Try again shortly.")
        self._last_sent: str | None = None
        self._gone = False

    async def run(self, ray: ASGIApp, pauses: Sequence[float]) -> None:
        reading = asyncio.create_task(self._read_client())
        deadline = asyncio.get_running_loop().call_later(self._routing_timeout, self._give_up_routing)
        try:
            for pause in pauses:
                await self._offer(ray, may_pass=True)
                if not self._passed or self._window.closed:
                    break
                await asyncio.sleep(pause)
            else:
                await self._offer(ray, may_pass=False)
        finally:
            deadline.cancel()
            reading.cancel()
        await self._conclude()

    async def _offer(self, ray: ASGIApp, *, may_pass: bool) -> None:
        self._passed = False
        self._inbox.extendleft(reversed(self._offered))
        self._offered.clear()
        headers = [pair for pair in self._scope["headers"] if pair[0].replace(b"_", b"-") not in _RAYS_OWN_HEADERS]
        scope = {**self._scope, "headers": [*headers, (_MODEL_HEADER, ROOM.encode())], MAY_PASS: may_pass}
        await ray(scope, self._to_ray, self._from_ray)

    async def _read_client(self) -> None:
        while not self._window.closed:
            message = await self._receive()
            if is_disconnect(message):
                self._leave()
            elif message["type"] == "websocket.receive" and (reason := await self._oversized(message)):
                await self._to_client({"type": "websocket.close", "code": MESSAGE_TOO_BIG, "reason": reason})
                self._leave()
            else:
                self._window.sent(message)
                self._post(message)
                await self._window.wait_for_room()

    async def _oversized(self, message: Message) -> str | None:
        await self._changed.until(lambda: self._limits)  # A client may send before its socket is accepted.
        assert self._limits
        limit = self._limits["max_message_size"]
        return f"The message is larger than the limit of {limit} bytes." if payload_size(message) > limit else None

    def _post(self, message: Message) -> None:
        self._inbox.append(message)
        self._changed.notify()

    async def _to_ray(self) -> Message:
        await self._changed.until(lambda: self._inbox)
        message = self._inbox.popleft()
        if self._limits is None:
            self._offered.append(message)
        return message

    async def _from_ray(self, message: Message) -> None:
        """Never raises, since Ray would drop the reply without telling the replica."""
        kind = message["type"]
        if self._window.closed or self._passed:
            return
        if kind == TAKEN:
            self._limits = message
            self._offered.clear()
            self._changed.notify()
        elif kind == PASSED:
            self._passed = True
        elif kind == RECEIPT:
            self._window.confirm(message)
        elif self._limits:
            await self._to_client(message)
            if receipt := self._window.handed_on(message):
                self._post(receipt)
        elif message.get("status") == 429:  # Ray's own replies are plain text, and make no sense on a socket.
            self._refusal = Overloaded("The cluster is at capacity. Try again shortly.")

    async def _to_client(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            message = {**message, "headers": _with_one_request_id(message["headers"])}
        self._last_sent = message["type"]
        try:
            async with asyncio.timeout(self._limits["client_timeout"] if self._limits else self._routing_timeout):
                await self._send(message)
        except TimeoutError:
            self._leave()
            if self._transport:
                self._transport.abort()  # An orderly close would wait for the client to read.
        except (OSError, RuntimeError):
            self._leave()

    def _give_up_routing(self) -> None:
        if self._limits is None:
            self._hang_up()

    def _leave(self) -> None:
        self._gone = True
        self._hang_up()

    def _hang_up(self) -> None:
        """Tell Ray that the client has left, which is how it lets go of a request."""
        if not self._window.closed:
            self._window.close()
            self._post(disconnect(self._scope))

    async def _conclude(self) -> None:
        """Tell the client if no replica answered to the end. A cut stream needs no word: it lacks its last chunk."""
        if self._gone:
            return
        lost = EngineUnavailable("The replica was lost. Try again, and another will answer.")
        if self._last_sent is None:
            named = {**self._scope, "state": {"request_id": request_id_for(self._scope)}}
            await dialect_error_response(named, lost if self._limits else self._refusal)(
                self._scope, self._receive, self._to_client
            )
        elif self._last_sent in ("websocket.accept", "websocket.send"):
            await self._to_client({"type": "websocket.close", "code": INTERNAL_ERROR, "reason": lost.message})


def _transport_of(send: Send) -> asyncio.Transport | None:
    """The client's connection, set so that the kernel takes little audio for a client that has stopped reading.

    Ray owns the listening socket, so uvicorn's `send` is the only way to reach it.
    """
    transport: asyncio.Transport | None = getattr(getattr(send, "__self__", None), "transport", None)
    if transport:
        with contextlib.suppress(AttributeError, OSError):
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, RECEIPT_EVERY)
    return transport


def _with_one_request_id(headers: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    """Ray adds the id after the replica's, and without checking it."""
    ids = [index for index, (name, _) in enumerate(headers) if name == b"x-request-id"]
    return [pair for index, pair in enumerate(headers) if index not in ids[1:]]
