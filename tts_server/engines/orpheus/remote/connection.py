"""HTTP to the remote server, with a deadline on every read.

No error quotes the server or aiohttp: either may repeat the prompt, the key or the address, and errors reach clients.
"""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import closing, contextmanager
from http import HTTPStatus
from typing import TypeVar

import aiohttp
from pydantic import BaseModel, ValidationError

from tts_server.deadline import Deadline
from tts_server.engines.orpheus.remote.address import Address
from tts_server.engines.orpheus.remote.errors import Interrupted, Misdirected, NotAnswering, Silent
from tts_server.engines.orpheus.remote.naps import Naps
from tts_server.engines.orpheus.source import Slack, no_slack
from tts_server.errors import EngineError

Reply = TypeVar("Reply", bound=BaseModel)

MAX_REPLY_BYTES = 4 * 2**20
# Below the five seconds after which vLLM and llama-server drop an idle connection.
KEEP_ALIVE_SECONDS = 3.0
AWAY_STATUSES = {HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT}


class Connection:
    """A pool of HTTP connections to one address, whose failures are this package's errors."""

    def __init__(self, address: Address, read_timeout: float) -> None:
        self._address = address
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

    async def get(self, path: str, shape: type[Reply], timeout: float | None = None) -> Reply | None:
        """None unless `path` holds JSON of this shape. LM Studio answers any path with status 200."""
        return _parse_page(await self.fetch(path, timeout), shape)

    async def post(
        self, path: str, body: Mapping[str, object], shape: type[Reply], timeout: float | None = None
    ) -> Reply | None:
        """None if the server fails at the request, or answers in another shape."""
        status, content = await self._exchange("POST", path, body, timeout)
        if status in AWAY_STATUSES:
            raise _not_ready(status)
        return _parse_page(content, shape)

    async def stream(
        self, path: str, body: Mapping[str, object], shape: type[Reply], slack: Slack = no_slack
    ) -> AsyncGenerator[Reply, None]:
        """Yield events until the caller has seen the last one and closes this, which aborts the request."""
        try:
            with _explained(), closing(Deadline(self._read_timeout)) as deadline:
                with deadline:
                    response = await self._send("POST", path, {**body, "stream": True})
                transport = response.connection.transport if response.connection else None
                naps = Naps(transport, lambda: min(slack(), self._read_timeout))
                with closing(response), closing(naps):
                    await self._check_accepted(response)
                    events = _EventReader(response)
                    while True:
                        with deadline:
                            batch = await events.read()
                        for event in batch:
                            yield _parse_event(event, shape)
                        naps.take_one()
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
        _check_access(response.status)
        if response.status in AWAY_STATUSES:
            raise Interrupted
        if response.status != HTTPStatus.OK or response.content_type == "application/json":
            async with asyncio.timeout(self._read_timeout):
                raise _refusal(await _read_body(response), f"answered with status {response.status} and no stream")


class _EventReader:
    """Reads server-sent events, or Ollama's lines of JSON."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._content = response.content
        self._has_bare_lines = response.content_type == "application/x-ndjson"
        self._unfinished = b""

    async def read(self) -> list[bytes]:
        """The data of at least one event. Keep-alive comments are not events, so they extend no deadline."""
        while True:
            received = await self._content.readany()
            if not (received or self._unfinished) or len(self._unfinished) > MAX_REPLY_BYTES:
                raise Interrupted
            *lines, self._unfinished = (self._unfinished + (received or b"\n")).split(b"\n")
            if events := self._data_in(lines):
                return events

    def _data_in(self, lines: list[bytes]) -> list[bytes]:
        if self._has_bare_lines:
            return [line for line in lines if line.strip()]
        return [line.partition(b":")[2].strip() for line in lines if line.startswith((b"data:", b"error:"))]


def _parse_page(content: bytes | None, shape: type[Reply]) -> Reply | None:
    try:
        return shape.model_validate_json(content or b"")
    except ValidationError:
        return None


def _parse_event(data: bytes, shape: type[Reply]) -> Reply:
    if b'"error"' not in data:  # Nearly every event, so it is parsed only once.
        try:
            return shape.model_validate_json(data)
        except ValidationError:
            pass
    try:
        event = json.loads(data)
    except ValueError:  # Half an event, or a [DONE] that no reason for ending came before.
        raise Interrupted from None
    try:
        if isinstance(event, dict) and not event.get("error"):
            return shape.model_validate(event)
    except ValidationError:
        pass
    raise _refusal(data, "failed in mid-reply")


def _refusal(body: bytes, what_happened: str) -> EngineError:
    if any(words in body.lower() for words in (b"context size", b"context length")):
        return EngineError(
            f"The remote server {what_happened}: its context is full. Give it a larger one, or lower max_model_len."
        )
    return EngineError(f"The remote server {what_happened}. Check that it runs an Orpheus model, and see its log.")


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
