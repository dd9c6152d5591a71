"""What each key has used, and may still use."""

import contextlib
import math
import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter

from tts_server.auth import Caller
from tts_server.errors import Overloaded


class Quota:
    """A key's allowance holds a minute's characters, and fills evenly. A text longer than that needs it full."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._full_at: dict[str, float] = {}
        self.requests, self.characters, self.audio_seconds = (
            Counter(f"tts_key_{name}", meaning, ["key"], registry=registry)
            for name, meaning in (
                ("requests", "Utterances and jobs that each key was served."),
                ("characters", "Characters in them."),
                ("audio_seconds", "Seconds of audio made for each key."),
            )
        )

    def charge(self, caller: Caller, characters: int) -> None:
        """Raises Overloaded, with the time until it would pass."""
        if not (limit := caller.characters_per_minute) or not characters:
            return
        now, cost = time.monotonic(), 60 * characters / limit
        debt = max(0.0, self._full_at.get(caller.identity, now) - now)
        if (wait := debt - max(0.0, 60 - cost)) > 0:
            message = f"This key's limit is {limit} characters a minute. Try again in {math.ceil(wait)} s."
            raise Overloaded(message, code="rate_limited", retry_after=wait)
        self._full_at[caller.identity] = now + debt + cost

    def charge_more(self, caller: Caller, characters: int) -> None:
        """For what a text that has been accepted turns out to add. It is never refused, and is paid off afterwards."""
        if (limit := caller.characters_per_minute) and characters:
            full_at = max(time.monotonic(), self._full_at.get(caller.identity, 0.0))
            self._full_at[caller.identity] = full_at + 60 * characters / limit

    def refund(self, caller: Caller, characters: int) -> None:
        if (limit := caller.characters_per_minute) and caller.identity in self._full_at:
            self._full_at[caller.identity] -= 60 * characters / limit

    def count_request(self, caller: Caller, characters: int) -> None:
        self.requests.labels(caller.name).inc()
        self.characters.labels(caller.name).inc(characters)

    @contextlib.contextmanager
    def charged(self, caller: Caller, characters: int) -> Iterator[None]:
        """Charge for a request that the block accepts. It costs nothing if the block fails."""
        self.charge(caller, characters)
        try:
            yield
        except BaseException:
            self.refund(caller, characters)
            raise
        self.count_request(caller, characters)
