"""A model of a socket's client, which plays the audio of its utterances one after another."""

import time
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from tts_server.audio.playhead import Playhead

Turn = TypeVar("Turn", bound=Hashable)


@dataclass
class _Audio(Generic[Turn]):
    turn: Turn
    seconds: float = 0.0


class Player(Generic[Turn]):
    """It remembers the last `turns` that have started, and stands still when it has nothing to play."""

    def __init__(self, turns: int) -> None:
        self._playhead = Playhead()
        self._queue: deque[_Audio[Turn]] = deque(maxlen=turns)

    @property
    def latest(self) -> Turn | None:
        return self._queue[-1].turn if self._queue else None

    def start(self, turn: Turn) -> None:
        self._queue.append(_Audio(turn))

    def receive(self, seconds_in_all: float) -> None:
        """The latest turn now has this much audio."""
        audio = self._queue[-1]
        self._playhead.add(seconds_in_all - audio.seconds, time.monotonic())
        audio.seconds = seconds_in_all

    def playing(self) -> Turn | None:
        return next((audio.turn for audio, unplayed in self._unplayed() if unplayed), None)

    def after(self, turn: Turn) -> Turn | None:
        turns = [audio.turn for audio in self._queue]
        return turns[turns.index(turn) + 1] if turn in turns[:-1] else None

    def played(self, turn: Turn) -> float:
        """Seconds of its audio. One that is no longer remembered has been played to its end."""
        return next((audio.seconds - left for audio, left in self._unplayed() if audio.turn is turn), float("inf"))

    def drop(self, turn: Turn | None) -> None:
        """Throw away what is left of one turn, or of all."""
        for audio, unplayed in self._unplayed():
            if turn in (None, audio.turn):
                audio.seconds -= unplayed
                self._playhead.take_back(unplayed)

    def _unplayed(self) -> list[tuple[_Audio[Turn], float]]:
        lead, found = self._playhead.lead, []
        for audio in reversed(self._queue):
            found.append((audio, min(lead, audio.seconds)))
            lead -= found[-1][1]
        return found[::-1]
