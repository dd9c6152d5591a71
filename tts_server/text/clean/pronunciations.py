"""The user's own pronunciations of names and jargon."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

from tts_server.errors import TooLarge
from tts_server.text.clean.characters import clean_characters, entity
from tts_server.text.clean.stand_ins import KEPT_SIGNS, revealed, unkept, without_stand_ins
from tts_server.text.patterns import DEVANAGARI, HANGUL, UNSPACED
from tts_server.text.traced import Edit, Traced

# Pronunciations may add MAX_GROWTH characters for each written one, and a burst of up to MAX_BURST beyond that.
MAX_GROWTH = 5
MAX_BURST = 4_000

# These scripts put no space around a word, or glue particles to it.
_WORD_CHARACTER = rf"(?:[^\W_{UNSPACED}{HANGUL}]|[{DEVANAGARI}](?<![।॥]))"
_TOKEN = re.compile(rf"{_WORD_CHARACTER}+|\S")
_ASCII_TOKEN = re.compile(r"[a-z0-9]+|\S")
"""`_TOKEN` for folded ASCII text, and several times as quick."""
_INSIDE_A_WORD = re.compile(rf"(?<={_WORD_CHARACTER}){_WORD_CHARACTER}")
_KEPT_SIGN = re.compile(f"[{KEPT_SIGNS}]")
_EXACT_CASE_MARK = re.compile(r"=(?=[^\W\d_])")
_ALREADY_CLEAN = re.compile(r"[A-Za-z0-9]+(?:[ '-][A-Za-z0-9]+)*")


class Pronunciations:
    """The step that replaces whole words and phrases of one text by the user's pronunciations, the longest first.

    A key matches in any letter case, unless it is in capitals or is marked as in `=Reading`.
    """

    def __init__(self, pronunciations: Mapping[str, str], on_growth: Callable[[int], None]) -> None:
        """`on_growth` is told how many characters the pronunciations add."""
        self._index = _index_of(tuple(pronunciations.items())) if pronunciations else None
        self._on_growth = on_growth
        self._allowance = MAX_BURST

    def apply(self, text: Traced) -> Traced:
        """Raises TooLarge if the text grows too fast."""
        if self._index is None:
            return text
        edits = list(self._index.edits(text.text))
        growth = max(0, sum(len(spoken) - (end - start) for start, end, spoken in edits))
        self._allowance = min(MAX_BURST, self._allowance + MAX_GROWTH * len(text.text) - growth)
        if self._allowance < 0:
            cause = f"The pronunciations make the text more than {MAX_GROWTH + 1} times as long."
            raise TooLarge(f"{cause} Shorten them, or write the words out in the text.", field="pronunciations")
        self._on_growth(growth)
        return text.edited(edits)


class _PronunciationIndex:
    """A table of pronunciations, arranged so that a word costs one look-up however many entries there are."""

    def __init__(self, table: tuple[tuple[str, str], ...]) -> None:
        self._as_written: dict[str, str] = {}
        self._any_case: dict[str, str] = {}
        exact: dict[str, str] = {}
        for key, spoken in table:
            written = _clean(key).replace("’", "'")
            if written.isupper():
                exact[written] = spoken
            elif written:
                self._as_written[written] = self._any_case[_fold(written)] = spoken
            # Capitals need no mark, so the sign in `=SUM` is only a sign.
            if _EXACT_CASE_MARK.match(written) and written != written.upper():
                exact[written[1:]] = spoken
        self._as_written |= exact
        self._folded = set(map(_fold, self._as_written))
        lengths = defaultdict(set)
        for folded in self._folded:
            if first := _TOKEN.match(folded):
                lengths[first[0]].add(len(folded))
        self._lengths = {first: sorted(each, reverse=True) for first, each in lengths.items()}
        """For each word or sign, the lengths of the keys that begin with it, the longest first."""

    def edits(self, text: str) -> Iterator[Edit]:
        folded, done = _fold(text), 0
        tokens = (_ASCII_TOKEN if folded.isascii() else _TOKEN).findall(folded)
        starts = [(start, token) for token in self._lengths.keys() & tokens for start in _places_of(token, folded)]
        for start, token in sorted(starts):
            if start >= done and (edit := self._longest_at(start, self._lengths[token], text, folded)):
                _, done, spoken = edit
                if spoken != text[start:done]:
                    yield edit

    def _longest_at(self, start: int, lengths: list[int], text: str, folded: str) -> Edit | None:
        for length in lengths:
            key = folded[start : (end := start + length)]
            if key in self._folded and end <= len(folded) and not _INSIDE_A_WORD.match(folded, end):
                spoken = self._as_written.get(text[start:end].replace("’", "'"), self._any_case.get(key))
                if spoken is not None:
                    return start, end, _clean(spoken)
        return None


_index_of = lru_cache(maxsize=8)(_PronunciationIndex)


def _places_of(token: str, text: str) -> Iterator[int]:
    """The offsets at which `token` stands as a whole word."""
    start = -1
    while (start := text.find(token, start + 1)) >= 0:
        if not (_INSIDE_A_WORD.match(text, start) or _INSIDE_A_WORD.match(text, start + len(token))):
            yield start


@lru_cache(maxsize=1024)
def _clean(text: str) -> str:
    if _ALREADY_CLEAN.fullmatch(text):
        return text
    return " ".join(revealed(clean_characters(Traced.at(0, without_stand_ins(text)), [entity])).text.split())


def _fold(text: str) -> str:
    """The text in lower case, at the same length."""
    text = unkept(text) if not text.isascii() and _KEPT_SIGN.search(text) else text
    return text.replace("İ", "i").lower().replace("ς", "σ").replace("’", "'")
