"""The setting engine_url, split into what may be shown and what must stay secret."""

import re
import socket
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from tts_server.config.settings import Settings
from tts_server.errors import EngineUnavailable, InvalidSettings

CONNECT_SECONDS = 10.0
_API_PATH = re.compile(r"(/v1(/completions|/models|/audio/speech)?|/completion)?/*$")


@dataclass(frozen=True)
class Address:
    """The remote server's URL, and the credentials for it."""

    root: str
    """The server's root, which holds no secret."""
    query: str = field(repr=False)
    login: str = field(repr=False)
    key: str | None = field(repr=False)

    @classmethod
    def of(cls, settings: Settings) -> Self:
        if not settings.engine_url:
            raise InvalidSettings("An engine on another server needs engine_url, such as http://127.0.0.1:8001.")
        try:
            url = urlsplit(settings.engine_url)
            is_valid = bool(url.hostname) and url.port != 0 and "@" not in url.path + url.fragment
        except ValueError:
            is_valid = False
        if not is_valid:
            raise InvalidSettings(
                "The setting engine_url has no valid host and port. Write it like http://127.0.0.1:8001, "
                "and percent-encode any password in it."
            )
        login, _, host = url.netloc.rpartition("@")
        key = settings.engine_api_key
        if login and key:
            raise InvalidSettings(
                "Give either engine_api_key or a user and password in engine_url: only one can be sent."
            )
        if key and not key.strip().isprintable():
            raise InvalidSettings("The setting engine_api_key holds a line break or another control character.")
        return cls(f"{url.scheme}://{host}{_API_PATH.sub('', url.path)}", url.query, unquote(login), key)

    @property
    def headers(self) -> dict[str, str]:
        from aiohttp import encode_basic_auth

        if self.login:
            return {"Authorization": encode_basic_auth(*self.login.split(":", 1))}
        return {} if self.key is None else {"Authorization": f"Bearer {self.key.strip()}"}

    def url(self, path: str) -> str:
        return f"{self.root}{path}?{self.query}" if self.query else self.root + path

    def check_reachable(self) -> str:
        """A preflight check, which blocks. A start would wait a quarter of an hour for a server that is not there."""
        url = urlsplit(self.root)
        port = url.port or (443 if url.scheme == "https" else 80)
        try:
            socket.create_connection((url.hostname, port), CONNECT_SECONDS).close()
        except (OSError, UnicodeError) as error:
            raise EngineUnavailable(
                f"Nothing answers at {self.root}: {error}. Start the server, or correct engine_url."
            ) from None
        return f"{self.root} takes connections"
