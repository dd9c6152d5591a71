"""The check that refuses a text which is mostly in a writing system that its voice cannot read.

Such a voice says the name of each letter, or makes noise. Every voice reads Latin letters: names and brands are written
in them in all languages, and so is romanised text.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from tts_server.errors import InvalidInput
from tts_server.text.patterns import DEVANAGARI, HAN, HANGUL, KANA, words
from tts_server.text.segment import Boundary, Segment
from tts_server.utils.language_codes import base_of


class _WritingSystem(NamedTuple):
    """A way to write, and the languages whose voices read it."""

    word: str
    """A pattern for one word. Where no spaces are written, it takes as many letters as a word usually has."""
    languages: str


_SYSTEMS = {
    "Cyrillic": _WritingSystem("[\u0400-\u052f]+", "be bg bs kk ky mk mn ru sr tg uk uz"),
    # One or two Greek letters are a symbol: π, Δx, μΩ.
    "Greek": _WritingSystem("[\u0370-\u03ff\u1f00-\u1fff]{3,}", "el"),
    "Armenian": _WritingSystem("[\u0531-\u0587]+", "hy"),
    "Georgian": _WritingSystem("[\u10a0-\u10ff]+", "ka"),
    "Hebrew": _WritingSystem("[\u0591-\u05f2]+", "he iw yi"),
    "Arabic": _WritingSystem("[\u0620-\u065f\u066e-\u06d3]+", "ar fa ku pa ps ur"),
    "Devanagari": _WritingSystem(f"[{DEVANAGARI}]+", "hi mr ne sa"),
    "Bengali": _WritingSystem("[\u0980-\u09ff]+", "as bn"),
    "Gurmukhi": _WritingSystem("[\u0a00-\u0a7f]+", "pa"),
    "Gujarati": _WritingSystem("[\u0a80-\u0aff]+", "gu"),
    "Odia": _WritingSystem("[\u0b00-\u0b7f]+", "or"),
    "Tamil": _WritingSystem("[\u0b80-\u0bff]+", "ta"),
    "Telugu": _WritingSystem("[\u0c00-\u0c7f]+", "te"),
    "Kannada": _WritingSystem("[\u0c80-\u0cff]+", "kn"),
    "Malayalam": _WritingSystem("[\u0d00-\u0d7f]+", "ml"),
    "Sinhala": _WritingSystem("[\u0d80-\u0dff]+", "si"),
    "Thai": _WritingSystem("[\u0e01-\u0e3a\u0e40-\u0e4e]{1,5}", "th"),
    "Lao": _WritingSystem("[\u0e80-\u0eff]{1,5}", "lo"),
    "Tibetan": _WritingSystem("[\u0f40-\u0fbc]+", "bo dz"),
    "Myanmar": _WritingSystem("[\u1000-\u109f]{1,5}", "my"),
    "Khmer": _WritingSystem("[\u1780-\u17d3]{1,5}", "km"),
    "Ethiopic": _WritingSystem("[\u1200-\u135f]+", "am ti"),
    "Hangul": _WritingSystem(f"[{HANGUL}]+", "ko"),
    # Han characters that lead up to kana are Japanese too, which a Chinese voice would read as other words.
    "Japanese": _WritingSystem(f"(?=[{HAN}]{{0,8}}[{KANA}](?<!・))[{HAN}{KANA}]{{1,2}}", "ja"),
    "Chinese": _WritingSystem(f"[{HAN}]{{1,2}}", "cmn ja yue zh"),
}
_ONLY_LATIN = words(
    """af az ca cs cy da de en eo es et eu fi fil fr ga gl hr hu id is it la lb lt lv ms mt nb nl nn no pl pt ro sk sl
    sq sv sw tl tr vi"""
)
_KNOWN_LANGUAGES = _ONLY_LATIN.union(*(words(system.languages) for system in _SYSTEMS.values()))
_OTHER_WORD = re.compile("|".join(f"(?P<{name}>{system.word})" for name, system in _SYSTEMS.items()))
_OTHER_LETTER = re.compile(f"[\u0370-\u1dff\u1f00-\u1fff{KANA}{HAN}{HANGUL}]")
_LATIN_WORD = re.compile("[A-Za-zÀ-ɏḀ-ỿ]+")
_NAMED_SYSTEM = re.compile("[-_](?!latn|han)[a-z]{4}(?![a-z])", re.IGNORECASE)

_LONGER_THAN_A_QUOTATION = 20
_LONGER_THAN_A_GREETING = 8
_LONGER_THAN_A_SENTENCE = 100
"""These three are counts of words."""
_SAMPLES, _SAMPLE_LENGTH = 20, 100


class VoiceLanguages(NamedTuple):
    """The name of a voice, and the languages that it speaks."""

    name: str
    languages: Collection[str]
    """Its own language, and the one that the request says it speaks. Empty if its own is not known."""


@dataclass
class _Tally:
    """The words that one voice was given."""

    voice: str
    systems: frozenset[str]
    """The writing systems that it reads, besides Latin."""
    readable: int = 0
    unreadable: Counter[str] = field(default_factory=Counter)
    """By writing system."""
    unreadable_sentences: int = 0


class WritingCheck:
    """The count of the words in one text that its voices can and cannot read.

    A voice is refused its part if it cannot read more than half of it. A short quotation is let through, unless it is
    over four fifths of the whole text. `find_voice` looks up the voice in a segment's style.
    """

    def __init__(self, find_voice: Callable[[str | None], VoiceLanguages], *, streamed: bool = False) -> None:
        self._find_voice = find_voice
        self._streamed = streamed
        self._tallies: dict[str | None, _Tally] = {}

    def may_refuse(self, text: str) -> bool:
        """Whether a whole text should be split to its end before any of it is spoken, by a glance at samples of it."""
        if text.isascii():
            return False
        step = max(_SAMPLE_LENGTH, len(text) // _SAMPLES)
        sample = " ".join(text[start : start + _SAMPLE_LENGTH] for start in range(0, len(text), step))
        systems = self._tally_of(None).systems
        return bool(_OTHER_LETTER.search(sample)) and not systems.issuperset(_count_words(sample))

    def add(self, segment: Segment) -> None:
        """Count a segment. A stream cannot wait for its end, so here it is refused, but never for one sentence."""
        tally = self._tally_of(segment.style.voice)
        if segment.spoken.isascii() or not _OTHER_LETTER.search(segment.spoken):
            tally.readable += segment.spoken.count(" ") + 1
            return
        found = _count_words(segment.spoken)
        unreadable = Counter({name: count for name, count in found.items() if name not in tally.systems})
        # Neither the names of tags nor the words for numbers show what the text is written in.
        latin = min(len(_LATIN_WORD.findall(text)) for text in (segment.text, segment.spoken))
        tally.readable += latin + found.total() - unreadable.total()
        tally.unreadable += unreadable
        if unreadable and self._streamed:
            tally.unreadable_sentences += segment.boundary in (Boundary.SENTENCE, Boundary.PARAGRAPH)
            is_one_sentence = tally.unreadable_sentences < 2
            self._judge(tally, _LONGER_THAN_A_SENTENCE if is_one_sentence else _LONGER_THAN_A_QUOTATION)

    def finish(self) -> None:
        """Judge the text, now that all of it is counted. Raises InvalidInput."""
        readable = sum(tally.readable for tally in self._tallies.values())
        fewest = max(4 * readable + 1, _LONGER_THAN_A_GREETING if self._streamed else 0)
        for tally in self._tallies.values():
            self._judge(tally, min(fewest, _LONGER_THAN_A_QUOTATION))

    def _tally_of(self, voice: str | None) -> _Tally:
        if voice not in self._tallies:
            found = self._find_voice(voice)
            self._tallies[voice] = _Tally(found.name, systems_of(found.languages))
        return self._tallies[voice]

    def _judge(self, tally: _Tally, fewest: int) -> None:
        if tally.unreadable.total() >= max(fewest, tally.readable + 1):
            ((system, _),) = tally.unreadable.most_common(1)
            raise InvalidInput(
                f"The text is mostly in {system} script, which the voice {tally.voice} cannot read. "
                "Choose a voice for the text's language. If this voice does speak it, name it in the option language.",
                code="unreadable_script",
                field="text",
            )


def _count_words(text: str) -> Counter[str]:
    """By writing system, without the Latin ones."""
    return Counter(str(word.lastgroup) for word in _OTHER_WORD.finditer(text))


def systems_of(languages: Collection[str]) -> frozenset[str]:
    """A voice may read anything if its language is not known here, or if the code names a script, as az-Arab does."""
    bases = set(map(base_of, languages))
    if not bases or bases - _KNOWN_LANGUAGES or any(map(_NAMED_SYSTEM.search, languages)):
        return frozenset(_SYSTEMS)
    return frozenset(name for name, system in _SYSTEMS.items() if bases & words(system.languages))
