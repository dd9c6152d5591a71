"""Who is asking, and what they may have."""

from collections.abc import Mapping
from dataclasses import dataclass, field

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
    has_token: bool = field(default=False, compare=False)
    """They showed a token in place of the key, which is good for speech alone."""


ANONYMOUS = Caller("", "anonymous")
"""Anyone on an open server or on Wyoming, and a program that runs the service itself."""
