"""Cut a sentence's phonemes into parts that are cheap enough for one call to a model."""

import unicodedata
from collections.abc import Callable, Iterator

# The longest ordinary segment has 200 to 300. Time and memory grow faster than the count.
MAX_PHONEMES = 360
STRESS = ("ˈ", "ˌ")

# Places to cut, best first, by the two phonemes before and the one after: after a clause, a comma or a word, before
# a stressed vowel, and wherever no sound is parted from its marks.
_PAUSES: tuple[Callable[[str, str, str], bool], ...] = (
    lambda earlier, before, _: earlier in (";", ":", ".", "!", "?") and before == " ",
    lambda earlier, before, _: earlier == "," and before == " ",
    lambda _, before, __: before == " ",
    lambda _, __, after: after in STRESS,
    lambda _, before, after: before not in STRESS and unicodedata.category(after[0]) not in ("Mn", "Lm"),
)


def in_parts(phonemes: list[str]) -> Iterator[list[str]]:
    """All of them in order, at most MAX_PHONEMES at a time."""
    while len(phonemes) > MAX_PHONEMES:
        cut = _best_cut(phonemes)
        yield phonemes[:cut]
        phonemes = phonemes[cut:]
    if phonemes:
        yield phonemes


def _best_cut(phonemes: list[str]) -> int:
    # Neither side should be a scrap, which the model reads badly.
    places = range(min(MAX_PHONEMES, len(phonemes) - MAX_PHONEMES // 5), MAX_PHONEMES // 3, -1)
    return next((cut for is_pause in _PAUSES for cut in places if is_pause(*phonemes[cut - 2 : cut + 1])), places[0])
