"""The names in a document: those of its speakers, and the rare ones, which a voice is likely to mispronounce."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple, Self

from tts_server.text import Speaker, TextRules, find_speakers
from tts_server.utils.language_codes import base_of

MAX_NAMES = 50
# Uses in the English list's 1.6 billion words of subtitles. London has 1,088, Darcy 213 and Ahab 85.
MIN_COMMON_USES = 200
_SHORTEST, _LONGEST = 3, 40
_LETTERS = r"[^\W\d_]+"
# The apostrophe of O'Neill or N'Golo is part of the name, and that of Ahab's or d'Anjou is not.
_WORD = re.compile(rf"(?<![\w@/])(?:[A-Z]['’](?=[A-Z]))?{_LETTERS}(?![\w@]|['’]t\b)")
_MID_SENTENCE = re.compile(r"(?<=[^\W\d_][ \n])|(?<=[,;][ \n])")
_NUMERAL_OR_TITLE = re.compile("[IVXLCDM]+|Mrs|Messrs|Mme|Mlle|MRS")


class RareName(NamedTuple):
    """A name as the text writes it, and how often it does."""

    name: str
    uses: int


class Names(NamedTuple):
    """The names that a person should look over before a text is spoken."""

    speakers: list[Speaker]
    unmatched: list[str]
    """The names in the cast that match no line."""
    rare: list[RareName]


class NameSearch(NamedTuple):
    """A text and what matters of its rules, in a form that can be sent to a child process."""

    text: str
    language: str
    cast: dict[str, str]
    markup: bool
    manuscript: bool

    @classmethod
    def of(cls, text: str, rules: TextRules) -> Self:
        return cls(text, rules.language, dict(rules.cast), rules.markup, rules.manuscript)

    def run(self) -> Names:
        """Blocks, for up to seconds."""
        rules = TextRules(self.language, cast=self.cast, markup=self.markup, manuscript=self.manuscript)
        rare = rare_names(self.text, self.language)
        return Names(*find_speakers(self.text, rules), rare)


def rare_names(text: str, language: str) -> list[RareName]:
    """The most used first, since those would cost the most to correct."""
    uses, mid_sentence = Counter[str](), set[str]()
    for word in _WORD.finditer(text):
        uses[written := word[0]] += 1
        if written[0].isupper() and _MID_SENTENCE.match(text, word.start()):
            mid_sentence.add(written)
    spellings = {word.upper(): word for word in sorted(uses, key=str.isupper, reverse=True) if _may_be_name(word)}
    found = [
        RareName(name, uses[name] + (0 if name == capitals else uses[capitals]))
        for capitals, name in spellings.items()
        if name.lower() not in uses and _is_rare(name, language, is_surely_name=name in mid_sentence)
    ]
    return sorted(found, key=lambda each: (-each.uses, each.name))[:MAX_NAMES]


def is_everyday_word(word: str, language: str) -> bool:
    """Whether a word in lower case is a common one, such as "job". The first call for a language blocks."""
    base = base_of(language)
    return _word_list(base).get(word, 0) >= (MIN_COMMON_USES if base == "en" else 1)


def _may_be_name(word: str) -> bool:
    return word[0].isupper() and _SHORTEST <= len(word) <= _LONGEST and not _NUMERAL_OR_TITLE.fullmatch(word)


def _is_rare(name: str, language: str, *, is_surely_name: bool) -> bool:
    """A word that only ever opens a sentence, or stands in capitals, counts only if English's list lacks it altogether.

    The other languages' lists are too short to tell that.
    """
    word, base = name.lower().replace("’", "'"), base_of(language)
    if base != "en" and (not is_surely_name or word in _word_list(base)):
        return False
    return _word_list("en").get(word, 0) < (MIN_COMMON_USES if is_surely_name and not name.isupper() else 1)


@cache
def _word_list(language: str) -> Mapping[str, int]:
    """How often each word is used. Empty for a language without a list."""
    from spellchecker import SpellChecker

    return SpellChecker(language).word_frequency.dictionary if language in SpellChecker.languages() else {}
