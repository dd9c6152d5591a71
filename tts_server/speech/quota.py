"""The limits on characters: how many a minute each API key may have spoken, and how many in all each token."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator

from tts_server.auth import Caller
from tts_server.errors import Overloaded

# Turns that have begun may overdraw their key by a minute's characters, or by this many: five minutes of speech.
MIN_OVERDRAFT = 5_000


class Quota:
    """A token bucket for each key, which holds a minute's characters and refills evenly.

    A text that is longer than the bucket passes only when the bucket is full. A turn that has begun may overdraw it,
    and new turns wait until that is paid back. All of a key's turns share one overdraft, so no number of them, and no
    turn that is never ended, gets more than the rate in the long run.
    """

    def __init__(self, on_served: Callable[[Caller, int], None]) -> None:
        """`on_served` is called for each request whose charge stands, with its characters."""
        self._on_served = on_served
        self._full_at: dict[str, float] = {}
        """When each caller's bucket will be full again."""

    def charge(self, caller: Caller, characters: int, *, has_begun: bool = False) -> None:
        """Charge for a text. Raises Forbidden past a token's budget, or Overloaded with the time until it passes."""
        caller.spend(characters)
        if not (limit := caller.characters_per_minute) or not characters:
            return
        now, cost = time.monotonic(), 60 * characters / limit
        debt = max(0.0, self._full_at.get(caller.identity, now) - now)
        overdraft = 60 * max(1.0, MIN_OVERDRAFT / limit) if has_begun else 0.0
        if debt > max(0.0, 60 + overdraft - cost):
            caller.spend(-characters)
            wait = debt - max(0.0, 60 - cost)
            message = f"This key's limit is {limit} characters a minute. Try again in {math.ceil(wait)} s."
            raise Overloaded(message, code="rate_limited", retry_after=wait)
        self._full_at[caller.identity] = now + debt + cost

    def charge_more(self, caller: Caller, characters: int) -> None:
        """Charge for what an accepted text turns out to add. Only a token's budget refuses that. Later texts wait."""
        caller.spend(characters)
        if (limit := caller.characters_per_minute) and characters:
            full_at = max(time.monotonic(), self._full_at.get(caller.identity, 0.0))
            self._full_at[caller.identity] = full_at + 60 * characters / limit

    def refund(self, caller: Caller, characters: int) -> None:
        caller.spend(-characters)
        if (limit := caller.characters_per_minute) and caller.identity in self._full_at:
            self._full_at[caller.identity] -= 60 * characters / limit

    def confirm(self, caller: Caller, characters: int) -> None:
        """The request that was charged for has been served."""
        self._on_served(caller, characters)

    @contextlib.contextmanager
    def charged(self, caller: Caller, characters: int) -> Iterator[None]:
        """Charge for a request that the block accepts. It costs nothing if the block fails."""
        self.charge(caller, characters)
        try:
            yield
        except BaseException:
            self.refund(caller, characters)
            raise
        self.confirm(caller, characters)
