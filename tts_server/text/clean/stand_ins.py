"""Placeholder characters that stand in for markup and emotion tags while a text is rewritten and cut.

Control characters replace markup once it has been read, one for one, so that offsets stay as they are.
"""

import re
import string
import unicodedata
from functools import lru_cache

from tts_server.text.patterns import FIRST_TAG, TAG
from tts_server.text.traced import Traced, rule

GAP = "\x00"
"""In place of markup that does not part the letters around it."""
SENTENCE_BREAK = "\x01"
PARAGRAPH_BREAK = "\x02"
CODE_START = "\x03"
CODE_END = "\x04"
LINK = "\x05"
"""Follows the closing bracket of a link's text."""
KEEP = "\x18"
"""Precedes an emoji that means something and has no name in the language, and so is left for the engine."""
KEPT_SIGNS = "\ufdd0-\ufdef"
"""Unicode's 32 noncharacters, one for each ASCII sign, where the sign is a word and not a mark."""
STAND_INS = f"\x00-\x08\x0e-\x18{KEPT_SIGNS}"
"""All of them, to be put between the brackets of a pattern."""

_MARKS = "<[{(*_&:;|.!?"
_DISGUISES = "\x06\x07\x08\x0e\x0f\x10\x11\x12\x13\x14\x15\x16\x17"
_DISGUISE = dict(zip(_MARKS, _DISGUISES, strict=True))
_REVEAL = str.maketrans(_DISGUISES + CODE_START + CODE_END + KEEP, _MARKS + "   ")
_KEPT = "".join(chr(ord(KEPT_SIGNS[0]) + index) for index in range(len(string.punctuation)))
_KEEP_SIGNS = str.maketrans(string.punctuation, _KEPT)
_UNKEEP_SIGNS = str.maketrans(_KEPT, string.punctuation)
_STAND_IN = re.compile(f"[{STAND_INS}]")
_MAY_BE_MARKUP = re.compile(rf"[<\[{{(*_&:;|{STAND_INS}]|[.!?](?=\w\w)")
CELL_BORDER = _DISGUISE["|"]


def literal(text: str, *, sparing: str = "") -> str:
    """The text with its marks disguised, so that no rule takes them for markup."""
    return _MAY_BE_MARKUP.sub(lambda mark: mark[0] if mark[0] in sparing else _DISGUISE.get(mark[0], GAP), text)


def revealed(text: Traced) -> Traced:
    """The text with the marks that `literal` disguised put back."""
    return Traced(text.text.translate(_REVEAL), text.origins, text.rewritten) if _STAND_IN.search(text.text) else text


def kept(signs: str) -> str:
    return signs.translate(_KEEP_SIGNS)


def unkept(signs: str) -> str:
    return signs.translate(_UNKEEP_SIGNS)


def without_stand_ins(text: str, instead: str = "") -> str:
    return _STAND_IN.sub(instead, text)


class EmotionTags:
    """A voice's emotion tags. Each is swapped for one character while text is rewritten and cut, and then back."""

    def __init__(self, names: frozenset[str]) -> None:
        self._stand_ins = stand_ins = {_key(name): chr(FIRST_TAG + index) for index, name in enumerate(sorted(names))}
        written = {chr(FIRST_TAG + index): f"<{name}>" for index, name in enumerate(sorted(names))}
        self._protect = rule(r"<([^<>]{1,60})>")(lambda match: stand_ins.get(_key(match[1])))
        self._restore = rule(f"[{TAG}]")(lambda match: written.get(match[0]))

    def stand_in(self, name: str) -> str | None:
        return self._stand_ins.get(_key(name))

    def protect(self, text: Traced) -> Traced:
        return text.apply(self._protect)

    def restore(self, text: Traced) -> Traced:
        return text if text.text.isascii() else text.apply(self._restore)


emotion_tags = lru_cache(maxsize=64)(EmotionTags)


@lru_cache(maxsize=256)
def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
