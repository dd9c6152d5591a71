"""The stored times of a job's finished segments and of their words."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from tts_server.alignment.timing import Source, SpokenSegment, SpokenWord, TimedSegment
from tts_server.jobs.folder import work_lost
from tts_server.text import Segment

_WORDS = TypeAdapter(list[tuple[str, int, int, float, float, Source]])


class Times(NamedTuple):
    """Seconds in the job's audio. A segment from format version 1 or 2 has no words."""

    start: float
    end: float
    encoded_words: str

    def of(self, segment: Segment) -> TimedSegment:
        try:
            words = [SpokenWord(*fields) for fields in _WORDS.validate_json(self.encoded_words)]
        except ValidationError:
            raise work_lost("timing") from None
        return TimedSegment(SpokenSegment(segment.text, segment.start, segment.end, self.start, self.end), words)


def encode_words(words: Sequence[SpokenWord]) -> str:
    rows = [(word.text, word.text_start, word.text_end, word.start, word.end, word.source) for word in words]
    return _WORDS.dump_json(rows).decode()
