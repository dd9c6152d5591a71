"""Segments that were spoken before, so that a greeting needs neither the engine nor a slot."""

import asyncio
from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass

from tts_server.speech.take import SegmentSpec, StoredTake, Take

# For the key, the word times and the objects that hold them.
ENTRY_BYTES = 4096


class SegmentCache:
    """Each caller has entries of their own. When it is full, whoever holds the most loses their least recently used."""

    def __init__(self, megabytes: float) -> None:
        self._room = megabytes * 1e6
        self._entries: dict[str, OrderedDict[SegmentSpec, StoredTake]] = defaultdict(OrderedDict)
        self._sizes: Counter[str] = Counter()

    @property
    def size(self) -> int:
        """In bytes."""
        return self._sizes.total()

    def find(self, owner: str, work: SegmentSpec) -> StoredTake | None:
        if stored := self._entries[owner].get(work):
            self._entries[owner].move_to_end(work)
        return stored

    def add(self, owner: str, work: SegmentSpec, stored: StoredTake) -> None:
        if _size_of(stored) > self._room or self.find(owner, work):
            return
        self._entries[owner][work] = stored
        self._sizes[owner] += _size_of(stored)
        while self.size > self._room:
            ((largest, _),) = self._sizes.most_common(1)
            self._sizes[largest] -= _size_of(self._entries[largest].popitem(last=False)[1])


@dataclass(frozen=True)
class OwnCache:
    """One caller's part of it."""

    cache: SegmentCache
    owner: str

    def find(self, work: SegmentSpec) -> StoredTake | None:
        return self.cache.find(self.owner, work)

    def offer(self, work: SegmentSpec, take: Take) -> None:
        """A complete take is kept once all its checks are over, unless it was cut or is in doubt."""

        def keep(listening: asyncio.Task[None] | None = None) -> None:
            if not (take.truncated or take.verdict.doubt or (listening and listening.cancelled())):
                self.cache.add(self.owner, work, take.stored())

        if take.listening:
            take.listening.add_done_callback(keep)
        else:
            keep()


def _size_of(stored: StoredTake) -> int:
    return stored.samples.nbytes + ENTRY_BYTES
