"""HTTP to the remote server, with a deadline on every read.

No error quotes the server or aiohttp: either may repeat the prompt, the key or the address, and errors reach clients.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, closing, contextmanager
from http import HTTPStatus

import aiohttp
from pydantic import ValidationError

from tts_server.engines.peer.address import Address
from tts_server.engines.peer.errors import Advice, Interrupted, Misdirected, NotAnswering, Refused, Silent
from tts_server.engines.peer.naps import Naps
from tts_server.engines.peer.reply import MAX_REPLY_BYTES, Reply, Shape
from tts_server.utils.aio import Deadline

# Below the five seconds after which vLLM and llama-server drop an idle connection.
KEEP_ALIVE_SECONDS = 3.0
AWAY_STATUSES = {HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT}


class Connection:
    """A pool of HTTP connections to one address, whose failures are this package's errors."""

    def __init__(self, address: Address, read_timeout: float, advice: Advice) -> None:
        self._address = address
        self._advice = advice
        self._read_timeout = read_timeout
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
            headers=address.headers,
            timeout=aiohttp.ClientTimeout(total=None),
        )

    async def fetch(self, path: str, timeout: float | None = None) -> bytes | None:
        """The body at `path`, or None if the server has no such page."""
        status, content = await self._exchange("GET", path, None, timeout)
        if status >= 500 and status != HTTPStatus.NOT_IMPLEMENTED:
            raise _not_ready(status)
        return content

    async def get(self, path: str, shape: type[Shape], timeout: float | None = None) -> Shape | None:
        """None unless `path` holds JSON of this shape. LM Studio answers any path with status 200."""
        return _parse_page(await self.fetch(path, timeout), shape)

    async def post(
        self, path: str, body: Mapping[str, object], shape: type[Shape], timeout: float | None = None
    ) -> Shape | None:
        """None if the server fails at the request, or answers in another shape."""
        status, content = await self._exchange("POST", path, body, timeout)
        if status in AWAY_STATUSES:
            raise _not_ready(status)
        return _parse_page(content, shape)

    async def stream(
        self, path: str, body: Mapping[str, object], shape: type[Shape], slack: Callable[[], float] = lambda: 0.0
    ) -> AsyncGenerator[Shape, None]:
        """Yield events until the caller has seen the last one and closes this, which aborts the request."""
        async with self.request(path, {**body, "stream": True}) as reply:
            with closing(Naps(reply.transport, lambda: min(slack(), self._read_timeout))) as naps:
                while True:
                    for event in await reply.read_events():
                        yield reply.parse(event, shape)
                    naps.take_one()

    @asynccontextmanager
    async def request(self, path: str, body: Mapping[str, object]) -> AsyncIterator[Reply]:
        """Post `body`, and read the reply as it comes. Leaving aborts the request."""
        try:
            with _explained(), closing(Deadline(self._read_timeout)) as deadline:
                with deadline:
                    response = await self._send("POST", path, body)
                with closing(response):
                    await self._check_accepted(response)
                    yield Reply(response, deadline, self._advice)
        except Silent:
            raise
        except NotAnswering:
            raise Interrupted from None

    async def close(self) -> None:
        await self._session.close()

    async def _exchange(
        self, method: str, path: str, body: Mapping[str, object] | None, timeout: float | None
    ) -> tuple[int, bytes | None]:
        with _explained():
            async with asyncio.timeout(timeout or self._read_timeout), await self._send(method, path, body) as response:
                _check_access(response.status)
                if response.status == HTTPStatus.TOO_MANY_REQUESTS:
                    raise Silent("The remote server has too many requests.")
                return response.status, await _read_body(response) if response.status == HTTPStatus.OK else None

    async def _send(self, method: str, path: str, body: Mapping[str, object] | None) -> aiohttp.ClientResponse:
        if self._session.closed:
            raise NotAnswering("The remote engine was closed.")
        # A server may hang up after a stream without saying so, so its connection must not go back to the pool.
        headers = {"Connection": "close"} if body else None
        url = self._address.url(path)
        return await self._session.request(method, url, json=body, headers=headers, allow_redirects=False)

    async def _check_accepted(self, response: aiohttp.ClientResponse) -> None:
        _check_access(status := response.status)
        if status in AWAY_STATUSES:
            raise Interrupted
        if status != HTTPStatus.OK or response.content_type == "application/json":
            async with asyncio.timeout(self._read_timeout):
                advice = self._advice(status, await _read_body(response))
            raise Refused(f"The remote server answered with status {status} and no stream. {advice}", status)


def _parse_page(content: bytes | None, shape: type[Shape]) -> Shape | None:
    try:
        return shape.model_validate_json(content or b"")
    except ValidationError:
        return None


def _not_ready(status: int) -> NotAnswering:
    return NotAnswering(f"The remote server is not ready (status {status}).")


def _check_access(status: int) -> None:
    if status in {HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN}:
        raise Misdirected(f"The remote server refuses access (status {status}). Set engine_api_key to its key.")


async def _read_body(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    while len(body) < MAX_REPLY_BYTES and (received := await response.content.readany()):
        body += received
    return bytes(body)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise Silent("The remote server has stopped answering.") from None
    except aiohttp.ClientSSLError:
        raise Misdirected(
            "There is no secure connection to the remote server. Check its certificate, or whether it wants http://."
        ) from None
    except (aiohttp.ClientResponseError, aiohttp.InvalidURL):
        raise Misdirected("The setting engine_url names no HTTP server. Check its host and port.") from None
    except aiohttp.ClientConnectorDNSError:
        raise NotAnswering("The remote server's host name is not known.") from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
        raise NotAnswering("The remote server cannot be reached.") from None
