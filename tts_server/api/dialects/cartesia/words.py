"""Words with their punctuation. Clients build their transcripts from them, and LiveKit loses its place without it."""

import re

from tts_server.timing import SpokenSegment, SpokenWord

# Angle brackets belong to markup, which is no part of a word.
_OPENING_MARKS = re.compile(r"[^\w\s<>]*\Z")
# A segment's last word also takes the marks that stand apart, as in "Bonjour !".
_CLOSING_MARKS = re.compile(r"(?:</[\w-]+>)*(?:[^\w<>]*\Z|[^\w\s<>]*)")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
MAX_OPENING_MARKS = 8


class WordPunctuator:
    """Takes each segment, and then its words in order. No character is given to two words."""

    def __init__(self) -> None:
        self._text = ""
        self._offset = self._given = 0

    def begin(self, segment: SpokenSegment) -> None:
        self._text, self._offset, self._given = segment.text, segment.text_start, 0

    def as_written(self, word: SpokenWord) -> str:
        start, end = word.text_start - self._offset, word.text_end - self._offset
        opening = _OPENING_MARKS.search(self._text, max(self._given, start - MAX_OPENING_MARKS), start)
        closing = _CLOSING_MARKS.match(self._text, end)
        start, self._given = opening.start() if opening else self._given, closing.end() if closing else end
        bare = _TAG.sub("", self._text[start : self._given]).strip()
        return bare if any(map(str.isalnum, bare)) else word.text  # A sound such as <laugh> is nothing but a tag.
