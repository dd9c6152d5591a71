"""When a word is said. Engines and aligners both answer in this form."""

from typing import NamedTuple


class WordTime(NamedTuple):
    """Seconds from the first sample of a segment's audio, as the engine made it."""

    start: float
    end: float
