"""The user's own respellings of names and jargon."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from tts_server.text.clean.characters import clean_characters
from tts_server.text.clean.stand_ins import revealed, without_stand_ins
from tts_server.text.scripts import DEVANAGARI, HANGUL, UNSPACED
from tts_server.text.traced import Match, Traced, rule

# These scripts put no space around a word, or glue particles to it.
_WORD_CHARACTER = rf"(?:[^\W_{UNSPACED}{HANGUL}]|[{DEVANAGARI}](?<![।॥]))"
_EXACT_CASE_MARK = re.compile(r"=(?=[^\W\d_])")


class _Entry(NamedTuple):
    """What a table's key matches, and its respelling."""

    written: str
    folded: str
    is_exact: bool
    spoken: str

    @property
    def pattern(self) -> str:
        before = f"(?<!{_WORD_CHARACTER})" if re.match(_WORD_CHARACTER, self.written[0]) else ""
        after = f"(?!{_WORD_CHARACTER})" if re.match(_WORD_CHARACTER, self.written[-1]) else ""
        letters = re.escape(self.written).replace("'", "['’]")
        return f"{before}(?{'' if self.is_exact else 'i'}:{letters}){after}"


class Pronunciations:
    """Replaces whole words and phrases by the user's respellings, the longest first.

    A key matches in any letter case, unless it is in capitals or is marked as in `=Reading`.
    """

    def __init__(self, respellings: Mapping[str, str]) -> None:
        self._as_written, self._any_case, self._longest_first = _tables(tuple(respellings.items()))

    def apply(self, text: Traced) -> Traced:
        if not self._longest_first:
            return text
        lowered = _fold(text.text)
        # A pattern of only the entries that occur keeps a large dictionary quick.
        present = [entry.pattern for entry in self._longest_first if entry.folded in lowered]
        return text.apply(rule("|".join(present))(self._respell)) if present else text

    def _respell(self, match: Match) -> str | None:
        written = match[0].replace("’", "'")
        return self._as_written.get(written, self._any_case.get(_fold(written)))


@lru_cache(maxsize=8)
def _tables(table: tuple[tuple[str, str], ...]) -> tuple[dict[str, str], dict[str, str], list[_Entry]]:
    entries = list(_entries(table))
    as_written = {entry.written: entry.spoken for entry in sorted(entries, key=lambda entry: entry.is_exact)}
    any_case = {entry.folded: entry.spoken for entry in entries if not entry.is_exact}
    return as_written, any_case, sorted(entries, key=lambda entry: len(entry.written), reverse=True)


def _entries(table: tuple[tuple[str, str], ...]) -> Iterator[_Entry]:
    for key, respelling in table:
        written, spoken = _clean(key).replace("’", "'"), _clean(respelling)
        if written:
            yield _Entry(written, _fold(written), written.isupper(), spoken)
        # Capitals need no mark, so the sign in `=SUM` is only a sign.
        if _EXACT_CASE_MARK.match(written) and written != written.upper():
            yield _Entry(written[1:], _fold(written[1:]), True, spoken)


def _clean(text: str) -> str:
    return " ".join(revealed(clean_characters(Traced.at(0, without_stand_ins(text)))).text.split())


def _fold(text: str) -> str:
    return text.lower().replace("’", "'")
