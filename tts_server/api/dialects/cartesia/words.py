"""The words of Cartesia's timestamps, which are the transcript's own, as they were written."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tts_server.timing import SpokenSegment, SpokenWord

MAX_OPENING_MARKS = 8

# Angle brackets belong to markup, which is no part of a word.
_OPENING_MARKS = re.compile(r"[^\w\s<>]*\Z")
# A segment's last word also takes the marks that stand apart, as in "Bonjour !".
_CLOSING_MARKS = re.compile(r"(?:</[\w-]+>)*(?:[^\w<>]*\Z|[^\w\s<>]*)")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")


class TranscriptWord(NamedTuple):
    """A word with its punctuation, and its place in the audio in seconds."""

    text: str
    start: float
    end: float


class TranscriptReader:
    """A reader of a transcript. It takes each segment, and then that segment's timed words in order.

    Clients follow the words through the text that they sent. LiveKit loses its place without the punctuation, and
    Pipecat at words that are missing. No character is given to two words.
    """

    def __init__(self, transcript: str) -> None:
        self.transcript = transcript
        self._given = self._segment_start = self._segment_end = 0

    def begin(self, segment: SpokenSegment) -> None:
        self._segment_start, self._segment_end = segment.text_start, segment.text_end

    def up_to(self, word: SpokenWord) -> Iterator[TranscriptWord]:
        """The word, after any before it that have no sound, such as those of a <think> block. These last no time."""
        text, given = self.transcript, self._given
        earliest = max(given, self._segment_start, word.text_start - MAX_OPENING_MARKS)
        opening = _OPENING_MARKS.search(text, earliest, word.text_start)
        closing = _CLOSING_MARKS.match(text, word.text_end, self._segment_end)
        start, self._given = opening.start() if opening else given, closing.end() if closing else word.text_end
        for silent in filter(_has_letters, _TAG.sub(" ", text[given:start]).split()):
            yield TranscriptWord(silent, word.start, word.start)
        bare = _TAG.sub("", text[start : self._given]).strip()
        # A sound such as <laugh> is nothing but a tag.
        yield TranscriptWord(bare if _has_letters(bare) else word.text, word.start, word.end)


def _has_letters(text: str) -> bool:
    return any(map(str.isalnum, text))
