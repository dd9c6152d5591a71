"""The HTTP connection to a remote server, with a deadline on every read. This module imports aiohttp.

No error quotes the server or aiohttp: either may repeat the prompt, the key or the address, and errors reach clients.
"""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from functools import cache
from http import HTTPStatus
from typing import TypeVar

import aiohttp
from pydantic import BaseModel, TypeAdapter, ValidationError

from tts_server.engines.http.address import Address
from tts_server.engines.http.errors import Advice, Interrupted, NotAnswering, Refused, RemoteTimeout, WrongServer
from tts_server.engines.http.read_batcher import ReadBatcher
from tts_server.utils.aio import Deadline

# Below the five seconds after which vLLM and llama-server drop an idle connection.
KEEP_ALIVE_SECONDS = 3.0
AWAY_STATUSES = {HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT}
# One event may hold all of a segment's audio.
MAX_REPLY_BYTES = 16 * 2**20

_ReplyModel = TypeVar("_ReplyModel", bound=BaseModel)


class HttpReply:
    """A reply that is still coming in, read as bytes or as events. Each read has a deadline."""

    def __init__(self, response: aiohttp.ClientResponse, deadline: Deadline, advice: Advice) -> None:
        self.headers = response.headers
        self.content_type = response.content_type
        self.transport = response.connection.transport if response.connection else None
        self._content = response.content
        self._deadline = deadline
        self._advice = advice
        self._unfinished = b""

    async def read(self) -> bytes:
        """The next bytes, and none at the end."""
        with self._deadline:
            return await self._content.readany()

    async def read_events(self) -> list[bytes]:
        """The data of at least one server-sent event, or of Ollama's lines of JSON.

        Keep-alive comments are not events, so they extend no deadline.
        """
        with self._deadline:
            while True:
                received = await self._content.readany()
                if not (received or self._unfinished) or len(self._unfinished) > MAX_REPLY_BYTES:
                    raise Interrupted
                *lines, self._unfinished = (self._unfinished + (received or b"\n")).split(b"\n")
                if events := self._data_in(lines):
                    return events

    def parse_all(self, events: list[bytes], model: type[_ReplyModel]) -> Iterator[list[_ReplyModel]]:
        """The events in as few batches as can be. Raises as `parse` does, once those before the fault are taken."""
        parsed = _parse_sound(events, model)
        if parsed is None and (parsed := _parse_sound(events[:-1], model)):  # Most replies close with a [DONE].
            yield parsed
            parsed, events = None, events[-1:]
        yield from [parsed] if parsed else ([self.parse(event, model)] for event in events)

    def parse(self, data: bytes, model: type[_ReplyModel]) -> _ReplyModel:
        """Raises if the event reports an error, or does not fit `model`."""
        try:
            event = json.loads(data)
        except ValueError:  # Half an event, or a [DONE] that no reason for ending came before.
            raise Interrupted from None
        try:
            if isinstance(event, dict) and not event.get("error"):
                return model.model_validate(event)
        except ValidationError:
            pass
        raise Refused(f"The remote server failed in mid-reply. {self._advice(HTTPStatus.OK, data)}", HTTPStatus.OK)

    def _data_in(self, lines: list[bytes]) -> list[bytes]:
        if self.content_type == "application/x-ndjson":
            return [line for line in lines if line.strip()]
        return [line.partition(b":")[2].strip() for line in lines if line.startswith((b"data:", b"error:"))]


class HttpConnection:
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

    async def get(self, path: str, model: type[_ReplyModel], timeout: float | None = None) -> _ReplyModel | None:
        """None unless `path` holds JSON that fits `model`. LM Studio answers any path with status 200."""
        return _parse_page(await self.fetch(path, timeout), model)

    async def post(
        self, path: str, body: Mapping[str, object], model: type[_ReplyModel], timeout: float | None = None
    ) -> _ReplyModel | None:
        """None if the server fails at the request, or its answer does not fit `model`."""
        status, content = await self._exchange("POST", path, body, timeout)
        if status in AWAY_STATUSES:
            raise _not_ready(status)
        return _parse_page(content, model)

    async def stream(
        self,
        path: str,
        body: Mapping[str, object],
        model: type[_ReplyModel],
        slack: Callable[[], float] = lambda: 0.0,
        events_missing: Callable[[], int] = lambda: 1,
    ) -> AsyncGenerator[list[_ReplyModel], None]:
        """Yield batches of events until the caller has seen the last one and closes this, which aborts the request.

        `events_missing` tells how many more like the last one must come before the caller can use any.
        """
        async with self.request(path, {**body, "stream": True}) as reply:
            with closing(ReadBatcher(reply.transport, lambda: min(slack(), self._read_timeout))) as batcher:
                count = 0
                while True:
                    events = await reply.read_events()
                    for batch in reply.parse_all(events, model):
                        yield batch
                    count += len(events)
                    missing = events_missing() if count > 1 else 1  # The first may hold the prompt too.
                    batcher.delay(int((missing - 0.5) * len(events[-1])) if missing > 1 else 1)

    @asynccontextmanager
    async def request(
        self,
        path: str,
        body: Mapping[str, object],
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> AsyncIterator[HttpReply]:
        """Post `body`, and read the reply as it comes. Leaving aborts the request."""
        try:
            with _explained(), closing(Deadline(timeout or self._read_timeout)) as deadline:
                with deadline:
                    response = await self._send("POST", path, body, headers)
                with closing(response):
                    await self._check_accepted(response)
                    yield HttpReply(response, deadline, self._advice)
        except RemoteTimeout:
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
                    raise RemoteTimeout("The remote server has too many requests.")
                return response.status, await _read_body(response) if response.status == HTTPStatus.OK else None

    async def _send(
        self, method: str, path: str, body: Mapping[str, object] | None, headers: Mapping[str, str] | None = None
    ) -> aiohttp.ClientResponse:
        if self._session.closed:
            raise NotAnswering("The remote engine was closed.")
        # A server may hang up after a stream without saying so, so its connection must not go back to the pool.
        headers = {"Connection": "close", **(headers or {})} if body else None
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


def _parse_sound(events: list[bytes], model: type[_ReplyModel]) -> list[_ReplyModel] | None:
    """None if any of the events may report an error, or does not fit `model`."""
    if b'"error"' not in (data := b",".join(events)):
        with suppress(ValidationError):
            return _list_of(model).validate_json(b"[%b]" % data)
    return None


@cache
def _list_of(model: type[_ReplyModel]) -> TypeAdapter[list[_ReplyModel]]:
    return TypeAdapter(list[model])  # type: ignore[valid-type]


def _parse_page(content: bytes | None, model: type[_ReplyModel]) -> _ReplyModel | None:
    try:
        return model.model_validate_json(content or b"")
    except ValidationError:
        return None


def _not_ready(status: int) -> NotAnswering:
    return NotAnswering(f"The remote server is not ready (status {status}).")


def _check_access(status: int) -> None:
    if status in {HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN}:
        raise WrongServer(f"The remote server refuses access (status {status}). Set engine_api_key to its key.")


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
        raise RemoteTimeout("The remote server has stopped answering.") from None
    except aiohttp.ClientSSLError:
        raise WrongServer(
            "There is no secure connection to the remote server. Check its certificate, or whether it wants http://."
        ) from None
    except (aiohttp.ClientResponseError, aiohttp.InvalidURL):
        raise WrongServer("The setting engine_url names no HTTP server. Check its host and port.") from None
    except aiohttp.ClientConnectorDNSError:
        raise NotAnswering("The remote server's host name is not known.") from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
        raise NotAnswering("The remote server cannot be reached.") from None
