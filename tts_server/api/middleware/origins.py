"""Which web pages may use the server."""

import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from tts_server.api.middleware.base import Middleware
from tts_server.auth import Keyring
from tts_server.config.settings import Settings
from tts_server.errors import Forbidden


@dataclass
class OriginCheck(Middleware):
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
