"""From what people write to what a model is given: clean, split and spell out."""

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
    "Style",
    "TextRules",
    "VoiceRules",
    "check_pauses",
    "find_words",
    "split_text",
]
