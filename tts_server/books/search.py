"""The search for words in a book's segments, for `say --redo` and for the server's list."""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence

from tts_server.books.script import ScriptLine
from tts_server.errors import InvalidInput
from tts_server.text.patterns import UNSPACED

_MARKUP = re.compile(r"(?<!\\)<(?:/?[A-Za-z][^<>]*|!--.*?--)>|(?<=\])\([^()\s]*\)", re.DOTALL)
# Stress marks, soft hyphens, joiners and accents stand inside a word, and nobody types them to find it.
_IGNORED = re.compile(r"[*`\\\xad\u200b-\u200d\u2060\u0300-\u036f]")
_UNSPACED = re.compile(f"[{UNSPACED}]")


def word_matcher(words: str) -> Callable[[str], bool]:
    """A test of whether a segment's text holds these whole words in a row.

    Letter case, accents, punctuation and markup do not count. Raises InvalidInput if there is no word to look for.
    """
    if not (wanted := plain_words(words)):
        raise InvalidInput(f"{words[:60]!r} has no word to look for. Give some words of the text.", field="search")
    return lambda text: f" {wanted} " in f" {plain_words(text)} "


def lines_holding(words: str, lines: Sequence[ScriptLine]) -> list[int]:
    """The indexes of the lines that hold these words. Raises InvalidInput if there are none."""
    holds = word_matcher(words)
    if found := [index for index, line in enumerate(lines) if holds(line.segment.text)]:
        return found
    raise words_not_found(words)


def words_not_found(words: str) -> InvalidInput:
    message = (
        f"No segment holds the words {words[:200]!r}. Give a few whole words of one sentence, as the text has them."
    )
    return InvalidInput(message, field="redo")


def plain_words(text: str) -> str:
    """The words in lower case, with one space between them. Each Chinese or Japanese character counts as a word."""
    shown = unicodedata.normalize("NFKD", html.unescape(_MARKUP.sub(" ", text))).casefold()
    shown = _UNSPACED.sub(r" \g<0> ", _IGNORED.sub("", shown))
    # Many scripts write vowels as marks, which `\w` does not match.
    signs = {ord(sign): " " for sign in set(shown) if unicodedata.category(sign)[0] not in "LMN"}
    return " ".join(shown.translate(signs).split())
