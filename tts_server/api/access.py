"""Who may use the server: API keys, and the origins of web pages."""

import hashlib
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from tts_server.errors import Forbidden, Unauthorized
from tts_server.settings import Settings

NOBODY = ""


def presented_key(headers: Headers) -> str | None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    bearer = token.strip() if scheme.lower() == "bearer" else None
    return bearer or headers.get("xi-api-key") or headers.get("x-api-key") or None


def authenticate(settings: Settings, key: str | None) -> str:
    """The caller's identity: a digest of its key, or NOBODY on an open server. Raises Unauthorized."""
    if not settings.api_keys:
        return NOBODY
    if not key:
        raise Unauthorized("This server needs an API key. Send it as 'Authorization: Bearer KEY'.")
    # Digests have one length, and every key is tried, so the time taken tells nothing.
    digest = _digest(key)
    if not sum(hmac.compare_digest(digest, _digest(known)) for known in settings.api_keys):
        raise Unauthorized("The API key is wrong. Use one of the server's api_keys.")
    return digest


def allowed_origins(settings: Settings) -> list[str]:
    return [origin.lower().rstrip("/") for origin in settings.allowed_origins]


def check_origin(settings: Settings, headers: Headers) -> None:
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
    if not (ours and (settings.api_keys or _is_private_name(page.hostname or ""))):
        raise Forbidden(f"Pages from {origin[:100]!r} may not use this server. Add that origin to allowed_origins.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_private_name(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal"))
    return True


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()
