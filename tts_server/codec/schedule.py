"""The policy for which streams go into the next step, and when. It has no torch, no threads and no clock."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from operator import attrgetter

from tts_server.codec.geometry import LOOKAHEAD_FRAMES, STEP_FRAMES, SnacFrame, StepInput

SAFETY_SECONDS = 0.25
"""A stream is urgent when its slack is down to this, plus the time that all waiting frames would take."""
HOLD_SECONDS = 0.6
"""The longest that frames are held back for the sake of a larger step."""
EARLY_SECONDS = 0.04
"""A stream that is due this soon joins a step that runs anyway, so that it needs none of its own."""
RIDE_SECONDS = 0.005
"""Streams that can wait join an urgent step only while it stays this short."""
URGENT_FRAMES = 4
"""The most that a step takes from an urgent stream: enough for a first chunk, and soon done."""

_MEMORY = 0.9
_STEP_FOR = [max((size for size in STEP_FRAMES if size <= frames), default=0) for frames in range(STEP_FRAMES[-1] + 1)]


@dataclass(eq=False, slots=True)
class DecodeState:
    """One stream's progress through the decoder, with its frames that are waiting."""

    row: int
    seed: int
    deadline: float = math.inf
    """When the listener needs the next chunk."""
    held_since: float = 0.0
    taken: int = 0
    received: int = 0
    backlog: int = 0
    """Frames yet to be stepped through, counting the empty ones that flush the tail."""
    ended: bool = False
    waiting: list[SnacFrame] = field(default_factory=list)

    def add(self, frames: Collection[SnacFrame], now: float) -> None:
        if not self.waiting:
            self.held_since = now
        self.waiting += frames
        self.received += len(frames)
        self.backlog += len(frames)

    def end(self) -> None:
        self.ended = True
        self.backlog += LOOKAHEAD_FRAMES if self.received else 0

    def take(self, count: int, now: float) -> StepInput:
        step_input = StepInput(self.row, self.seed, self.taken, self.received, self.waiting[:count])
        del self.waiting[:count]
        self.taken += count
        self.backlog -= count
        self.held_since = now
        return step_input

    def due(self, margin: float) -> float:
        """When its frames should be decoded, if that must be `margin` seconds before the listener needs them."""
        if self.ended or self.backlog >= STEP_FRAMES[-1]:
            return -math.inf
        for_listener, for_hold = self.deadline - margin, self.held_since + HOLD_SECONDS
        return for_listener if for_listener < for_hold else for_hold


@dataclass(frozen=True)
class DecodeStep:
    """The streams that go through the network together."""

    streams: list[DecodeState]
    frames: int
    """How many are taken from each of the streams."""


class FrameCost:
    """The mean seconds that a frame takes, over all the frames of recent steps.

    On a GPU most of a small step's time is fixed. If each step counted the same, the small ones would make frames look
    costly, and so keep the next steps small too.
    """

    def __init__(self) -> None:
        self._seconds, self._frames = 0.001, 1.0

    @property
    def seconds(self) -> float:
        return self._seconds / self._frames

    def record(self, seconds: float, frames: int) -> None:
        self._seconds = _MEMORY * self._seconds + seconds
        self._frames = _MEMORY * self._frames + frames


def safety_margin(streams: Collection[DecodeState], frame_cost: float) -> float:
    return SAFETY_SECONDS + frame_cost * sum(map(attrgetter("backlog"), streams))


def plan(streams: Collection[DecodeState], now: float, capacity: int, frame_cost: float) -> DecodeStep | float:
    """The step to run now, or else the time at which to ask again if nothing changes.

    A step holds at most `capacity` frames, and each takes about `frame_cost` seconds.
    """
    margin = safety_margin(streams, frame_cost)
    due = {stream: stream.due(margin) for stream in streams if stream.backlog}
    if (first_due := min(due.values(), default=math.inf)) > now:
        return first_due

    soon = now + EARLY_SECONDS
    ready = sorted((stream for stream, time in due.items() if time <= soon), key=attrgetter("deadline", "held_since"))
    if urgent := [stream for stream in ready if stream.deadline - margin <= now]:
        most = _most_from_each(urgent, capacity)
    else:
        # A step cannot be interrupted, so it must leave time for a stream whose next frame has yet to come.
        spare = (min(map(attrgetter("deadline"), streams)) - now) / 2
        capacity = max(1, int(min(capacity, max(spare, RIDE_SECONDS) / frame_cost)))
        most = min(capacity, STEP_FRAMES[-1])

    # Each chunk costs the host the same, so a stream that can fill a larger step is left for one.
    sizes = {stream: _STEP_FOR[min(most, stream.backlog)] for stream in ready}
    frames = sizes[next(stream for stream in ready if due[stream] <= now)]
    room = capacity // frames
    if urgent:
        riders = int(RIDE_SECONDS / (frame_cost * frames))
        room = min(room, max(riders, sum(sizes[stream] == frames for stream in urgent)))
    return DecodeStep([stream for stream in ready if sizes[stream] == frames][:room], frames)


def _most_from_each(urgent: list[DecodeState], capacity: int) -> int:
    """As many frames as let all the urgent streams be served in the time of one full step."""
    sizes = (size for size in reversed(STEP_FRAMES) if size <= URGENT_FRAMES)
    return next((size for size in sizes if sum(min(size, stream.backlog) for stream in urgent) <= capacity), 1)
