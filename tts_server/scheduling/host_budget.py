"""The limit that this process's own CPU puts on the number of live streams.

A stream's *cost* is the CPU seconds that a second of its audio takes. It depends on the stream's kind: MP3 with word
times costs several times as much as PCM. Only CPU time is read, and only the event loop's and its workers'. So
other programs and the engine's own threads do not count, and where they slow speech down, the `SpeedModel` sees that.

The *pace* is the audio that an admitted stream makes in a second. Short turns on a quick engine run ahead of playback
and then leave their slots to others, so a slot takes its stream's cost times the pace.
"""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

# The share of a core that streams may take. The rest is for the codec's thread, and for turns that begin together.
CORE_SHARE = 0.75
# On a full host, a chunk may wait this many seconds for its turn.
FULL_JITTER = 0.6
# So many streams are admitted whatever they seem to cost.
MIN_STREAMS = 32
# With fewer streams, the loop's time is mostly that of other things.
MIN_MEASURED_STREAMS = MIN_STREAMS // 2
# A kind is taken to be this costly until it has been measured. A first burst is thus let in by steps.
FIRST_PLAIN_COST = CORE_SHARE / 100
FIRST_COST = CORE_SHARE / 40
LEAST_COST = 0.0001
WINDOW_SECONDS = 0.5
# One window raises a cost or the pace by this factor at most, since it may hold a slow import or an upload.
MAX_RISE = 1.4
# One window's part in the pace, which swings as turns begin and end.
PACE_WEIGHT = 0.2
# The seconds of audio over which the workers' time is averaged.
WORKER_MEMORY = 100.0


class StreamKind(NamedTuple):
    """The options that decide what a stream costs the host. The defaults are plain PCM's."""

    format: str = "pcm"
    rate_class: int = 0
    """-1, 0 or 1, for a sample rate below, at or above the engine's."""
    word_times: bool = False
    frame_ms: int | None = None


@dataclass
class _KindCost:
    """What one kind of stream has cost so far."""

    loop: float
    worker_seconds: float = 0.0
    worker_audio: float = 1.0


class HostBudget:
    """The CPU time that live streams may take, and the measured cost of each kind. Admission keeps its counts."""

    def __init__(self, cores: int, on_new_limit: Callable[[], None]) -> None:
        """`cores` is how many the event loop and the workers can use together."""
        self._cores = cores
        self._on_new_limit = on_new_limit
        self._costs: dict[StreamKind, _KindCost] = {}
        self._pace = 1.0
        self._window_audio: defaultdict[StreamKind, float] = defaultdict(float)
        self._window_start = -math.inf
        self._window_cpu: float | None = None
        """The loop's CPU time when the window opened, if there were enough streams to measure."""
        self.held: Counter[StreamKind] = Counter()
        self.waiting: Counter[StreamKind] = Counter()

    @property
    def load(self) -> float:
        """The share of the budget that the admitted streams take."""
        return sum(self._cost_of(kind) * count for kind, count in self.held.items()) / CORE_SHARE

    @property
    def jitter(self) -> float:
        """The seconds by which other streams' work may hold a chunk up. It is small until the host is nearly full."""
        return FULL_JITTER * min(1.0, self.load) ** 4

    @property
    def limit(self) -> float:
        """The most live streams, if those to come are as costly as any that waits, or else as any that speaks."""
        if not (kinds := +self.waiting or +self.held):
            return math.inf
        more = (1 - self.load) * CORE_SHARE / max(map(self._cost_of, kinds))
        return max(MIN_STREAMS, self.held.total() + round(more))

    def record(self, kind: StreamKind, audio: float, worker_seconds: float = 0.0) -> None:
        """Note audio that has gone out, on the event loop."""
        self._window_audio[kind] += audio
        if worker_seconds:
            cost = self._known(kind)
            kept = min(1.0, WORKER_MEMORY / cost.worker_audio)
            cost.worker_seconds = cost.worker_seconds * kept + worker_seconds
            cost.worker_audio = cost.worker_audio * kept + audio
        if (now := time.monotonic()) < self._window_start + WINDOW_SECONDS:
            return
        streams = self.held.total()
        cpu = time.thread_time() if streams >= MIN_MEASURED_STREAMS else None
        if cpu is not None and self._window_cpu is not None:
            self._refit(cpu - self._window_cpu)
            self._follow_pace(sum(self._window_audio.values()) / streams / (now - self._window_start))
            self._on_new_limit()
        self._window_start, self._window_cpu = now, cpu
        self._window_audio.clear()

    def _refit(self, loop_seconds: float) -> None:
        """Move the costs halfway to what would explain the loop's time, each by its part in that time."""
        expected = {kind: self._known(kind).loop * audio for kind, audio in self._window_audio.items()}
        change = min((1 + loop_seconds / sum(expected.values())) / 2, MAX_RISE)
        largest = max(expected.values())
        for kind, seconds in expected.items():
            cost = self._costs[kind]
            cost.loop = max(LEAST_COST, cost.loop * change ** (seconds / largest))

    def _follow_pace(self, pace: float) -> None:
        """Streams that are slower than playback have to catch up, so they count as keeping pace with it."""
        self._pace = max(1.0, min(self._pace + PACE_WEIGHT * (pace - self._pace), self._pace * MAX_RISE))

    def _cost_of(self, kind: StreamKind) -> float:
        """A slot's share of a core. The loop has one core, and the workers have the others, or share that one."""
        cost = self._known(kind)
        return self._pace * max(cost.loop, (cost.loop + cost.worker_seconds / cost.worker_audio) / self._cores)

    def _known(self, kind: StreamKind) -> _KindCost:
        if kind not in self._costs:
            self._costs[kind] = _KindCost(FIRST_PLAIN_COST if kind == StreamKind() else FIRST_COST)
        return self._costs[kind]
