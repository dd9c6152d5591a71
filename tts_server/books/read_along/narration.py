"""The narration of a book: its text, where its sentences and words lie in that, and when each word is heard."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from tts_server.alignment.phonetics import is_tag
from tts_server.text import find_words
from tts_server.timing import TimedSegment, to_ms

# A clip opens this long before its first word, since players seek roughly and the times of words may be estimates.
LEAD_SECONDS = 0.1


class AudioClip(NamedTuple):
    """A stretch of one audio file, in milliseconds."""

    track: int
    begin: int
    end: int


@dataclass
class Narration:
    """The spoken words and sentences of a text. Times are milliseconds, as if the tracks were played in a row."""

    text: str
    track_edges: list[int]
    """Where each track begins, and where the last one ends."""
    sentences: list[range] = field(default_factory=list)
    """The offsets of each sentence that is spoken."""
    _word_starts: "array[int]" = field(default_factory=lambda: array("i"))
    _word_ends: "array[int]" = field(default_factory=lambda: array("i"))
    _word_times: "array[int]" = field(default_factory=lambda: array("q"))

    def add_words(self, segments: Iterable[TimedSegment]) -> None:
        heard_until, last_track = 0.0, None
        for timed in segments:
            segment = timed.segment
            track = bisect_right(self.track_edges, to_ms(segment.start)) - 1
            for number, (offsets, start, end) in enumerate(_words_of(timed)):
                # A laugh before a segment's first word belongs to that word.
                begin = to_ms(max((start if number else segment.start) - LEAD_SECONDS, min(heard_until, start)))
                self._word_starts.append(offsets.start)
                self._word_ends.append(offsets.stop)
                earliest = max([self.track_edges[track], *self._word_times[-1:]])
                self._word_times.append(max(begin, earliest) if track == last_track else earliest)
                heard_until, last_track = end, track
            heard_until = segment.end

    def add_sentences(self, sentences: Iterable[range]) -> None:
        """Call it after `add_words`. What is written before a sentence and not said, such as a speaker, is cut off."""
        for sentence in sentences:
            if self.has_words(sentence):
                start = max(sentence.start, self._word_starts[self._word_at(sentence.start)])
                label = self.text[sentence.start : start]
                if not any(map(str.isalnum, label)):
                    start = sentence.start
                while start > sentence.start and not (self.text[start - 1].isspace() or self.text[start - 1].isalnum()):
                    start -= 1
                self.sentences.append(range(start, sentence.stop))

    def has_words(self, offsets: range) -> bool:
        """Whether any of this stretch of the text is spoken."""
        word = self._word_at(offsets.start)
        return word < len(self._word_starts) and self._word_starts[word] < offsets.stop

    def clips(self, start: int, stop: int) -> Iterator[AudioClip]:
        """The audio from the word at one offset up to the word at another, with the pause before that one."""
        begin, end = self._time_at(start) if start else 0, self._time_at(stop)
        first = bisect_right(self.track_edges, begin) - 1
        for track, (opens, closes) in enumerate(pairwise(self.track_edges[first:]), first):
            if opens >= end:
                break
            if max(begin, opens) < min(end, closes):
                yield AudioClip(track, max(begin, opens) - opens, min(end, closes) - opens)

    def _word_at(self, offset: int) -> int:
        return bisect_right(self._word_ends, offset)

    def _time_at(self, offset: int) -> int:
        word = self._word_at(offset)
        return self._word_times[word] if word < len(self._word_times) else self.track_edges[-1]


def _words_of(timed: TimedSegment) -> list[tuple[range, float, float]]:
    """Each word's offsets, start and end. Where a recording has no times for its words, they share the segment's."""
    if timed.words:
        return [(range(word.text_start, word.text_end), word.start, word.end) for word in timed.words]
    offset, found = timed.segment.text_start, find_words(timed.segment.text)
    written = (range(offset + word.start(), offset + word.end()) for word in found if not is_tag(word[0]))
    return [(word, timed.time_at(word.start), timed.time_at(word.stop)) for word in written]
