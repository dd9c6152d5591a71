"""Tell a live listener each word's time once: before its player gets there, and as late as a better time may come."""

import asyncio
import math
from dataclasses import replace

from tts_server.alignment.timing import SpokenWord
from tts_server.audio.pace import Playhead
from tts_server.speech.take import Take
from tts_server.speech.timeline import Timeline

# LiveKit holds a word back until the next has come, and falls behind if it gets them only as they are played.
LOOK_AHEAD = 1.5
MIN_LOOK_AHEAD = 0.2
# The listener keeps this much in hand while the end of a segment waits for the aligner.
MARGIN = 0.75
MAX_WAIT = 1.0


class WordFeed:
    """For the latest segment of the timeline. `sent` is always the seconds of audio that have been handed out."""

    def __init__(self, take: Take, timeline: Timeline, playhead: Playhead) -> None:
        self._take = take
        self._timeline = timeline
        self._playhead = playhead
        self._told = 0
        self._told_until = 0.0

    def due(self, sent: float) -> list[SpokenWord]:
        played = sent - self._playhead.lead
        segment, words = self._timeline.latest()
        is_final, due = self._take.has_final_times, []
        for word in words[self._told :]:
            if word.source != "engine":  # A better time must not undo what was told, or lie behind the player.
                start = min(max(word.start, self._told_until, played if self._told else 0.0), segment.end)
                word = replace(word, start=start, end=max(start, word.end))
            # An estimate may run past the audio, which may end there. So such a word waits longer, and is then cut.
            look_ahead = math.inf if is_final else LOOK_AHEAD if word.end <= sent else MIN_LOOK_AHEAD
            if word.start >= min(sent, played + look_ahead) and segment.end == math.inf:
                break
            due.append(word if is_final else replace(word, end=min(word.end, sent)))
            self._told_until = due[-1].end
        self._told += len(due)
        return due

    async def wait_for_aligner(self, sent: float) -> None:
        """At the segment's end, and only while the player is well short of the first word that has not been told."""
        if self._take.listening and (untold := self._timeline.latest().words[self._told :]):
            spare = self._playhead.lead - (sent - untold[0].start) - MARGIN
            if spare > 0:
                await asyncio.wait([self._take.listening], timeout=min(spare, MAX_WAIT))
