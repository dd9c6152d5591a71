"""Which streams go into the next step, and when. Pure policy: no torch, no threads and no clock."""

import math
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from tts_server.codec.geometry import LOOKAHEAD_FRAMES, STEP_FRAMES, Frame, Piece
from tts_server.pcm import Samples

SAFETY_SECONDS = 0.25
"""A stream is urgent when its slack is down to this, plus the time that all waiting frames would take."""
HOLD_SECONDS = 0.5
"""The longest that frames are held back for the sake of a larger step."""
RIDE_SECONDS = 0.005
"""Streams that can wait join an urgent step only while it stays this short."""
URGENT_FRAMES = 4
"""The most that a step takes from an urgent stream: enough for a first chunk, and soon done."""


@dataclass(eq=False)
class DecodeState:
    """How far one stream has come through the decoder, and the frames that wait for it."""

    row: int
    seed: int
    deliver: Callable[[Samples | Exception], None]
    """Takes the outcome of each step, on the worker's thread."""
    deadline: float = math.inf
    """When the listener needs the next chunk."""
    held_since: float = 0.0
    taken: int = 0
    received: int = 0
    ended: bool = False
    waiting: deque[Frame] = field(default_factory=deque)

    @property
    def backlog(self) -> int:
        """Frames yet to be stepped through, counting the empty ones that flush the tail."""
        return max(0, self.received - self.taken + (LOOKAHEAD_FRAMES if self.ended and self.received else 0))

    def add(self, frames: Collection[Frame], now: float) -> None:
        if not self.waiting:
            self.held_since = now
        self.waiting.extend(frames)
        self.received += len(frames)

    def take(self, count: int, now: float) -> Piece:
        frames = [self.waiting.popleft() for _ in range(min(count, len(self.waiting)))]
        piece = Piece(self.row, self.seed, self.taken, self.received, frames)
        self.taken += count
        self.held_since = now
        return piece


@dataclass(frozen=True)
class Step:
    """The streams that go through the network together."""

    streams: list[DecodeState]
    frames: int
    """Taken from each of the streams."""


def plan(streams: Collection[DecodeState], now: float, capacity: int, frame_cost: float) -> Step | float:
    """The step to run now, or else the time at which to ask again if nothing changes.

    A step holds at most `capacity` frames, and each takes about `frame_cost` seconds.
    """
    waiting = sorted((stream for stream in streams if stream.backlog), key=lambda it: (it.deadline, it.held_since))
    margin = SAFETY_SECONDS + frame_cost * sum(stream.backlog for stream in waiting)

    def due(stream: DecodeState) -> float:
        if stream.ended or stream.backlog >= STEP_FRAMES[-1]:
            return now
        return min(stream.deadline - margin, stream.held_since + HOLD_SECONDS)

    ready = [stream for stream in waiting if due(stream) <= now]
    if not ready:
        return min(map(due, waiting), default=math.inf)

    urgent = [stream for stream in ready if stream.deadline - margin <= now]
    if not urgent:
        # A step cannot be interrupted, so it must leave time for a stream whose next frame has yet to come.
        spare = (min(stream.deadline for stream in streams) - now) / 2
        capacity = max(1, int(min(capacity, max(spare, RIDE_SECONDS) / frame_cost)))
    most = min(URGENT_FRAMES, max(1, capacity // len(urgent))) if urgent else capacity
    frames = max(size for size in STEP_FRAMES if size <= min(most, ready[0].backlog))
    room = capacity // frames
    if urgent:
        riders = int(RIDE_SECONDS / (frame_cost * frames))
        room = min(room, max(riders, sum(stream.backlog >= frames for stream in urgent)))
    return Step([stream for stream in ready if stream.backlog >= frames][:room], frames)
