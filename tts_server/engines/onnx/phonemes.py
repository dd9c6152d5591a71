"""The input of a network: text that espeak reads rightly, and phonemes in parts that are cheap for one call."""

import re
import unicodedata
from collections.abc import Callable, Iterator

from tts_server.utils.ipa import STRESS

# Places to cut, best first, by the two phonemes before and the one after: after a clause, a comma or a word, before
# a stressed vowel, and wherever no sound is parted from its marks.
_PAUSES: tuple[Callable[[str, str, str], bool], ...] = (
    lambda earlier, before, _: earlier in (";", ":", ".", "!", "?") and before == " ",
    lambda earlier, before, _: earlier == "," and before == " ",
    lambda _, before, __: before == " ",
    lambda _, __, after: after in STRESS,
    lambda _, before, after: before not in STRESS and unicodedata.category(after[0]) not in ("Mn", "Lm"),
)

# A capital that stands alone. An "I" before a word is the pronoun, unless two letters come before it.
_LETTER = r"(?<![\w'’.-])(?:(?<=\b[A-Z], [A-Z], )|(?!I [a-z]))[A-ZÀ-ÖØ-Þ](?![\w'’-]|\.\w)"
_DIGITS = r"(?:(?:zero|one|two|three|four|five|six|seven|eight|nine|dash),? ){0,20}"
_SPELLING = re.compile(rf"(?P<before>(?<=\w) )?(?P<letters>{_LETTER}(?:, {_DIGITS}{_LETTER})+)(?P<after> (?=\w))?")
# The article is a capital only at the start of a sentence, in a title, or among capitals.
_LETTER_A = re.compile(r"(?<=[a-z,] )A(?= [a-z])|(?<=\b[A-Z] )A(?= )|(?<![\w'’.-])A(?= [A-Z]\b(?!['’-]))")


def spellings_in(text: str) -> list[str]:
    """Each row of letters between commas, as `<spell>` gives them."""
    return [row["letters"] for row in _SPELLING.finditer(text)]


def with_clear_letters(text: str, *, english: bool) -> str:
    """The text with a pause on each side of a row of spelled letters, and with no letter A read as the article.

    Without the pauses the first and last letters run into the words beside them, and "N in" sounds like "and in".
    """
    text = _SPELLING.sub(lambda row: f"{', ' * bool(row['before'])}{row['letters']}{', ' * bool(row['after'])}", text)
    return _LETTER_A.sub("eigh", text) if english else text


def in_parts(phonemes: list[str], limit: int) -> Iterator[list[str]]:
    """All the phonemes in order, at most `limit` at a time."""
    while len(phonemes) > limit:
        cut = _best_cut(phonemes, limit)
        yield phonemes[:cut]
        phonemes = phonemes[cut:]
    if phonemes:
        yield phonemes


def _best_cut(phonemes: list[str], limit: int) -> int:
    # Neither side should be a scrap, which the model reads badly.
    places = range(min(limit, len(phonemes) - limit // 5), limit // 3, -1)
    return next((cut for is_pause in _PAUSES for cut in places if is_pause(*phonemes[cut - 2 : cut + 1])), places[0])
