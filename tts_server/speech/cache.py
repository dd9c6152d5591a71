"""The cache of segments that were spoken before, so that a greeting needs neither the engine nor a stream slot."""

import asyncio
from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass

from tts_server.speech.take import SegmentSpec, StoredTake, Take

# An entry's size beside its samples: the spec, the word times and the objects that hold them.
ENTRY_BYTES = 4096


class SegmentCache:
    """An in-memory store of takes, in which each caller has entries of their own.

    When it is full, the caller who holds the most loses their least recently used entry.
    """

    def __init__(self, megabytes: float) -> None:
        self._max_bytes = megabytes * 1e6
        self._entries: dict[str, OrderedDict[SegmentSpec, StoredTake]] = defaultdict(OrderedDict)
        self._sizes: Counter[str] = Counter()

    @property
    def size(self) -> int:
        """In bytes."""
        return self._sizes.total()

    def find(self, owner: str, spec: SegmentSpec) -> StoredTake | None:
        if stored := self._entries[owner].get(spec):
            self._entries[owner].move_to_end(spec)
        return stored

    def add(self, owner: str, spec: SegmentSpec, stored: StoredTake) -> None:
        if _size_of(stored) > self._max_bytes or self.find(owner, spec):
            return
        self._entries[owner][spec] = stored
        self._sizes[owner] += _size_of(stored)
        while self.size > self._max_bytes:
            ((largest, _),) = self._sizes.most_common(1)
            self._sizes[largest] -= _size_of(self._entries[largest].popitem(last=False)[1])


@dataclass(frozen=True)
class CallerCache:
    """One caller's view of the segment cache."""

    cache: SegmentCache
    owner: str

    def find(self, spec: SegmentSpec) -> StoredTake | None:
        return self.cache.find(self.owner, spec)

    def offer(self, spec: SegmentSpec, take: Take) -> None:
        """Keep a complete take once all its checks are over, unless it was truncated or is in doubt."""

        def keep(aligning: asyncio.Task[None] | None = None) -> None:
            if not (take.truncated or take.verdict.doubt or (aligning and aligning.cancelled())):
                self.cache.add(self.owner, spec, take.stored())

        if take.aligning:
            take.aligning.add_done_callback(keep)
        else:
            keep()


def _size_of(stored: StoredTake) -> int:
    return stored.samples.nbytes + ENTRY_BYTES
