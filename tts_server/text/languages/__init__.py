"""The spellers of numbers, symbols and abbreviations. A language's rules are loaded when it is first asked for."""

from collections.abc import Callable
from functools import cache, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING

from tts_server.text.languages import en
from tts_server.text.traced import Traced
from tts_server.utils.language_codes import base_of

if TYPE_CHECKING:
    from tts_server.text.languages.common.language import Language

SpellOut = Callable[[Traced], Traced]

WITH_TABLES = ("de", "es", "fr", "hi", "it", "ko", "zh")
"""Each of these has a module here, with `VARIANTS`: its `Language` by region or script, and under "" for the rest."""


def speller_for(language: str) -> SpellOut | None:
    """The speller for a code such as `de`, `de_CH` or `pt-BR`, or None for a language without rules.

    Each text needs its own, since the English one remembers the codes that it has read.
    """
    return en.EnglishSpeller() if base_of(language) == "en" else _shared_speller(language)


@lru_cache(maxsize=256)
def _shared_speller(language: str) -> SpellOut | None:
    base, *subtags = language.lower().replace("_", "-").split("-")
    if base in WITH_TABLES:
        variants = import_module(f"{__name__}.{base}").VARIANTS
        return _speller(variants[next((subtag for subtag in subtags if subtag in variants), "")])
    from tts_server.text.languages.plain import find_locale

    locale = find_locale(base, subtags)
    return _plain_numbers(locale) if locale else None


@cache
def _speller(language: "Language") -> SpellOut:
    from tts_server.text.languages.common.speller import Speller

    return Speller(language)


@cache
def _plain_numbers(locale: str) -> SpellOut:
    from tts_server.text.languages.plain import PlainNumbers

    return PlainNumbers(locale)
