"""Who is asking, and what they may have."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from tts_server.errors import Unauthorized

UNNAMED = "unnamed"


@dataclass(frozen=True)
class Caller:
    identity: str
    """The digest of an API key. Jobs store it as their owner, and shares and allowances are kept by it."""
    name: str = UNNAMED
    """What metrics and logs show."""
    max_streams: int | None = None
    characters_per_minute: int | None = None
    pronunciations: Mapping[str, str] = field(default_factory=dict, compare=False)
    max_storage_gb: float | None = None
    expires_at: int | None = field(default=None, compare=False)
    """In Unix time, if they showed a token in place of the key."""

    @property
    def has_token(self) -> bool:
        """A token is good for speech alone."""
        return self.expires_at is not None

    def check_expiry(self, grace: float = 0.0) -> None:
        if self.expires_at is not None and time.time() >= self.expires_at + grace:
            raise Unauthorized("The token has expired. Get a new one, and connect again.", code="token_expired")


ANONYMOUS = Caller("", "anonymous")
"""Anyone on an open server or on Wyoming, and a program that runs the service itself."""
