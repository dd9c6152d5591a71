"""How slots are shared among callers who compete for them."""

import math
import time
from dataclasses import dataclass

from tts_server.auth import Caller

MEMORY = 10.0
"""Seconds after its last slot for which a caller still competes, as a voice agent does between its turns."""


@dataclass(eq=False)
class Account:
    """The slots that one caller holds and waits for."""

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
        """Its part of the real-time limit. Files take only spare room, so all of them together count as one."""
        return self.listeners + min(1, self.files)

    @property
    def may_hold_more(self) -> bool:
        return self.listeners + self.files < (self.caller.max_streams or math.inf)


class Shares:
    """A caller alone may have every slot, and several get equal parts."""

    def __init__(self) -> None:
        self._accounts: dict[str, Account] = {}

    def __getitem__(self, caller: Caller) -> Account:
        return self._accounts[caller.identity]

    def note(self, caller: Caller) -> Account:
        """The account of a caller who competes as of now."""
        account = self._accounts.setdefault(caller.identity, Account(caller))
        account.caller, account.seen_at = caller, time.monotonic()
        return account

    def forget_those_who_left(self) -> None:
        since = time.monotonic() - MEMORY
        self._accounts = {key: each for key, each in self._accounts.items() if each.demand or each.seen_at > since}

    def part_of(self, slots: int) -> float:
        return slots / len(self._accounts)

    def slots_to_leave(self, account: Account, limit: int, *, resumes: bool) -> int:
        """One who has their part leaves room for the files of those who have not, and a slot for their next call.

        A stream that has begun outranks a call that is only expected.
        """
        part = self.part_of(limit)
        others = [other for other in self._accounts.values() if other is not account and other.listeners < part]
        expected = not resumes and any(other.streams < part and other.may_hold_more for other in others)
        return 0 if account.listeners < part else sum(other.files > 0 for other in others) + expected

    def owes_one(self, account: Account) -> bool:
        """Whether someone waits who would still have no more than this caller, after getting one of its slots."""
        return any(
            other.waiting and other.may_hold_more and other.streams + 1 < account.streams
            for other in self._accounts.values()
        )
