"""Finds a table of contents by its wording, where no markup names it."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tts_server.documents.chapters import CHAPTER_WORD, NUMBER, PART_WORD

_MAX_ENTRY_LENGTH = 200
_MIN_ENTRIES = 2

TITLE = re.compile(
    r"\W{0,9}(?:(?:table of |the )?contents|list of (?:illustrations|figures|tables)|inhalt(?:sverzeichnis)?|sommaire"
    r"|table des matières|[ií]ndice|contenido|sumário|inhoud(?:sopgave)?|содержание|оглавление|目录|目次|목차)\W{0,9}",
    re.IGNORECASE,
)
_COLUMN_HEADS = re.compile(r"(?:\W*(?:chapter|chap|page)\b){1,2}\W*", re.IGNORECASE)
_PAGE_NUMBER = re.compile(r"(?<=[^\s.·…])(?P<leader>[\s.·…]++)(?:\d{1,4}|[ivxl]{1,7})\Z")
_LABEL = re.compile(rf"\W*(?P<word>(?P<part>{PART_WORD})\s+|{CHAPTER_WORD}\s+)?(?P<number>{NUMBER})")
_WORD = re.compile(r"[^\W_]+")


class _Names(NamedTuple):
    """What an entry and its heading may have in common."""

    number: str | None = None
    wordings: frozenset[str] = frozenset()

    @property
    def all(self) -> frozenset[str]:
        return self.wordings | {self.number} if self.number else self.wordings

    def matches(self, other: "_Names") -> bool:
        if self.number and other.number:
            return self.number == other.number
        return not self.wordings.isdisjoint(other.wordings)


def find_contents(
    lines: Sequence[str], *, links: Collection[int] = (), headings: Collection[int] = ()
) -> Iterator[range]:
    """The stretches of `lines` that are a title such as "Contents" and its entries.

    An entry is one of `links`, leads to a page number, or says what a later line says again.
    """
    titles = [index for index, line in enumerate(lines) if TITLE.fullmatch(line)]
    if not titles:
        return
    finder = _EntryFinder(lines, links, headings)
    for title, limit in pairwise([*titles, len(lines)]):
        entries = list(finder.entries(range(title + 1, limit)))
        if len(entries) >= _MIN_ENTRIES:
            yield range(title, entries[-1] + 1)


class _EntryFinder:
    def __init__(self, lines: Sequence[str], links: Collection[int], headings: Collection[int]) -> None:
        self._lines, self._links, self._headings = lines, links, headings
        self._names = [_names(line) for line in lines]
        self._last_seen = {name: index for index, names in enumerate(self._names) for name in names.all}

    def entries(self, stretch: range) -> Iterator[int]:
        """They end at a heading, where the first entry's words come again, or at two lines that are none."""
        first = None
        may_be_wrapped = False
        for index in stretch:
            line, names = self._lines[index], self._names[index]
            if not line or _COLUMN_HEADS.fullmatch(line):
                continue
            is_plain_entry = index in self._links or _has_leader(line)
            if not is_plain_entry and (index in self._headings or (first and first.matches(names))):
                return
            if is_plain_entry or any(self._last_seen[name] > index for name in names.all):
                yield index
                first, may_be_wrapped = first or names, True
            elif may_be_wrapped and names.all:
                may_be_wrapped = False
            else:
                return


def _has_leader(line: str) -> bool:
    page = _PAGE_NUMBER.search(line) if len(line) <= _MAX_ENTRY_LENGTH else None
    return page is not None and len(page["leader"]) > 2


def _names(line: str) -> _Names:
    if len(line) > _MAX_ENTRY_LENGTH:
        return _Names()
    number = None
    label = _LABEL.match(line)
    # "I" and "One" also begin sentences.
    if label and (label["word"] or not re.match(r" [a-z]|['’]", line[label.end() :])):
        number, line = f"{label['part'] or 'chapter'} {label['number']}".lower(), line[label.end() :]
    wordings = (" ".join(_WORD.findall(words.lower())) for words in (line, _PAGE_NUMBER.sub("", line)))
    return _Names(number, frozenset(wording for wording in wordings if wording and not wording.isdecimal()))
