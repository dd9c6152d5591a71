"""API keys: who is calling."""

import hashlib
import hmac
import re
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from tts_server.api.middleware.base import Middleware, route_path
from tts_server.errors import Unauthorized
from tts_server.settings import Settings
from tts_server.speech.request import ANONYMOUS, Caller


@dataclass
class Authentication(Middleware):
    """Sets `state.caller`. It is None on an open path, and on a socket whose key is to come in its first message."""

    settings: Settings
    open_paths: re.Pattern[str]

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        key = _presented_key(Headers(scope=scope))
        if scope["type"] == "websocket":
            may_pass = bool(self.settings.api_keys) and not key
        else:
            may_pass = bool(self.open_paths.fullmatch(route_path(scope)))
        scope["state"]["caller"] = None if may_pass else authenticate(self.settings, key)
        await self.app(scope, receive, send)


def authenticate(settings: Settings, key: str | None) -> Caller:
    if not settings.api_keys:
        return ANONYMOUS
    if not key:
        raise Unauthorized("This server needs an API key. Send it as 'Authorization: Bearer KEY'.")
    # Digests have one length, and every key is tried, so the time taken tells nothing.
    digest = _digest(key)
    if not sum(hmac.compare_digest(digest, _digest(known)) for known in settings.api_keys):
        raise Unauthorized("The API key is wrong. Use one of the server's api_keys.")
    return Caller(digest)


def _presented_key(headers: Headers) -> str | None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    bearer = token.strip() if scheme.lower() == "bearer" else None
    return bearer or headers.get("xi-api-key") or headers.get("x-api-key") or None


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()
