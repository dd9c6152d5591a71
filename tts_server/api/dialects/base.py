"""What the app needs to know of a dialect."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter

from tts_server.errors import TTSError


@dataclass(frozen=True)
class Dialect:
    """One vendor's HTTP and WebSocket API. List it in `app.DIALECTS`, and it has keys, origins and limits.

    An HTTP route turns its request into Options, and returns `spoken_file` or `spoken_stream`. A socket route runs a
    `WebSocketConversation`. Either refuses by raising a TTSError.
    """

    router: APIRouter
    prefixes: tuple[str, ...]
    """Errors on paths that begin so take this dialect's form, also where no route matches."""
    error_body: Callable[[TTSError], Mapping[str, Any]]
    open_paths: tuple[str, ...]
    """Regular expressions for the paths that need no key."""
    request_id_field: str | None = None
    """Where its error bodies repeat the request's id, if they do."""
