"""The middleware that every request passes before a route sees it or its body is read, from the outermost in.

All are plain ASGI, because Starlette's BaseHTTPMiddleware hides a client's leaving from the route.
"""

import asyncio
import contextlib
import ipaddress
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import unquote_plus, urlsplit

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tts_server.api.errors import POLICY_VIOLATION, TRY_AGAIN_LATER, ClientGone, RequestTimeout
from tts_server.api.refusals import report_error
from tts_server.audio.pcm import BYTES_PER_SAMPLE, SAMPLE_RATE
from tts_server.auth import TOKEN_PREFIX, Keyring
from tts_server.config.settings import Settings
from tts_server.errors import Forbidden, InvalidInput, TooLarge, TTSError, Unauthorized
from tts_server.jobs import MAX_JOB_LENGTH
from tts_server.speech.request import new_request_id
from tts_server.speech.service import Service
from tts_server.utils.aio import Deadline

logger = logging.getLogger(__name__)

KEY_SCHEMES = ("bearer", "token")
OPENAI_KEY_SUBPROTOCOL = "openai-insecure-api-key."
MAX_REQUEST_ID_LENGTH = 256
REPLACED_HEADER = "X-Request-Id-Replaced"

# These take a document or a cover.
UPLOAD_PATHS = re.compile(r"/v1/jobs(/preview|/[^/]+/export)?")
MAX_QUERY_FIELDS = 256
# JSON may write a character as a surrogate pair, \uXXXX\uXXXX.
BYTES_PER_CHARACTER = 12
BYTES_FOR_OPTIONS = 2**16
# A quarter of what a dial-up modem sends.
MIN_BYTES_PER_SECOND = 1_000

_OPENING_MESSAGES = {"http.response.start", "websocket.accept", "websocket.http.response.start"}
# Our name for it, then Cartesia's and ElevenLabs'.
_TOKEN_PARAMETER = re.compile(
    rb"(?:^|&)(?:token|access_token|api_key|single_use_token|authorization|xi[_-]api[_-]key)=([^&]*)", re.IGNORECASE
)
_SAFE_REQUEST_ID = re.compile(rf"[ -~]{{1,{MAX_REQUEST_ID_LENGTH}}}")
_REQUEST_ID_ADVICE = f"Send an id of at most {MAX_REQUEST_ID_LENGTH} printable ASCII characters."


def route_path(scope: Scope) -> str:
    return str(scope["path"]).removeprefix(scope.get("root_path", "").rstrip("/"))


@dataclass
class _RequestMiddleware(ABC):
    """Middleware that sees each HTTP request and each socket. It refuses one by raising a TTSError."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self.app if scope["type"] == "lifespan" else self.handle)(scope, receive, send)

    @abstractmethod
    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None: ...


@dataclass
class SendDeadline(_RequestMiddleware):
    """Middleware that makes `send` raise ClientGone if the client has left or stopped reading.

    Such a request ends quietly.
    """

    timeout: float

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            try:
                with deadline:
                    await send(message)
            except OSError:  # A TimeoutError is one too.
                raise ClientGone from None

        with contextlib.closing(Deadline(self.timeout)) as deadline, contextlib.suppress(ClientGone, ClientDisconnect):
            await self.app(scope, receive, send_in_time)


class RequestIds(_RequestMiddleware):
    """Middleware that gives each request an id, in `state.request_id` and in the reply's X-Request-Id."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        given, request_id = _given_id(scope), request_id_for(scope)
        scope["state"] = {**scope.get("state", {}), "request_id": request_id}
        headers = [(b"x-request-id", request_id.encode())]
        if given and given != request_id:
            logger.info("%s: replaces the caller's X-Request-Id. %s", request_id, _REQUEST_ID_ADVICE)
            headers.append((REPLACED_HEADER.lower().encode(), _REQUEST_ID_ADVICE.encode()))

        async def send_with_id(message: Message) -> None:
            if message["type"] in _OPENING_MESSAGES:
                message["headers"] = [*(message.get("headers") or []), *headers]
            await send(message)

        await self.app(scope, receive, send_with_id)


def request_id_for(scope: Scope) -> str:
    """The caller's own id, if it is safe to repeat, or else a new one."""
    return given if _SAFE_REQUEST_ID.fullmatch(given := _given_id(scope)) else new_request_id()


def _given_id(scope: Scope) -> str:
    return Headers(scope=scope).get("x-request-id", "")


class UrlTokens(_RequestMiddleware):
    """Middleware that moves a token from the URL to `state.url_token`, before anything can log the URL."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if token := next(filter(None, _TOKEN_PARAMETER.findall(scope["query_string"])), None):
            token = unquote_plus(token.decode("latin-1"))
            scope["state"]["url_token"] = _without_scheme(token) or token
            # In place, since uvicorn logs this very scope.
            scope["query_string"] = _TOKEN_PARAMETER.sub(b"", scope["query_string"]).lstrip(b"&")
        await self.app(scope, receive, send)


@dataclass
class ErrorReplies(_RequestMiddleware):
    """Middleware that turns a TTSError from anything further in into a reply."""

    reply: Callable[[Scope, TTSError], Response]

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        opened = False

        async def send_and_note(message: Message) -> None:
            nonlocal opened
            opened = opened or message["type"] in _OPENING_MESSAGES
            await send(message)

        try:
            await self.app(scope, receive, send_and_note)
        except TTSError as error:
            report_error(scope, error)
            if opened:  # Ending without the last chunk is now the only way to say that it failed.
                return
            if scope["type"] == "websocket" and "websocket.http.response" not in scope.get("extensions", {}):
                await send(
                    {"type": "websocket.close", "code": TRY_AGAIN_LATER if error.retry_after else POLICY_VIOLATION}
                )
            else:
                await self.reply(scope, error)(scope, receive, send)


@dataclass
class OriginCheck(_RequestMiddleware):
    """Middleware that refuses requests from web pages that may not use the server."""

    settings: Settings
    keys: Keyring

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        check_origin(self.settings, Headers(scope=scope), has_keys=not self.keys.is_open)
        await self.app(scope, receive, send)


def allowed_origins(settings: Settings) -> list[str]:
    return [origin.lower().rstrip("/") for origin in settings.allowed_origins]


def check_origin(settings: Settings, headers: Headers, *, has_keys: bool = False) -> None:
    """Browsers let any page open a socket or post a form to any address, and say only where the page is from."""
    origin = headers.get("origin")
    if origin is None or {origin.lower(), "*"} & set(allowed_origins(settings)):
        return
    try:
        page = urlsplit(origin.lower())
    except ValueError:
        page = urlsplit("")
    ours = bool(page.netloc) and page.netloc == headers.get("host", "").lower()
    # Anyone can point a public name at this address, and so look like our own page. They still lack a key.
    if not (ours and (has_keys or _is_private_name(page.hostname or ""))):
        raise Forbidden(f"Pages from {origin[:100]!r} may not use this server. Add that origin to allowed_origins.")


def _is_private_name(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal"))
    return True


@dataclass
class Authentication(_RequestMiddleware):
    """Middleware that checks the API key and sets `state.caller`.

    The caller is None on an open path, and on a socket whose key is to come in its first message.
    """

    keys: Keyring
    open_paths: re.Pattern[str]

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        key = presented_key(Headers(scope=scope))
        if scope["type"] == "websocket":
            key = key or self._token_in_url(scope)
            may_pass = not (key or self.keys.is_open)
        else:
            may_pass = bool(self.open_paths.fullmatch(route_path(scope)))
        scope["state"]["caller"] = None if may_pass else self.keys.authenticate(key)
        await self.app(scope, receive, send)

    def _token_in_url(self, scope: Scope) -> str | None:
        token: str | None = scope["state"].get("url_token")
        if token and not (token.startswith(TOKEN_PREFIX) or self.keys.is_open):
            raise Unauthorized(
                "A URL may hold a token but never an API key, since proxies log URLs. "
                "Get a token from POST /v1/tokens, or send the key in a header."
            )
        return token


def presented_key(headers: Headers) -> str | None:
    authorization = _without_scheme(headers.get("authorization", ""))
    return authorization or headers.get("xi-api-key") or headers.get("x-api-key") or key_subprotocol(headers)[1]


def _without_scheme(authorization: str) -> str | None:
    scheme, _, key = authorization.partition(" ")
    return key.strip() if scheme.lower() in KEY_SCHEMES else None


def key_subprotocol(headers: Headers) -> tuple[str | None, str | None]:
    """The subprotocol to accept, and the key among those offered. A browser cannot give a socket headers.

    Deepgram's clients offer a scheme and a key. OpenAI's offer `realtime`, and the key behind a prefix.
    """
    offered = ",".join(headers.getlist("sec-websocket-protocol"))
    scheme, _, key = offered.partition(",")
    if key and scheme.lower() in KEY_SCHEMES:
        return scheme, key.strip()
    names = [name.strip() for name in offered.split(",")]
    keys = (name.removeprefix(OPENAI_KEY_SUBPROTOCOL) for name in names if name.startswith(OPENAI_KEY_SUBPROTOCOL))
    return "realtime" if "realtime" in names else None, next(keys, None)


@dataclass
class RequestLimits(_RequestMiddleware):
    """Middleware that bounds a query, the size of a body and the wait for it.

    A body may fall `client_timeout` behind the slowest rate allowed. Bytes that came early do not add to that time.
    """

    service: Service

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["query_string"].count(b"&") >= MAX_QUERY_FIELDS:
            raise InvalidInput(f"The query has more than {MAX_QUERY_FIELDS} fields. Send only the options.")
        if scope["type"] == "websocket":
            self.service.check_ready()
        else:
            receive = self._limit_body(scope, receive)
        await self.app(scope, receive, send)

    def _limit_body(self, scope: Scope, receive: Receive) -> Receive:
        settings = self.service.settings
        limit = _body_limit(route_path(scope), settings)
        declared = Headers(scope=scope).get("content-length", "")
        check_body_size(int(declared) if declared.isdecimal() else 0, limit)
        size, arriving, timeout = 0, True, settings.client_timeout
        time_left, now = timeout, asyncio.get_running_loop().time

        async def limited() -> Message:
            nonlocal size, arriving, time_left
            if not arriving:
                return await receive()
            began_at = now()
            try:
                async with asyncio.timeout(time_left):
                    message = await receive()
            except TimeoutError:
                raise RequestTimeout(
                    f"The request's body stopped arriving, or fell {timeout:g} s behind the slowest rate allowed, "
                    f"{MIN_BYTES_PER_SECOND:,} bytes a second. Send it again, all at once."
                ) from None
            arriving = message.get("more_body", False)
            length = len(message.get("body", b""))
            size += length
            time_left = min(timeout, time_left - (now() - began_at) + length / MIN_BYTES_PER_SECOND)
            check_body_size(size, limit)
            return message

        return limited


def _body_limit(path: str, settings: Settings) -> int:
    if path == "/v1/encode":
        return bytes_for_audio(settings.max_audio_hours)
    return bytes_for_text(MAX_JOB_LENGTH if UPLOAD_PATHS.fullmatch(path) else settings.max_text_length)


def bytes_for_audio(hours: float) -> int:
    return round(3600 * hours * SAMPLE_RATE) * BYTES_PER_SAMPLE


def bytes_for_text(characters: int) -> int:
    """The largest body or message that a text of this length needs."""
    return characters * BYTES_PER_CHARACTER + BYTES_FOR_OPTIONS


def check_body_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"The request is larger than the limit of {limit} bytes. Send less at a time.")
