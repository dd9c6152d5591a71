"""Page numbers, and the margins of plain text whose pages are parted by form feeds."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from tts_server.documents.chapters import ROMAN
from tts_server.documents.draft import Skipped

_MIN_PAGES_WITH_A_HEAD = 3

PAGE_NUMBER = re.compile(
    rf"\W*(?:(?i:page|seite|página|p\.) ?)?(?:\d{{1,4}}|(?i:{ROMAN}))(?: ?(?:of|von|de|/) ?\d+)?\W*"
)


def find_margins(written: Sequence[str]) -> Iterator[tuple[int, Skipped]]:
    """The first and last lines of pages that are a number which rises with the page, or the same words each time."""
    starts = [index for index, line in enumerate(written) if line.startswith("\f")]
    outer: dict[int, int | str] = {}
    for page, (start, end) in enumerate(pairwise([0, *starts, len(written)] if starts else [])):
        filled = [index for index in range(start, end) if written[index].strip()]
        outer |= {index: _look(written[index].strip(), page) for index in filled[:1] + filled[-1:]}
    seen = Counter(outer.values())
    for index, look in outer.items():
        if isinstance(look, int) and seen[look] > 1:
            yield index, Skipped.PAGE_NUMBERS
        elif seen[look] >= _MIN_PAGES_WITH_A_HEAD:
            yield index, Skipped.RUNNING_HEADS


def _look(line: str, page: int) -> int | str:
    number = re.search("[0-9]+", line) if PAGE_NUMBER.fullmatch(line) else None
    return int(number[0]) - page if number else line
