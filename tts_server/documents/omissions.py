"""The report of what a file holds and the listener does not hear, within bounds that suit a reply."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from tts_server.documents.document import DraftPiece, Omission, Unspoken

MAX_OMISSIONS_OF_A_KIND = 200
MAX_CHARACTERS_OF_A_KIND = 20_000
_MAX_PLACE_LENGTH = 200
_WORD = re.compile(r"[^\W_]\S*")
_WORDLESS = (Unspoken.PAGES_WITHOUT_TEXT, Unspoken.PICTURES)


def omissions_of(pieces: Iterable[DraftPiece]) -> tuple[Omission, ...]:
    """One omission for each kind in each place. Each kind has bounds of its own, so that none crowds out another."""
    found: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for piece in pieces:
        text = " ".join((piece.text if piece.source is None else piece.source).split())
        if piece.kind and (text or piece.kind in _WORDLESS):
            found[piece.kind.value][piece.place[:_MAX_PLACE_LENGTH]].append(text)
    return tuple(omission for kind, places in found.items() for omission in _bounded(kind, list(places.items())))


def words_by_kind(omissions: Iterable[Omission]) -> Counter[str]:
    words: Counter[str] = Counter()
    for omission in omissions:
        words[omission.kind] += omission.words
    return words


def _bounded(kind: str, places: list[tuple[str, list[str]]]) -> Iterator[Omission]:
    if len(places) > MAX_OMISSIONS_OF_A_KIND:
        places, rest = places[: MAX_OMISSIONS_OF_A_KIND - 1], places[MAX_OMISSIONS_OF_A_KIND - 1 :]
        place = f"{len(rest):,} more places, from {rest[0][0]} to {rest[-1][0]}"
        places.append((place, [text for _, texts in rest for text in texts]))
    joined = [" ".join(filter(None, texts)) for _, texts in places]
    longest = _fair_length(map(len, joined))
    for (place, texts), text in zip(places, joined, strict=True):
        words = 0 if kind in _WORDLESS else sum(map(_count_words, texts))
        yield Omission(kind, place, words, text if len(text) <= longest else text[: longest - 1] + "…")


def _fair_length(lengths: Iterable[int]) -> int:
    """The length to cut the longest texts to, so that all of them fit."""
    rising, room = sorted(lengths), MAX_CHARACTERS_OF_A_KIND
    for index, length in enumerate(rising):
        if length > (share := room // (len(rising) - index)):
            return share
        room -= length
    return MAX_CHARACTERS_OF_A_KIND


def _count_words(text: str) -> int:
    """A mark on its own, such as a note's asterisk, counts as one."""
    return len(_WORD.findall(text)) or 1
