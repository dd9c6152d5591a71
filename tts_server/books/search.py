"""The search for words in a book's segments, for `say --redo` and for the server's list."""

import html
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

from tts_server.books.script import ScriptLine
from tts_server.errors import InvalidInput
from tts_server.text.patterns import UNSPACED

_MARKUP = re.compile(r"(?<!\\)<(?:/?[A-Za-z][^<>]*|!--.*?--)>|(?<=\])\([^()\s]*\)|\[pause [\d.]+m?s\]", re.DOTALL)
# Stress marks, soft hyphens, joiners and accents stand inside a word, and nobody types them to find it.
_IGNORED = re.compile(r"[*`\\\xad\u200b-\u200d\u2060\u0300-\u036f]")
_UNSPACED = re.compile(f"[{UNSPACED}]")


def segments_holding(words: str, texts: Iterable[str]) -> list[int]:
    """The indexes of the segments' texts that hold these whole words in a row, or a part of such a row.

    Letter case, accents, punctuation and markup do not count. Raises InvalidInput if there is no word to look for.
    """
    wanted = _wanted(words)
    parts = [f" {plain}" if (plain := plain_words(text)) else "" for text in texts]
    ends, found = list(accumulate(map(len, parts))), set[int]()
    for match in re.finditer(f" {re.escape(wanted)}(?![^ ])", "".join(parts)):
        found.update(range(bisect_right(ends, match.start()), bisect_left(ends, match.end()) + 1))
    return sorted(found)


def lines_holding(words: str, lines: Iterable[ScriptLine]) -> list[int]:
    """Like `segments_holding`, but raises InvalidInput if there are none."""
    if found := segments_holding(words, (line.segment.text for line in lines)):
        return found
    raise _not_found(words)


def check_words(phrases: Sequence[str], text: str) -> None:
    """Refuse a phrase with a word that the text lacks, which can be seen before the text is split."""
    in_text = set(plain_words(text).split()) if phrases else set()
    for words in phrases:
        if not in_text.issuperset(_wanted(words).split()):
            raise _not_found(words)


def _wanted(words: str) -> str:
    if not (wanted := plain_words(words)):
        raise InvalidInput(f"{words[:60]!r} has no word to look for. Give some words of the text.", field="search")
    return wanted


def _not_found(words: str) -> InvalidInput:
    message = f"No segment holds the words {words[:200]!r}. Give a few whole words, as the text has them."
    return InvalidInput(message, field="redo")


def plain_words(text: str) -> str:
    """The words in lower case, with one space between them. Each Chinese or Japanese character counts as a word."""
    shown = unicodedata.normalize("NFKD", html.unescape(_MARKUP.sub(" ", text))).casefold()
    shown = _UNSPACED.sub(r" \g<0> ", _IGNORED.sub("", shown))
    # Many scripts write vowels as marks, which `\w` does not match.
    signs = {ord(sign): " " for sign in set(shown) if unicodedata.category(sign)[0] not in "LMN"}
    return " ".join(shown.translate(signs).split())
