"""A record of what lies where in an utterance's audio."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import replace

from tts_server.alignment.word_timer import WordTimer
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.audio.playhead import Playhead
from tts_server.speech.segment_task import SegmentTask
from tts_server.speech.take import Take
from tts_server.timing import SpokenSegment, SpokenWord, TimedSegment


class Timeline:
    """Words are timed only when they are asked for. Without `keeps_words`, only the latest segment has any."""

    def __init__(self, *, keeps_words: bool = True) -> None:
        self._keeps_words = keeps_words
        self._timed: list[tuple[SpokenSegment, WordTimer]] = []
        """The segment that is being sent has no end yet."""
        self.segments: list[SpokenSegment] = []
        """Those that have ended."""
        self.samples = 0
        """Handed out so far."""

    @property
    def duration(self) -> float:
        return self.samples / SAMPLE_RATE

    @property
    def in_segment(self) -> bool:
        return bool(self._timed) and self._timed[-1][0].end == math.inf

    @property
    def doubtful(self) -> int:
        return sum(segment.doubt is not None for segment in self.segments)

    def begin(self, task: SegmentTask) -> SpokenSegment:
        """What it returns has an estimated end."""
        text, doubt, time = task.segment, task.take.verdict.doubt, self.duration
        segment = SpokenSegment(text.text, text.start, text.end, time, math.inf, takes=task.takes, doubt=doubt)
        if not self._keeps_words:
            self._timed.clear()
        self._timed.append((segment, task.take.timer))
        return replace(segment, end=time + text.expected_seconds / task.work.speed)

    def add_filler(self, seconds: float) -> None:
        if self.in_segment:
            segment, timer = self._timed[-1]
            timer.insert_silence(self.duration - segment.start, seconds)

    def end(self, task: SegmentTask) -> SpokenSegment:
        segment, timer = self._timed[-1]
        segment = replace(segment, end=self.duration, truncated=task.take.truncated, doubt=task.take.verdict.doubt)
        self._timed[-1] = segment, timer
        self.segments.append(segment)
        return segment

    def shift(self, seconds: float) -> None:
        """Once all segments have ended."""
        self.segments = [_later(segment, seconds) for segment in self.segments]
        self._timed = [(_later(segment, seconds), timer) for segment, timer in self._timed]

    def latest(self) -> TimedSegment:
        return _with_words(*self._timed[-1])

    def timed_segments(self) -> list[TimedSegment]:
        return [_with_words(*each) for each in self._timed]

    def words(self) -> list[SpokenWord]:
        """Those that start in the audio so far, at the best times that are known now."""
        return [
            word
            for segment, words in self.timed_segments()
            for word in words
            if segment.end < math.inf or word.start < self.duration
        ]

    def text_heard(self, played: float) -> str:
        """The whole words that fall in the first `played` seconds."""
        heard, text_end, played = "", 0, min(played, self.duration)
        for segment, timer in self._timed:
            if played <= segment.start:
                break
            text = segment.text if played >= segment.end else _with_words(segment, timer).text_by(played)
            heard += (" " if segment.text_start > text_end else "") + text
            text_end = segment.text_end
        return heard.strip()


def _with_words(segment: SpokenSegment, timer: WordTimer) -> TimedSegment:
    return TimedSegment(segment, timer.words(segment.start, segment.end))


def _later(segment: SpokenSegment, seconds: float) -> SpokenSegment:
    return replace(segment, start=segment.start + seconds, end=segment.end + seconds)


# MERGED word_feed: Tell a live listener each word's time once: before its player gets there, and as late as a better
# time may come.

# LiveKit holds a word back until the next has come, and falls behind if it gets them only as they are played.
LOOK_AHEAD = 1.5
MIN_LOOK_AHEAD = 0.2
# An estimate of a word is firm once this much audio has followed it. Until then the word is told a little later.
FIRM_SECONDS = 1.0
EARLY_LOOK_AHEAD = 0.5
# The listener keeps this much in hand while the end of a segment waits for the aligner.
MARGIN = 0.75
MAX_WAIT = 1.0


class WordEmitter:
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
        self._telling = WordEmitter()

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
