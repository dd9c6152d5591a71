"""The scheduling policy: a pure function that chooses which segments should be in the engine.

vLLM advances every running request at each step, whatever its priority. So the only way to keep a file from
slowing a listener is not to have it in flight.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable
from enum import IntEnum
from itertools import accumulate, count
from typing import Generic, NamedTuple, TypeVar

AnyTask = TypeVar("AnyTask")


class Priority(IntEnum):
    """The urgency of a segment. The lowest number goes first."""

    PLAYING = 0
    """A listener hears it as it is made, so it is never preempted."""
    UP_NEXT = 1
    """A listener will need it soon."""
    FILE = 2
    JOB = 3


class SegmentClaim(NamedTuple, Generic[AnyTask]):
    """An unfinished segment, as the policy sees it."""

    task: AnyTask
    priority: Priority
    position: int = 0
    """How many unfinished segments of its utterance come before it."""
    running: bool = False
    size: float = 0.0
    """The most of the engine's KV cache that it can fill."""
    caller: str = ""


def choose(
    claims: Iterable[SegmentClaim[AnyTask]],
    *,
    listeners: int,
    real_time_limit: int,
    capacity: int,
    cache: float,
    can_stretch: bool,
    pinned: Collection[float] = (),
) -> list[SegmentClaim[AnyTask]]:
    """The claims to run, most urgent first. Among equals, the earlier in `claims` wins.

    `listeners` counts admitted live streams. Each keeps its place also between its segments, so that a file is
    not started only to be preempted. `can_stretch` lets one UP_NEXT segment in past the limit: a moment at a thinner
    margin is better than a certain gap. `pinned` has the sizes of segments that already run for a listener. They
    stay whatever happens, so they are not among the claims, and hundreds of them cost no sorting.
    """
    ordered = sorted(claims, key=_precedence)
    playing = [claim for claim in ordered if claim.priority is Priority.PLAYING]
    others = _round_robin(ordered[len(playing) :])
    reserved = max(listeners, len(pinned) + len(playing))
    headroom = real_time_limit - reserved if reserved else capacity
    if can_stretch and 0 <= headroom < len(others) and others[headroom].priority is Priority.UP_NEXT:
        headroom += 1
    chosen = (playing + others[: max(0, headroom)])[: max(0, capacity - len(pinned))]
    # A full cache would make the engine evict a segment of its own choice.
    fitting = bisect_right(list(accumulate(claim.size for claim in chosen)), cache - sum(pinned))
    return chosen[: fitting if pinned else max(1, fitting)]


def _precedence(claim: SegmentClaim[AnyTask]) -> tuple[Priority, bool, bool, int]:
    # Every file gets one segment before any gets two. Beyond that, work that has begun is not thrown away.
    return claim.priority, claim.position > 0, not claim.running, claim.position


def _round_robin(ordered: list[SegmentClaim[AnyTask]]) -> list[SegmentClaim[AnyTask]]:
    """Within a priority, every caller gets one segment before any gets two, however many files each has."""
    rounds: defaultdict[tuple[Priority, str], count[int]] = defaultdict(count)
    return sorted(ordered, key=lambda claim: (claim.priority, next(rounds[claim.priority, claim.caller])))
