"""Tell a live listener each word's time once: before its player gets there, and as late as a better time may come."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import replace

from tts_server.audio.playhead import Playhead
from tts_server.speech.take import Take
from tts_server.speech.timeline import Timeline
from tts_server.timing import SpokenWord

# LiveKit holds a word back until the next has come, and falls behind if it gets them only as they are played.
LOOK_AHEAD = 1.5
MIN_LOOK_AHEAD = 0.2
# An estimate of a word is firm once this much audio has followed it. Until then the word is told a little later.
FIRM_SECONDS = 1.0
EARLY_LOOK_AHEAD = 0.5
# The listener keeps this much in hand while the end of a segment waits for the aligner.
MARGIN = 0.75
MAX_WAIT = 1.0


class Telling:
    """Which words of a segment to tell now. Pure: it knows no clock, and no source of times."""

    def __init__(self) -> None:
        self.count = 0
        self._until = 0.0

    def due(
        self, words: Sequence[SpokenWord], *, played: float, sent: float, end: float = math.inf, is_final: bool = False
    ) -> list[SpokenWord]:
        """`end` is the segment's, once it has been sent. With `is_final`, no better times will come."""
        due = []
        for word in words[self.count :]:
            if word.source != "engine":  # A better time must not undo what was told, or lie behind the player.
                start = min(max(word.start, self._until, played if self.count else 0.0), end)
                word = replace(word, start=start, end=max(start, word.end))
            look_ahead = math.inf if is_final else _look_ahead(sent - word.end)
            if word.start >= min(sent, played + look_ahead) and end == math.inf:
                break
            due.append(word if is_final else replace(word, end=min(word.end, sent)))
            self._until = due[-1].end
        self.count += len(due)
        return due


def _look_ahead(audio_after: float) -> float:
    """How long before the player reaches it an estimated word is told, if so much audio has been sent after it."""
    if audio_after < 0:  # It runs past the audio, which may end there. So it waits longest, and is then cut.
        return MIN_LOOK_AHEAD
    return LOOK_AHEAD if audio_after >= FIRM_SECONDS else EARLY_LOOK_AHEAD


class WordFeed:
    """For the latest segment of the timeline."""

    def __init__(self, take: Take, timeline: Timeline, playhead: Playhead) -> None:
        self._take = take
        self._timeline = timeline
        self._playhead = playhead
        self._telling = Telling()

    def due(self) -> list[SpokenWord]:
        segment, words = self._timeline.latest()
        sent, is_final = self._timeline.duration, self._take.has_final_times
        return self._telling.due(words, played=self._played, sent=sent, end=segment.end, is_final=is_final)

    async def wait_for_aligner(self) -> None:
        """At the segment's end, and only while the player is well short of the first word that has not been told."""
        if self._take.listening and (untold := self._timeline.latest().words[self._telling.count :]):
            spare = untold[0].start - self._played - MARGIN
            if spare > 0:
                await asyncio.wait([self._take.listening], timeout=min(spare, MAX_WAIT))

    @property
    def _played(self) -> float:
        return self._timeline.duration - self._playhead.lead
