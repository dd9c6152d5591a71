"""The finding of a segment in a later run's text, which may have been edited or cut down to some chapters."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from tts_server.books.book import all_chapters, by_chapter
from tts_server.books.script import ScriptLine, digest_of
from tts_server.books.search import plain_words
from tts_server.books.splitting import MIN_DISTINCT_LENGTH
from tts_server.documents import Document

MIN_SIGNS = 2
"""How many things besides its text must agree. One "Yes." is not another."""
MIN_SHARE_KEPT = 0.5


class Anchor(NamedTuple):
    """A segment's text, with what tells it from others of the same text."""

    text: str
    before: str
    after: str
    """The digests of its neighbours. At the edge of a chapter, the chapter's title stands in."""
    chapter: str
    is_unique: bool


def anchors_of(lines: Sequence[ScriptLine], document: Document) -> list[Anchor]:
    chapters = all_chapters(document)
    numbers = [number for number, _ in by_chapter(lines, chapters)]
    # An opening has the book's title, which the user may change.
    titles = [chapter.title if (chapter := document.chapter_at(line.segment.start)) else "" for line in lines]
    texts = [line.segment.text for line in lines]
    counts = Counter(texts)

    def neighbour(index: int, other: int) -> str:
        is_in_chapter = 0 <= other < len(lines) and numbers[other] == numbers[index]
        return _digest(texts[other] if is_in_chapter else f"\0{titles[index]}")

    return [
        Anchor(text, neighbour(index, index - 1), neighbour(index, index + 1), titles[index], counts[text] == 1)
        for index, text in enumerate(texts)
    ]


def same_lines(earlier: Sequence[Anchor], present: Sequence[Anchor]) -> dict[int, int]:
    """For each present line that has the text and the place of an earlier one: the index of that."""
    with_text = defaultdict(list)
    for index, anchor in enumerate(present):
        with_text[anchor.text].append(index)
    pairs = [
        (-_signs(old, present[new]), index, new) for index, old in enumerate(earlier) for new in with_text[old.text]
    ]
    found: dict[int, int] = {}
    claimed = set()
    for signs, old, new in sorted(pairs):
        if -signs >= MIN_SIGNS and new not in found and old not in claimed:
            found[new] = old
            claimed.add(old)
    return found


def edited_lines(earlier: Sequence[Anchor], present: Sequence[Anchor], same: dict[int, int]) -> dict[int, int]:
    """Like `same_lines`, for the other lines that are an earlier one after an edit, or a part of it."""
    beside = defaultdict(list)
    for index, anchor in enumerate(present):
        if index not in same:
            beside["before", anchor.before].append(index)
            beside["after", anchor.after].append(index)
    claimed = set(same.values())
    return {
        new: index
        for index, old in enumerate(earlier)
        if index not in claimed
        for new in (*beside["before", old.before], *beside["after", old.after])
        if _is_edited(old, present[new])
    }


def _signs(old: Anchor, new: Anchor) -> int:
    is_long, is_unique = len(old.text) >= MIN_DISTINCT_LENGTH, old.is_unique and new.is_unique
    return sum((old.before == new.before, old.after == new.after, old.chapter == new.chapter, is_long, is_unique))


def _is_edited(old: Anchor, new: Anchor) -> bool:
    if old.chapter != new.chapter or _digest(new.text) in (old.before, old.after):  # A neighbour has moved up.
        return False
    if (old.before, old.after) == (new.before, new.after):
        return True
    words = plain_words(new.text).split()
    kept = SequenceMatcher(None, plain_words(old.text).split(), words).get_matching_blocks()
    return sum(block.size for block in kept) > MIN_SHARE_KEPT * len(words)


def _digest(text: str) -> str:
    return digest_of(text.encode(errors="replace"))
