"""A record of what lies where in an utterance's audio."""

import math
from dataclasses import replace

from tts_server.alignment.word_timer import WordTimer
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.speech.segment_task import SegmentTask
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
