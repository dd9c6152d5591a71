"""Which segments should be in flight. Pure: it knows no engine, task or clock.

vLLM advances every running request at each step, whatever its priority. So the only way to keep a file from
slowing a listener is not to have it in flight.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable
from enum import IntEnum
from itertools import accumulate, count
from typing import Generic, NamedTuple, TypeVar

Work = TypeVar("Work")


class Priority(IntEnum):
    PLAYING = 0
    """A listener hears it as it is made, so it is never interrupted."""
    UP_NEXT = 1
    """A listener will need it soon."""
    FILE = 2
    JOB = 3


class SegmentClaim(NamedTuple, Generic[Work]):
    """What the policy knows of one unfinished segment."""

    work: Work
    priority: Priority
    position: int = 0
    """How many unfinished segments of its utterance come before it."""
    running: bool = False
    size: float = 0.0
    """The most of the engine's cache that it can take."""
    caller: str = ""


def choose(
    claims: Iterable[SegmentClaim[Work]],
    *,
    listeners: int,
    real_time_limit: int,
    capacity: int,
    cache: float,
    can_stretch: bool,
    settled: Collection[float] = (),
) -> list[SegmentClaim[Work]]:
    """The claims to run, most deserving first. Among equals, the earlier in `claims` wins.

    `listeners` counts admitted live streams. Each keeps its place also between its segments, so that a file is
    not started only to be stopped. `can_stretch` lets one next segment in past the limit: a moment at a thinner
    margin is better than a certain gap. `settled` has the sizes of segments that already run for a listener. They
    stay whatever happens, so they are not among the claims, and hundreds of them cost no sorting.
    """
    ordered = sorted(claims, key=_precedence)
    playing = [claim for claim in ordered if claim.priority is Priority.PLAYING]
    others = _in_turns(ordered[len(playing) :])
    reserved = max(listeners, len(settled) + len(playing))
    headroom = real_time_limit - reserved if reserved else capacity
    if can_stretch and 0 <= headroom < len(others) and others[headroom].priority is Priority.UP_NEXT:
        headroom += 1
    chosen = (playing + others[: max(0, headroom)])[: max(0, capacity - len(settled))]
    # A full cache would make the engine evict a segment of its own choice.
    fitting = bisect_right(list(accumulate(claim.size for claim in chosen)), cache - sum(settled))
    return chosen[: fitting if settled else max(1, fitting)]


def _precedence(claim: SegmentClaim[Work]) -> tuple[Priority, bool, bool, int]:
    # Every file gets one segment before any gets two. Beyond that, work that has begun is not thrown away.
    return claim.priority, claim.position > 0, not claim.running, claim.position


def _in_turns(ordered: list[SegmentClaim[Work]]) -> list[SegmentClaim[Work]]:
    """Within a priority, every caller gets one segment before any gets two, however many files each has."""
    turns: defaultdict[tuple[Priority, str], count[int]] = defaultdict(count)
    return sorted(ordered, key=lambda claim: (claim.priority, next(turns[claim.priority, claim.caller])))
