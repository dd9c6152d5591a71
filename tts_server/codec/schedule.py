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

# A step on a card costs about the same whatever it holds, and the model stands still for all of it. So steps are made
# rare there. These two apply in full from BUSY_STREAMS on, and in proportion below that.
ROUND_SECONDS = 0.018
"""The least time from one round of steps to the next. A first sound waits for half of it on average."""
GATHER_SECONDS = 0.2
"""How long the frames of streams that are not urgent gather for one full step."""
BUSY_STREAMS = 200

_MEMORY = 0.9
_STEP_FOR = [max((size for size in STEP_FRAMES if size <= frames), default=0) for frames in range(STEP_FRAMES[-1] + 1)]


@dataclass(eq=False, slots=True)
class DecodeState:
    """One stream's progress through the decoder, with its frames that are waiting."""

    row: int
    seed: int
    origin: int = 0
    deadline: float = math.inf
    """When the listener needs the next chunk."""
    held_since: float = 0.0
    complete_since: float = math.inf
    """Since when it has had enough for the largest step, or has ended. Waiting longer cannot enlarge its chunk."""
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
        if self.backlog >= STEP_FRAMES[-1]:
            self.complete_since = min(self.complete_since, now)

    def end(self, now: float) -> None:
        self.ended = True
        self.complete_since = min(self.complete_since, now)
        self.backlog += LOOKAHEAD_FRAMES if self.received else 0

    def take(self, count: int, now: float) -> StepInput:
        step_input = StepInput(self.row, self.seed, self.taken, self.received, self.waiting[:count], self.origin)
        del self.waiting[:count]
        self.taken += count
        self.backlog -= count
        self.held_since = now
        if not self.ended and self.backlog < STEP_FRAMES[-1]:
            self.complete_since = math.inf
        return step_input

    def due(self, margin: float, gather: float) -> float:
        """When its frames should be decoded, if that must be `margin` seconds before the listener needs them.

        It waits up to `gather` seconds for other streams to share the step, but that never takes half of the margin.
        """
        for_listener = self.deadline - margin
        if gather and for_listener < self.held_since + gather:
            for_listener = min(self.held_since + gather, for_listener + margin / 2)
        return min(for_listener, self.held_since + HOLD_SECONDS, self.complete_since + gather)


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


class StepPlanner:
    """The chooser of each step, which works in *rounds*: it runs steps until none is due, and then rests.

    Only on a card is there a rest, and it grows with the number of streams.
    """

    def __init__(self, capacity: int, *, on_card: bool) -> None:
        self._capacity = capacity
        self._on_card = on_card
        self._round_began = math.inf
        self._rests_until = -math.inf
        self._margin = SAFETY_SECONDS
        self._gather = 0.0
        self.frame_cost = FrameCost()

    def next_step(self, streams: Collection[DecodeState], now: float) -> DecodeStep | float:
        """The step to run now, or else the time at which to ask again if nothing changes."""
        if now < self._rests_until:
            return self._rests_until
        load = min(1.0, len(streams) / BUSY_STREAMS) if self._on_card else 0.0
        self._gather = load * GATHER_SECONDS
        step = plan(streams, now, self._capacity, self.frame_cost.seconds, self._gather)
        if isinstance(step, DecodeStep):
            self._round_began = min(self._round_began, now)
            return step
        if self._round_began <= now:
            self._rests_until, self._round_began = self._round_began + load * ROUND_SECONDS, math.inf
        self._margin = safety_margin(streams, self.frame_cost.seconds)
        return max(step, self._rests_until)

    def due_after_change(self, stream: DecodeState, new_frames: int) -> float:
        """When to ask again for the sake of one stream that has changed. It looks at no other, so it is cheap."""
        self._margin += self.frame_cost.seconds * new_frames
        return max(stream.due(self._margin, self._gather), self._rests_until) if stream.backlog else math.inf


def safety_margin(streams: Collection[DecodeState], frame_cost: float) -> float:
    return SAFETY_SECONDS + frame_cost * sum(map(attrgetter("backlog"), streams))


def plan(
    streams: Collection[DecodeState], now: float, capacity: int, frame_cost: float, gather: float = 0.0
) -> DecodeStep | float:
    """The step to run now, or else the time at which to ask again if nothing changes.

    A step holds at most `capacity` frames, and each takes about `frame_cost` seconds. With `gather`, streams that can
    afford it are decoded up to so many seconds sooner or later, in fewer steps.
    """
    margin = safety_margin(streams, frame_cost)
    due = {stream: stream.due(margin, gather) for stream in streams if stream.backlog}
    if (first_due := min(due.values(), default=math.inf)) > now:
        return first_due

    soon = now + EARLY_SECONDS + gather
    ready = sorted((stream for stream, time in due.items() if time <= soon), key=attrgetter("deadline", "held_since"))
    urgent_before = now + (margin / 2 if gather else margin)  # Until then a stream can wait for others.
    if urgent := [stream for stream in ready if stream.deadline <= urgent_before]:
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
