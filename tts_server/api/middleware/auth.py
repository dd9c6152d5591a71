"""API keys: who is calling."""

import re
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from tts_server.api.middleware.base import Middleware, route_path
from tts_server.auth import Keyring

KEY_SCHEMES = ("bearer", "token")


@dataclass
class Authentication(Middleware):
    """Sets `state.caller`. It is None on an open path, and on a socket whose key is to come in its first message."""

    keys: Keyring
    open_paths: re.Pattern[str]

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        key = presented_key(Headers(scope=scope))
        if scope["type"] == "websocket":
            may_pass = not (key or self.keys.is_open)
        else:
            may_pass = bool(self.open_paths.fullmatch(route_path(scope)))
        scope["state"]["caller"] = None if may_pass else self.keys.authenticate(key)
        await self.app(scope, receive, send)


def key_subprotocol(headers: Headers) -> tuple[str, str] | tuple[None, None]:
    """A browser cannot give a socket headers, so Deepgram's clients offer a scheme and a key as two subprotocols."""
    scheme, _, key = headers.get("sec-websocket-protocol", "").partition(",")
    return (scheme, key.strip()) if key and scheme.lower() in KEY_SCHEMES else (None, None)


def presented_key(headers: Headers) -> str | None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    authorization = token.strip() if scheme.lower() in KEY_SCHEMES else None
    return authorization or headers.get("xi-api-key") or headers.get("x-api-key") or key_subprotocol(headers)[1]
