"""The places of an utterance's segments and words in its audio, and the sending of word times to a live listener.

Word times improve as a segment goes on: from an estimate to the aligner's. A live listener gets each word's time only
once, so it is sent as late as possible, but before the player reaches the word.
"""

import asyncio
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tts_server.alignment.word_timer import WordTimer
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.audio.playhead import Playhead
from tts_server.speech.segment_task import SegmentTask
from tts_server.speech.take import Take
from tts_server.timing import SpokenSegment, SpokenWord, TimedSegment

# A word's time is sent up to this long before the player reaches it. LiveKit holds a word back until the next has
# come, and falls behind if it gets them only as they are played.
LOOK_AHEAD = 2.0
MIN_LOOK_AHEAD = 0.2
# An estimate of a word is firm once this much audio has followed it. Until then the word is sent a little later.
FIRM_SECONDS = 1.0
EARLY_LOOK_AHEAD = 0.6
# Words are sent several at a time, since each time takes an estimate: when those that the player has would last it
# only this long, if the next are firm, and if they are not.
FIRM_MARGIN = 1.0
EARLY_MARGIN = 0.4
# While the end of a segment waits for the aligner, the player must stay this far short of the first unsent word.
ALIGNER_MARGIN = 0.75
MAX_ALIGNER_WAIT = 1.0


class Timeline:
    """A record of where each segment lies in an utterance's audio.

    Words are timed only when they are asked for. Without `keeps_words`, only the latest segment has any.
    """

    def __init__(self, *, keeps_words: bool = True) -> None:
        self._keeps_words = keeps_words
        self._timed: list[tuple[SpokenSegment, WordTimer]] = []
        """Each segment that has begun, with its timer. The one that is being sent ends at infinity."""
        self.segments: list[SpokenSegment] = []
        """The segments that have ended."""
        self.samples = 0
        """The number of samples handed out so far."""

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
        """Record that a segment starts here, and return it with an estimated end."""
        text, doubt, time = task.segment, task.take.verdict.doubt, self.duration
        segment = SpokenSegment(text.text, text.start, text.end, time, math.inf, takes=task.mender.takes, doubt=doubt)
        if not self._keeps_words:
            self._timed.clear()
        self._timed.append((segment, task.take.timer))
        return replace(segment, end=time + text.expected_seconds / task.spec.speed)

    def follow(self, take: Take) -> None:
        """Time the segment that is being sent by this take, which may have replaced the one that it began with."""
        self._timed[-1] = self._timed[-1][0], take.timer
        take.timer.sent = self.duration - self._timed[-1][0].start

    def add_filler(self, seconds: float) -> None:
        if self.in_segment:
            segment, timer = self._timed[-1]
            timer.insert_silence(self.duration - segment.start, seconds)

    def end(self, task: SegmentTask) -> SpokenSegment:
        segment, timer = self._timed[-1]
        take, takes = task.take, task.mender.takes
        segment = replace(segment, end=self.duration, truncated=take.truncated, takes=takes, doubt=take.verdict.doubt)
        self._timed[-1] = segment, timer
        self.segments.append(segment)
        return segment

    def shift(self, seconds: float) -> None:
        """Move all segments later. Only for when all have ended."""
        self.segments = [_later(segment, seconds) for segment in self.segments]
        self._timed = [(_later(segment, seconds), timer) for segment, timer in self._timed]

    def latest(self) -> TimedSegment:
        return _with_words(*self._timed[-1])

    def latest_words(self, first: int) -> Iterator[SpokenWord]:
        segment, timer = self._timed[-1]
        return timer.words(segment.start, segment.end, first)

    def timed_segments(self) -> list[TimedSegment]:
        return [_with_words(*each) for each in self._timed]

    def words(self) -> list[SpokenWord]:
        """The words that start in the audio so far, at the best times that are known now."""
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
            is_whole = played >= segment.end and not segment.doubt
            text = segment.text if is_whole else _with_words(segment, timer).text_by(played)
            heard += (" " if segment.text_start > text_end else "") + timer.segment.without_hidden(len(text))
            text_end = segment.text_end
        return heard.strip()


def _with_words(segment: SpokenSegment, timer: WordTimer) -> TimedSegment:
    return TimedSegment(segment, list(timer.words(segment.start, segment.end)))


def _later(segment: SpokenSegment, seconds: float) -> SpokenSegment:
    return replace(segment, start=segment.start + seconds, end=segment.end + seconds)


class WordFeed:
    """The source of `WordsTimed` events for the timeline's latest segment. It runs a `WordEmitter` on the clock."""

    def __init__(self, task: SegmentTask, timeline: Timeline, playhead: Playhead) -> None:
        self._task = task
        self._timeline = timeline
        self._playhead = playhead
        self._emitter = WordEmitter()

    @property
    def timer(self) -> WordTimer:
        return self._take.timer

    def may_have_due(self) -> bool:
        """Whether `due` is worth its cost, within the segment."""
        sent = self._timeline.duration
        return self._take.has_final_times or self._emitter.runs_short(played=self._played, sent=sent)

    def due(self) -> list[SpokenWord]:
        timeline, is_final = self._timeline, self._take.has_final_times
        end = math.inf if timeline.in_segment else timeline.segments[-1].end
        unsent = timeline.latest_words(self._emitter.count)
        return self._emitter.due(unsent, played=self._played, sent=timeline.duration, end=end, is_final=is_final)

    async def wait_for_aligner(self) -> None:
        """At the segment's end, wait for the aligner's times for as long as the listener can spare."""
        if self._take.aligning and (unsent := next(self._timeline.latest_words(self._emitter.count), None)):
            spare = unsent.start - self._played - ALIGNER_MARGIN
            if spare > 0:
                await asyncio.wait([self._take.aligning], timeout=min(spare, MAX_ALIGNER_WAIT))

    @property
    def _take(self) -> Take:
        return self._task.take

    @property
    def _played(self) -> float:
        return self._timeline.duration - self._playhead.lead


class WordEmitter:
    """The rule for which of a segment's words to send now. It reads no clock, and is given the times."""

    def __init__(self) -> None:
        self.count = 0
        """The number of words sent so far."""
        self._until = 0.0

    def runs_short(self, *, played: float, sent: float) -> bool:
        """Whether the player is near the end of the words that it has. Until then, a new estimate can wait."""
        margin = FIRM_MARGIN if sent - self._until > FIRM_SECONDS else EARLY_MARGIN
        return self._until <= played + margin

    def due(
        self, unsent: Iterable[SpokenWord], *, played: float, sent: float, end: float = math.inf, is_final: bool = False
    ) -> list[SpokenWord]:
        """The next words to send, for a player at `played` seconds that has been `sent` so many.

        `end` is the segment's end, once all of it has been sent. With `is_final`, no better times will come.
        """
        due = []
        for word in unsent:
            if word.source != "engine":  # A better time must not undo what was sent, or lie behind the player.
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
    """How long before the player reaches an estimated word it is sent, if so much audio has been sent after it."""
    if audio_after < 0:  # It runs past the audio, which may end there. So it waits longest, and is then cut.
        return MIN_LOOK_AHEAD
    return LOOK_AHEAD if audio_after >= FIRM_SECONDS else EARLY_LOOK_AHEAD
