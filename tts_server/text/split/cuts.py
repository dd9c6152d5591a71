"""Where to cut a sentence that is too long for one segment."""

import re
import unicodedata

from tts_server.text.scripts import CLOSERS
from tts_server.text.segment import Boundary
from tts_server.text.split.duration import fitting_length

_JOINING_WORDS = "and|but|or|because|which|while|when|where|although|unless|until|so that"
_BEST_FIRST = (
    (re.compile(rf"[;:.!?…][{CLOSERS}]?(?= )|[；：。]"), Boundary.CLAUSE),
    (re.compile(rf"[,)][{CLOSERS}]?(?= )|[，、]|—(?=[\w ])| [-–](?= )|\w(?= \()"), Boundary.CLAUSE),
    (re.compile(rf"\S(?= (?:{_JOINING_WORDS}) )"), Boundary.WORD),
)
_SPACE = re.compile(r"\S(?= [^»!?;:])")
_INSIDE_WORD = re.compile(r"[-/](?=\w)")
_PEEK = 12


def find_cut(text: str, budget: int) -> tuple[int, Boundary]:
    """The length of the first segment of `text`, which does not fit in `budget` ticks, and what follows it."""
    longest = max(1, fitting_length(text, budget))
    # Neither side should be a scrap: the model reads a word or two badly.
    shortest, roomy = longest // 3, min(longest, len(text) - longest // 5)
    choices = [(pattern, boundary, shortest, roomy) for pattern, boundary in _BEST_FIRST]
    choices += [(_SPACE, Boundary.WORD, 0, roomy), (_SPACE, Boundary.WORD, 0, longest)]
    choices += [(_INSIDE_WORD, Boundary.WORD, shortest, roomy)]
    for pattern, boundary, low, high in choices:
        ends = [match.end() for match in pattern.finditer(text, low, high + _PEEK) if match.end() <= high]
        if ends:
            return ends[-1], boundary
    length = roomy
    while length > max(1, shortest) and unicodedata.category(text[length : length + 1] or " ")[0] in "MP":
        length -= 1
    return length, Boundary.WORD
