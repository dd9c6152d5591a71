"""The user's own respellings of names and jargon."""

import re
from collections.abc import Mapping
from functools import lru_cache

from tts_server.text.clean.characters import clean_characters
from tts_server.text.scripts import DEVANAGARI, HANGUL, UNSPACED
from tts_server.text.traced import Match, Traced, rule

# These scripts put no space around a word, or glue particles to it.
_WORD_CHARACTER = rf"(?:[^\W_{UNSPACED}{HANGUL}]|[{DEVANAGARI}](?<![।॥]))"


class Pronunciations:
    """Replaces whole words and phrases by the user's respellings, the longest first."""

    def __init__(self, respellings: Mapping[str, str]) -> None:
        self._exact, self._any_case, self._longest_first = _tables(tuple(respellings.items()))

    def apply(self, text: Traced) -> Traced:
        if not self._exact:
            return text
        lowered = _fold(text.text)
        # A pattern of only the entries that occur keeps a large dictionary quick.
        present = [_pattern(written) for written, folded in self._longest_first if folded in lowered]
        return text.apply(rule("|".join(present))(self._respell)) if present else text

    def _respell(self, match: Match) -> str | None:
        written = match[0].replace("’", "'")
        return self._exact.get(written, self._any_case.get(_fold(written)))


@lru_cache(maxsize=8)
def _tables(entries: tuple[tuple[str, str], ...]) -> tuple[dict[str, str], dict[str, str], list[tuple[str, str]]]:
    exact = {_clean(written).replace("’", "'"): _clean(spoken) for written, spoken in entries if _clean(written)}
    any_case = {_fold(written): spoken for written, spoken in exact.items() if not written.isupper()}
    return exact, any_case, [(written, _fold(written)) for written in sorted(exact, key=len, reverse=True)]


def _pattern(written: str) -> str:
    before = f"(?<!{_WORD_CHARACTER})" if re.match(_WORD_CHARACTER, written[0]) else ""
    after = f"(?!{_WORD_CHARACTER})" if re.match(_WORD_CHARACTER, written[-1]) else ""
    letters = re.escape(written).replace("'", "['’]")
    return f"{before}(?{'' if written.isupper() else 'i'}:{letters}){after}"


def _clean(text: str) -> str:
    return " ".join(clean_characters(Traced.at(0, text)).text.split())


def _fold(text: str) -> str:
    return text.lower().replace("’", "'")
