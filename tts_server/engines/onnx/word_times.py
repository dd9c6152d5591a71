"""The times of words, from the durations of their phonemes.

The spaces among a sentence's phonemes are not the text's: espeak joins "in the", and makes several words of a number
or a row of letters. So each word is also pronounced alone, and those phonemes are lined up with the sentence's.
"""

import re
from collections.abc import Callable, Sequence

from tts_server.timing import WordTime
from tts_server.utils.edits import line_up
from tts_server.utils.ipa import STRESS

_SILENT = frozenset(' ,.;:!?¿¡—…"()，。、！？；：')
# Words can have more phonemes alone than in their sentence, so a part is compared with more than its own length.
_SURPLUS = 1.3
_MIN_SURPLUS = 8
# A voice makes a word's first sound during the space before it, and lets the last die away during a comma or a stop.
# What these take beyond that is a pause.
_MAX_LEAD_SECONDS = 0.12
_MAX_TAIL_SECONDS = 0.06


def _time_of(first: int, after: int, phonemes: list[str], edges: list[float]) -> WordTime:
    start, end = edges[first], edges[after]
    if first > 1 and phonemes[first - 1] == " " and phonemes[first - 2] not in _SILENT:
        start = max(edges[first - 1], start - _MAX_LEAD_SECONDS)
    if after < len(phonemes) and phonemes[after] != " " and phonemes[after] in _SILENT:
        end = min(edges[after + 1], end + _MAX_TAIL_SECONDS)
    return WordTime(start, end)


def _shares(phonemes: list[str], count: int) -> list[list[str]]:
    """A phrase's phonemes for each of its words: by their spaces if those fit, and otherwise evenly."""
    if len(spaced := "".join(phonemes).split()) == count:
        return [list(word) for word in spaced]
    return [phonemes[len(phonemes) * index // count : len(phonemes) * (index + 1) // count] for index in range(count)]


class WordMatcher:
    """The timer of one segment's words, part by part. A word is pronounced only when a part may reach it."""

    def __init__(
        self,
        words: Sequence[re.Match[str]],
        pronounce: Callable[[str], list[str]],
        dictated: Sequence[tuple[int, int, list[str]]] = (),
    ) -> None:
        """`dictated` has the start, the end and the phonemes of each phrase that is not said as it is spelled."""
        self._dictated: dict[re.Match[str], list[str]] = {}
        for start, end, phonemes in dictated:
            phrase = [word for word in words if word.start() < end and start < word.end()]
            self._dictated |= zip(phrase, _shares(phonemes, len(phrase)), strict=True)
        self._words = words
        self._pronounce = pronounce
        self._pronounced = 0
        self._timed = 0
        self._ahead: list[tuple[str, int]] = []
        """The phonemes that no part has used yet, each with the number of its word."""

    def times(self, phonemes: list[str], edges: list[float], is_last: bool) -> list[WordTime]:
        """For the words that start in this part. One that is not said takes no time."""
        if not self._words:
            return []
        spans = self._spans(phonemes, is_last)
        until = len(self._words) if is_last else max(self._timed, max(spans, default=-1) + 1)
        times, end = [], edges[0]
        for word in range(self._timed, until):
            start, end = _time_of(*spans[word], phonemes, edges) if word in spans else (end, end)
            times.append(WordTime(start, end))
        self._timed = until
        return times

    def _spans(self, phonemes: list[str], is_last: bool) -> dict[int, tuple[int, int]]:
        """For each word, its first phoneme and the one after its last."""
        owners = self._owners(phonemes, is_last)
        # What has no partner belongs to a word that it touches: a stress mark to the next, a sound to the last.
        for place in range(1, len(phonemes)):
            if owners[place] is None and phonemes[place] not in _SILENT and phonemes[place] not in STRESS:
                owners[place] = owners[place - 1]
        for place in reversed(range(len(phonemes) - 1)):
            if owners[place] is None and phonemes[place] not in _SILENT:
                owners[place] = owners[place + 1]
        spans: dict[int, tuple[int, int]] = {}
        for place, word in enumerate(owners):
            if word is not None:
                spans[word] = (spans[word][0] if word in spans else place, place + 1)
        return spans

    def _owners(self, phonemes: list[str], is_last: bool) -> list[int | None]:
        # A comma and its space are one pause, as the space after a word that is pronounced alone is.
        places = [
            place
            for place, phoneme in enumerate(phonemes)
            if phoneme not in STRESS and not (place and phoneme in _SILENT and phonemes[place - 1] in _SILENT)
        ]
        wanted = int(_SURPLUS * len(places)) + _MIN_SURPLUS
        self._pronounce_up_to(wanted)
        ahead = self._ahead[:wanted]
        # Any pause may stand for any other.
        said, meant = (
            [" " if phoneme in _SILENT else phoneme for phoneme in row]
            for row in ([phonemes[place] for place in places], [phoneme for phoneme, _ in ahead])
        )
        owners: list[int | None] = [None] * len(phonemes)
        used = 0
        for one, other in line_up(said, meant, open_end=not is_last):
            used += other is not None
            if one is not None and other is not None and " " not in (said[one], meant[other]):
                owners[places[one]] = ahead[other][1]
        del self._ahead[:used]
        return owners

    def _pronounce_up_to(self, count: int) -> None:
        while len(self._ahead) < count and self._pronounced < len(self._words):
            word = self._words[self._pronounced]
            phonemes = [*(self._dictated.get(word) or self._pronounce(word[0])), " "]
            self._ahead += [(phoneme, self._pronounced) for phoneme in phonemes if phoneme not in STRESS]
            self._pronounced += 1
