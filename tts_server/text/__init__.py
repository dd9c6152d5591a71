"""The text layer, which turns what people write into the segments that a model speaks.

`split/` finds sentences and reads markup as text arrives, `clean/` rewrites each sentence, and `languages/` spells out
its numbers and symbols. `Segmenter` is the way in.
"""

from tts_server.text.rules import TextRules, VoiceRules
from tts_server.text.segment import (
    MAX_SPEED,
    MAX_VOLUME,
    MIN_SPEED,
    Boundary,
    Pause,
    Segment,
    SourceWord,
    Style,
    find_words,
)
from tts_server.text.speakers import Speaker, find_speakers
from tts_server.text.split.duration import CHARACTERS_PER_SECOND
from tts_server.text.split.segmenter import Segmenter, check_pauses, split_text

__all__ = [
    "CHARACTERS_PER_SECOND",
    "MAX_SPEED",
    "MAX_VOLUME",
    "MIN_SPEED",
    "Boundary",
    "Pause",
    "Segment",
    "Segmenter",
    "SourceWord",
    "Speaker",
    "Style",
    "TextRules",
    "VoiceRules",
    "check_pauses",
    "find_speakers",
    "find_words",
    "split_text",
]
