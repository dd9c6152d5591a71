"""The final tidying of punctuation: marks that nobody says, leftovers of removed markup, and the last full stop."""

import re

from tts_server.text.clean.characters import STARS
from tts_server.text.clean.stand_ins import KEPT_SIGNS
from tts_server.text.patterns import CLOSERS, DEVANAGARI, HAN, KANA, TAG
from tts_server.text.traced import Traced, swap

SINGLE_SPACES = swap(r"  +", " ", needs="  ")
_HAS_SILENT_MARKS = re.compile(rf"[|_\\{{}}<>#=~^→←↔⇒{STARS}-](?:(?<!-)|-)")
_SILENT_MARKS = (
    swap(f"[{STARS}]+", " "),
    swap(r"(?<=[^\W_])--(?=[^\W_])", "—", needs="--"),
    swap(r"(?<=\|) *[-–—] *(?=\|)", " ", needs=r"\|"),
    swap(r" ?(?:[-=]{1,3}>|<(?:[-=]{2,3}>?|[-=]>|-(?!\d))|[→←↔⇒]|\|+) ?", " | ", needs="[<>→←↔⇒|]"),
    swap(r"(?:^ *|(?<=[.,;:!?|]) ?)\||\|(?=[ |]*+(?:$|[.,;:!?]))", " ", needs=r"\|"),
    swap(r" ?\| ?", ", ", needs=r"\|"),
    # An angle bracket stays only as a comparison, so that none can be part of a model's control token.
    swap(r"[_\\{}]|<(?![ =\d]|-\d)|(?<! )>(?![=\d])|^>|(?<![\w#])#++(?!\w)|([-=~^#])\1{2,}", " "),
)
# It starts with a set of characters, which is several times quicker to look for.
_UNTIDY_MARK = re.compile(
    r"[^A-Za-z0-9 \u4e00-\u9fa5](?<!\w)(?:(?<= [,.!?;)])|(?<=^[^\"“])|(?<=\()[ ,)]|[^\w\s]{3}|(?<=[,;:])[,;.])"
)
_TIDYING = (
    swap(r"([^\w\s])\1{3,}", r"\1\1\1", needs=r"[^\w\s][^\w\s]{3}"),
    swap(r"\([ ,]*\)", " "),
    SINGLE_SPACES,
    swap(r" ?\. \. \.(?: \.)?", "...", needs=r"\. \."),
    swap(r" (?=[,)]|\.(?![\w./]))|(?<=\() ", "", needs=r" [,).]|\( "),
    swap(r"(?<=[,;:]),+|[,;:](?=\.(?![\w./]))", "", needs="[,;:][,.]"),
    swap(r"^(?:[ ,;:!?)]|\.(?!\w)|(?<=\.)\.)+| $", ""),
)
TIGHT_MARKS = swap(r" (?=[!?;](?!\w))", "", needs="[!?;](?<= .)")
"""Not for French, which sets these marks off with a space."""

_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
_SPEAKABLE = re.compile(rf"[^\W_]|[{TAG}{KEPT_SIGNS}]")
_CLOSED = re.compile(rf"(?:^|[.!?…:;,—。！？：；，।॥؟۔])[{CLOSERS} {TAG}]*\Z")
_STOPS = ((re.compile(rf"[{HAN}{KANA}]\W*\Z"), "。"), (re.compile(rf"[{DEVANAGARI}]\W*\Z"), "।"))


def tidy(text: Traced) -> Traced:
    if _HAS_SILENT_MARKS.search(text.text):
        text = text.apply(*_SILENT_MARKS)
    is_untidy = "  " in f" {text.text} " or _UNTIDY_MARK.search(text.text)
    return text.apply(*_TIDYING) if is_untidy else text


def with_straight_quotes(text: Traced) -> Traced:
    return text if text.text.isascii() else Traced(text.text.translate(_STRAIGHT_QUOTES), text.origins, text.rewritten)


def is_speakable(text: str) -> bool:
    return _SPEAKABLE.search(text) is not None


def missing_stop(sentence: str) -> str:
    """The full stop of the sentence's script, or nothing if it ends in punctuation already or is only tags."""
    ending = sentence[-20:]
    if ending.endswith((".", "。")) or _CLOSED.search(ending):
        return ""
    return next((stop for script, stop in _STOPS if script.search(ending)), ".")
