"""The check on whether the letters that the model heard are those of the text.

The model's own mistakes are scattered, and keep a word's length about right. A fault is a stretch in which letters
are missing, extra or wrong. So each score is that of the worst stretch, and correct letters in it lower the score.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tts_server.alignment.aligner.ctc import Alphabet, Frames
from tts_server.alignment.checks import Symptom, Verdict, verdict_of
from tts_server.alignment.phonetics import is_hesitation, is_spelled, is_tag, word_seconds
from tts_server.utils.edits import line_up

MISSING_WORDS = "missing_words"
OTHER_WORDS = "other_words"
# In letters. A whole word that is missing counts one more.
MAX_MISSING = 4.5
MAX_EXTRA = 4.0
MAX_WRONG = 12.0
# A correct letter cancels this share of a faulty one.
_CREDIT = 0.25
# The model often misspells a name, so a fault in one counts for less.
_NAME_WEIGHT = 0.5
# Extra letters count for more if this share of them is the text beside them again, and for less if they are a laugh or
# a hesitation, which Orpheus adds of its own accord.
_ECHO_SHARE = 0.7
_MIN_ECHO_LETTERS = 3
_ECHO_WEIGHT = 1.5
_ASIDE_LETTERS = "aehmou"
_ASIDE_WEIGHT = 0.3
_LETTERS_FOR_A_HESITATION = 3
_LETTERS_FOR_A_TAG = 16
_LETTERS_FOR_A_SIGN = 12
_LETTERS_FOR_A_LETTER = 3
_LETTERS_FOR_A_SECOND = 30


class _ExpectedWord(NamedTuple):
    spelling: Sequence[int]
    weight: float
    """How much it counts if it is misheard."""
    spare: int
    """How many letters may be heard for it beyond its spelling."""


class _LetterCounts(NamedTuple):
    """The missing, extra, wrong and right letters of a word that was found, or of all that lies between two such."""

    missing: float
    extra: float
    wrong: float
    right: int


def check_words(
    words: Sequence[re.Match[str]],
    spellings: Sequence[Sequence[int]],
    places: Sequence[Frames | None],
    logits: NDArray[np.float32],
    alphabet: Alphabet,
    frame_seconds: float,
) -> Verdict:
    """A fault lasts from the last letter of the word before it to the first letter of the word after it."""
    meant = [_allow_for(word, spelling) for word, spelling in zip(words, spellings, strict=True)]
    parts = list(_count_letters(meant, places, logits.argmax(axis=1), alphabet))
    # Fast speech runs words together, so a word's letters may have been given to its neighbour.
    beside = np.convolve([part.extra for part in parts], (1, 0, 1))[1:-1].tolist()
    missing = (max(0, p.missing - lent) - p.extra - _CREDIT * p.right for p, lent in zip(parts, beside, strict=True))
    extra = (p.extra - p.missing - _CREDIT * p.right for p in parts)
    measures = [
        (MISSING_WORDS, _running_sums(missing), MAX_MISSING),
        ("repeated_words", _running_sums(extra), MAX_EXTRA),
        (OTHER_WORDS, _running_replaced(parts), MAX_WRONG),
    ]
    # The parts take turns: what lies before a found word, and that word.
    edges = [0.0, *(edge * frame_seconds for place in places if place for edge in place), math.inf]
    verdict = verdict_of(
        Symptom(code, letters / limit, edges[first - first % 2], edges[last + 1 + last % 2])
        for code, sums, limit in measures
        for letters, first, last in _stretches(sums)
    )
    # Other speech holds some of the text's short words by chance, and so seems to lack or add letters between them.
    return replace(verdict, doubt=OTHER_WORDS) if verdict.scores[OTHER_WORDS] >= 1 else verdict


def _allow_for(match: re.Match[str], spelling: Sequence[int]) -> _ExpectedWord:
    word = match[0]
    if is_tag(word):
        return _ExpectedWord(spelling, 0.0, _LETTERS_FOR_A_TAG)
    if is_hesitation(word):
        return _ExpectedWord(spelling, 0.0, _LETTERS_FOR_A_HESITATION)
    if not spelling:
        signs = sum(unicodedata.category(character)[0] not in "LM" for character in word)
        return _ExpectedWord(
            spelling, 0.0, _LETTERS_FOR_A_SIGN * signs + round(_LETTERS_FOR_A_SECOND * word_seconds(word))
        )
    if is_spelled(word):
        return _ExpectedWord(spelling, _NAME_WEIGHT, _LETTERS_FOR_A_LETTER * len(spelling))
    in_mid_sentence = match.string[: match.start()].rstrip()[-1:] not in '.!?"“'
    return _ExpectedWord(
        spelling, _NAME_WEIGHT if word[0].isupper() and in_mid_sentence and len(spelling) > 2 else 1.0, 0
    )


def _count_letters(
    meant: Sequence[_ExpectedWord], places: Sequence[Frames | None], best: NDArray[np.int64], alphabet: Alphabet
) -> Iterator[_LetterCounts]:
    is_new_letter = np.isin(best, list(alphabet.letters.values())) & (np.diff(best, prepend=-1) != 0)

    def heard(start: int, end: int) -> list[int]:
        letters: list[int] = best[start:end][is_new_letter[start:end]].tolist()
        return letters

    aside_letters = set(map(alphabet.letters.get, _ASIDE_LETTERS))
    frame, first = 0, 0
    for index, place in [*((i, place) for i, place in enumerate(places) if place), (len(meant), None)]:
        spare = sum(word.spare for word in meant[max(0, first - 1) : index + 1] if word.spelling)
        between = heard(frame, place.start if place else len(best))
        if index == first and _is_echo(between, meant[:first], meant[index:]):
            yield _LetterCounts(0.0, _ECHO_WEIGHT * len(between), 0.0, 0)
        else:
            part = _compare(meant[first:index], between, spare, whole_words=True)
            yield part._replace(extra=_ASIDE_WEIGHT * part.extra) if aside_letters.issuperset(between) else part
        if place:
            yield _compare(meant[index : index + 1], heard(*place), 0, whole_words=False)
            frame, first = place.end, index + 1


def _compare(words: Sequence[_ExpectedWord], heard: Sequence[int], spare: int, *, whole_words: bool) -> _LetterCounts:
    spelling = [letter for word in words for letter in word.spelling]
    if spelling == heard:
        return _LetterCounts(0.0, 0.0, 0.0, len(heard))
    spare += sum(word.spare for word in words)
    weight = sum(word.weight * len(word.spelling) for word in words) / len(spelling) if spelling else 1.0
    right = _matches(heard, spelling)
    # A double letter is one sound, and fast speech is heard with fewer letters than it has.
    missing: float = max(0, (len(list(groupby(spelling))) if heard else len(spelling)) - len(heard))
    extra: float = max(0, len(heard) - len(spelling) - spare)
    if whole_words and missing:
        missing += sum(bool(word.spelling) for word in words) * (missing / len(spelling)) ** 2
    if heard or not weight:  # A name may well sound shorter or longer than it is spelled.
        missing, extra = weight * missing, weight * extra
    return _LetterCounts(missing, extra, weight * (min(len(spelling), len(heard)) - right), right)


def _is_echo(extra: Sequence[int], before: Sequence[_ExpectedWord], after: Sequence[_ExpectedWord]) -> bool:
    """Whether letters that were heard between two words are those on one side of them again."""
    if len(extra) < _MIN_ECHO_LETTERS:
        return False
    earlier, later = ([letter for word in words for letter in word.spelling] for words in (before, after))
    sides = earlier[-len(extra) :], later[: len(extra)]
    return max(_matches(extra, side) for side in sides) >= _ECHO_SHARE * len(extra)


def _matches(heard: Sequence[int], spelling: Sequence[int]) -> int:
    return sum(i is not None and j is not None and heard[i] == spelling[j] for i, j in line_up(heard, spelling))


def _running_sums(values: Iterable[float]) -> Iterator[float | None]:
    """The faulty letters so far in each stretch. None stands for a part outside any stretch."""
    total = 0.0
    for value in values:
        total = max(0.0, total + value)
        yield total or None


def _running_replaced(parts: Iterable[_LetterCounts]) -> Iterator[float | None]:
    """The same for wrong letters. Those that are missing in one place of a stretch and extra in another count too."""
    missing = extra = wrong = 0.0
    for part in parts:
        missing, extra, wrong = missing + part.missing, extra + part.extra, wrong + part.wrong - _CREDIT * part.right
        if missing + extra + wrong <= 0:
            missing = extra = wrong = 0.0
        yield wrong + min(missing, extra) if missing or extra or wrong else None


def _stretches(sums: Iterable[float | None]) -> Iterator[tuple[float, int, int]]:
    """Each stretch's highest sum, with the indexes of its first part and of the part that has that sum."""
    yield 0.0, 0, 0
    for is_stretch, group in groupby(enumerate(sums), lambda each: each[1] is not None):
        if is_stretch:
            totals = {index: total or 0.0 for index, total in group}
            peak = max(totals, key=totals.__getitem__)
            yield totals[peak], min(totals), peak
