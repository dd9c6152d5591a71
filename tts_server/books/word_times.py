"""Word times as a recording keeps them: for the words that were said, so that they fit any way of writing those."""

from collections.abc import Sequence

from tts_server.alignment.word_timer import written_words
from tts_server.text import Segment
from tts_server.timing import SpokenWord, TimedSegment, TimingSource, WordTime

_DIGITS = 6


def times_as_said(segment: Segment, timed: TimedSegment) -> list[WordTime]:
    """From the segment's start. The words for one written word, such as $4.50, share its time evenly."""
    times: list[WordTime] = []
    for written, word in zip(written_words(segment), timed.words, strict=False):
        start, count = word.start - timed.segment.start, written.last + 1 - written.first
        edges = [round(start + (word.end - word.start) * part / count, _DIGITS) for part in range(count + 1)]
        times += [WordTime(edges[0], edges[0])] * (written.first - len(times))  # An emotion tag has no time.
        times += map(WordTime, edges, edges[1:])
    return times


def words_as_written(
    segment: Segment, times: Sequence[WordTime], source: TimingSource, start: float
) -> list[SpokenWord]:
    return [
        word.timed(segment, WordTime(start + times[word.first].start, start + times[word.last].end), source)
        for word in written_words(segment)
        if word.last < len(times)
    ]
