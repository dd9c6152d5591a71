"""The fair sharing of stream slots among the API keys that compete for them."""

import math
import time
from dataclasses import dataclass

from tts_server.auth import Caller

ACTIVE_SECONDS = 10.0
"""Seconds after its last slot for which a caller still competes, as a voice agent does between its turns."""


@dataclass(eq=False)
class Account:
    """The count of slots that one caller holds and waits for."""

    caller: Caller
    listeners: int = 0
    files: int = 0
    waiting: int = 0
    seen_at: float = 0.0

    @property
    def demand(self) -> int:
        return self.listeners + self.files + self.waiting

    @property
    def streams(self) -> int:
        """The streams that it counts as against the real-time limit. Files use only spare room, so all count as one."""
        return self.listeners + min(1, self.files)

    @property
    def may_hold_more(self) -> bool:
        return self.listeners + self.files < (self.caller.max_streams or math.inf)


class Shares:
    """The accounts of the callers who compete now. A lone caller may have every slot, and several get equal shares."""

    def __init__(self) -> None:
        self._accounts: dict[str, Account] = {}

    def __getitem__(self, caller: Caller) -> Account:
        return self._accounts[caller.identity]

    def touch(self, caller: Caller) -> Account:
        """The caller's account, marked as active now."""
        account = self._accounts.setdefault(caller.identity, Account(caller))
        account.caller, account.seen_at = caller, time.monotonic()
        return account

    def forget_inactive(self) -> None:
        since = time.monotonic() - ACTIVE_SECONDS
        self._accounts = {who: each for who, each in self._accounts.items() if each.demand or each.seen_at > since}

    def fair_share(self, slots: int) -> float:
        return slots / len(self._accounts)

    def slots_reserved_for_others(self, account: Account, limit: int, *, resumes: bool) -> int:
        """The slots that this caller must leave free, which is none while it is below its share.

        Otherwise one is kept for each caller below their share who has files, and one for the next call from any such
        caller. A stream that `resumes` has begun, and may have that last one.
        """
        share = self.fair_share(limit)
        others = [other for other in self._accounts.values() if other is not account and other.listeners < share]
        expected = not resumes and any(other.streams < share and other.may_hold_more for other in others)
        return 0 if account.listeners < share else sum(other.files > 0 for other in others) + expected

    def is_over_share(self, account: Account) -> bool:
        """Whether another caller waits who, after getting one of this caller's slots, would still have no more."""
        return any(
            other.waiting and other.may_hold_more and other.streams + 1 < account.streams
            for other in self._accounts.values()
        )
