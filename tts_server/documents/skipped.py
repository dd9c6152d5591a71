"""The finders of text that a narrator skips, where only its wording shows what it is.

They find tables of contents, Project Gutenberg's header and licence, and the page numbers and running heads of plain
text whose pages are parted by form feeds.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tts_server.documents.chapters import CHAPTER_WORD, NUMBER, PART_WORD, ROMAN
from tts_server.documents.document import Skipped

_MAX_ENTRY_LENGTH = 200
_MIN_ENTRIES = 2
_MAX_UNNAMED_HEADER_LENGTH = 2_000
_MIN_PAGES_WITH_A_HEAD = 3

CONTENTS_TITLE = re.compile(
    r"\W{0,9}(?:(?:table of |the )?contents|list of (?:illustrations|figures|tables)|inhalt(?:sverzeichnis)?|sommaire"
    r"|table des matières|[ií]ndice|contenido|sumário|inhoud(?:sopgave)?|содержание|оглавление|目录|目次|목차)\W{0,9}",
    re.IGNORECASE,
)
_COLUMN_HEADS = re.compile(r"(?:\W*(?:chapter|chap|page)\b){1,2}\W*", re.IGNORECASE)
_LEADER_AND_PAGE = re.compile(r"(?<=[^\s.·…])(?P<leader>[\s.·…]++)(?:\d{1,4}|[ivxl]{1,7})\Z")
_LABEL = re.compile(rf"\W*(?P<word>(?P<part>{PART_WORD})\s+|{CHAPTER_WORD}\s+)?(?P<number>{NUMBER})")
_WORD = re.compile(r"[^\W_]+")
PAGE_NUMBER = re.compile(
    rf"\W*(?:(?i:page|seite|página|p\.) ?)?(?:\d{{1,4}}|(?i:{ROMAN}))(?: ?(?:of|von|de|/) ?\d+)?\W*"
)

_GUTENBERG_START = re.compile(
    r"\*{3} ?START OF (?:THE|THIS) PROJECT GUTENBERG|\*END\*? ?THE SMALL PRINT", re.IGNORECASE
)
_GUTENBERG_END = re.compile(r"(?:\*{3} ?)?END OF (?:THE |THIS )?PROJECT GUTENBERG", re.IGNORECASE)
_GUTENBERG_NAME = re.compile("project gutenberg", re.IGNORECASE)
_LICENCE_END = re.compile(r"\*{3} ?END: FULL LICENSE|to hear about new eBooks\.\Z|\Aabout new eBooks\.\Z")
_GUTENBERG_CREDIT = re.compile(r"(?:Produced|E-?text prepared|Transcribed from .*) by ")
_GUTENBERG_FIELD = re.compile(r"(Title|Author|Language) ?: *(.+)")
_GUTENBERG_LANGUAGES = {
    "Chinese": "zh",
    "Dutch": "nl",
    "English": "en",
    "Finnish": "fi",
    "French": "fr",
    "German": "de",
    "Italian": "it",
    "Portuguese": "pt",
    "Russian": "ru",
    "Spanish": "es",
}


class _LineNames(NamedTuple):
    """The chapter number and wordings of a line, which an entry in the contents may share with its heading."""

    number: str | None = None
    wordings: frozenset[str] = frozenset()

    @property
    def all(self) -> frozenset[str]:
        return self.wordings | {self.number} if self.number else self.wordings

    def matches(self, other: "_LineNames") -> bool:
        if self.number and other.number:
            return self.number == other.number
        return not self.wordings.isdisjoint(other.wordings)


def find_contents(
    lines: Sequence[str], *, links: Collection[int] = (), headings: Collection[int] = ()
) -> Iterator[range]:
    """The stretches of `lines` that are a title such as "Contents" and its entries.

    An entry is one of `links`, leads to a page number, or says what a later line says again.
    """
    titles = [index for index, line in enumerate(lines) if CONTENTS_TITLE.fullmatch(line)]
    if not titles:
        return
    finder = _EntryFinder(lines, links, headings)
    for title, limit in pairwise([*titles, len(lines)]):
        entries = list(finder.entries(range(title + 1, limit)))
        if len(entries) >= _MIN_ENTRIES:
            yield range(title, entries[-1] + 1)


class _EntryFinder:
    """The finder of the entries that follow a title such as "Contents"."""

    def __init__(self, lines: Sequence[str], links: Collection[int], headings: Collection[int]) -> None:
        self._lines, self._links, self._headings = lines, links, headings
        self._names = [_names(line) for line in lines]
        self._last_seen = {name: index for index, names in enumerate(self._names) for name in names.all}

    def entries(self, stretch: range) -> Iterator[int]:
        """The entries end at a heading, where the first one's words come again, or at two lines that are no entries."""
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


def is_entry_for(entry: str, heading: str) -> bool:
    return _names(entry).matches(_names(heading))


def _has_leader(line: str) -> bool:
    page = _LEADER_AND_PAGE.search(line) if len(line) <= _MAX_ENTRY_LENGTH else None
    return page is not None and len(page["leader"]) > 2


def _names(line: str) -> _LineNames:
    if len(line) > _MAX_ENTRY_LENGTH:
        return _LineNames()
    number = None
    label = _LABEL.match(line)
    # "I" and "One" also begin sentences.
    if label and (label["word"] or not re.match(r" [a-z]|['’]", line[label.end() :])):
        number, line = f"{label['part'] or 'chapter'} {label['number']}".lower(), line[label.end() :]
    wordings = (" ".join(_WORD.findall(words.lower())) for words in (line, _LEADER_AND_PAGE.sub("", line)))
    return _LineNames(number, frozenset(wording for wording in wordings if wording and not wording.isdecimal()))


def find_gutenberg_boilerplate(lines: Sequence[str]) -> Iterator[range]:
    """The stretches of `lines` that are Project Gutenberg's header and licence, for each book that they hold."""
    starts = [index for index, line in enumerate(lines) if _GUTENBERG_START.match(line)]
    for after, stop in pairwise([-1, *starts, len(lines)]):
        rest = range(after + 1, stop)
        # Without the stars or a header, the words may be those of any text about the project.
        ends = (i for i in rest if _GUTENBERG_END.match(lines[i]) and (after >= 0 or lines[i].startswith("*")))
        if (end := next(ends, None)) is not None:
            last = next((index for index in reversed(range(end, stop)) if _LICENCE_END.search(lines[index])), stop - 1)
            yield range(end, last + 1)
            rest = range(last + 1, stop)
        elif after >= 0:  # The book has no end mark, so nothing tells it from the next one's header.
            rest = range(stop, stop)
        if stop < len(lines):
            yield range(_start_of_header(lines, rest), _end_of_header(lines, stop))


def gutenberg_fields(lines: Sequence[str]) -> dict[str, str]:
    """The `title`, `author` and `language` that Project Gutenberg's first header gives."""
    start = next((index for index, line in enumerate(lines) if _GUTENBERG_START.match(line)), 0)
    fields = {match[1].lower(): match[2] for match in map(_GUTENBERG_FIELD.match, lines[:start]) if match}
    if language := _GUTENBERG_LANGUAGES.get(fields.pop("language", "")):
        fields["language"] = language
    return fields


def _start_of_header(lines: Sequence[str], before: range) -> int:
    """A header opens by naming the project. What comes before that is someone's own text."""
    is_short = sum(len(lines[index]) for index in before) <= _MAX_UNNAMED_HEADER_LENGTH
    named = (index for index in before if _GUTENBERG_NAME.search(lines[index]))
    return next(named, before.start if is_short else before.stop)


def _end_of_header(lines: Sequence[str], start: int) -> int:
    is_wrapped = not lines[start].endswith("*") and "".join(lines[start + 1 : start + 2]).endswith("***")
    length = start + 1 + is_wrapped
    credit = next((index for index in range(length, len(lines)) if lines[index]), None)
    if credit is None or not _GUTENBERG_CREDIT.match(lines[credit]):
        return length
    # The volunteers' credit is one paragraph, of a few lines where blank ones part the paragraphs.
    following = lines[credit : credit + 5]
    return credit + (following.index("") if "" in following else 1)


def find_margins(written: Sequence[str]) -> Iterator[tuple[int, Skipped]]:
    """The first and last lines of pages that are a number which rises with the page, or the same words each time."""
    starts = [index for index, line in enumerate(written) if line.startswith("\f")]
    outer: dict[int, int | str] = {}
    for page, (start, end) in enumerate(pairwise([0, *starts, len(written)] if starts else [])):
        filled = [index for index in range(start, end) if written[index].strip()]
        outer |= {index: _signature(written[index].strip(), page) for index in filled[:1] + filled[-1:]}
    seen = Counter(outer.values())
    for index, signature in outer.items():
        if isinstance(signature, int) and seen[signature] > 1:
            yield index, Skipped.PAGE_NUMBERS
        elif seen[signature] >= _MIN_PAGES_WITH_A_HEAD:
            yield index, Skipped.RUNNING_HEADS


def _signature(line: str, page: int) -> int | str:
    """What stays the same from page to page: a page number's distance from the page's index, or else the words."""
    number = re.search("[0-9]+", line) if PAGE_NUMBER.fullmatch(line) else None
    return int(number[0]) - page if number else line
