"""What the mark of a note looks like."""

import re

from tts_server.documents.blocks import Span
from tts_server.documents.draft import Skipped

SYMBOLS = r"[*∗†‡§¶]{1,3}"
_NUMBERS = re.compile(r"\d{1,3}(?: ?[,–-] ?\d{1,3})*")
_UNMISTAKABLE = re.compile(rf"{SYMBOLS}|\[\w{{1,4}}\]")
_END_OF_CLAUSE = re.compile(r"(?:[^\W\d][.,;:!?]|\d[.,;!?]|[”’\"»])\Z")
_AS_A_POWER = str.maketrans("0123456789-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")


def raised(text: str, *, after: str) -> Span | None:
    """What raised characters are that link to nothing. None if they are ordinary letters, as in "1st".

    A number straight after a word is a power or a mark, and stays raised for the text layer to tell.
    """
    if _UNMISTAKABLE.fullmatch(text) or (_NUMBERS.fullmatch(text) and _END_OF_CLAUSE.search(after[-2:])):
        return Span(text, Skipped.NOTES)
    if re.fullmatch(r"[-−]?[0-9]+", text):
        return Span(text.translate(_AS_A_POWER) if after[-1:].strip() else f"{text} ")
    return None
