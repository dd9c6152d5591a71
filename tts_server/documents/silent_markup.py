"""The finders of what Markdown holds and a narrator does not say: comments, hidden elements and the marks of notes."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from itertools import accumulate

from tts_server.documents.blocks import UnspokenSpan
from tts_server.documents.document import Unspoken
from tts_server.text import TextRules
from tts_server.text.clean.notes import find_note_marks
from tts_server.text.clean.readings import PendingReadings
from tts_server.text.split.markup.cursor import FlushReason
from tts_server.text.split.markup.reader import MarkupReader
from tts_server.text.split.style_changes import StyleChanges

_TAG = re.compile(r"<!--|-->|</?[A-Za-z][^<>]*+>")
_CODE = re.compile(r"(`++).+?\1|\A(?: {4}|\t).*[=;{}].*")
_ADDRESS = re.compile(r"\]?\([^()\s]*+\)")
_LINKED_NUMBER = re.compile(r"\[\[\d{1,3}\]\]\([^()\s]*+\)")


def find_hidden(text: str, skipped_lines: Collection[int]) -> Iterator[tuple[int, UnspokenSpan]]:
    """What the text layer will hide, each with the index of its line. It stays in the text."""
    if "<" not in text:
        return
    rules = TextRules(manuscript=True, as_written=True, on_bad_markup=lambda _: None)
    reader = MarkupReader(rules, StyleChanges(), PendingReadings())
    reader.feed(text, FlushReason.END)
    line_ends = list(accumulate(len(line) + 1 for line in text.split("\n")))
    for start, end in reader.hidden:
        if (index := bisect_right(line_ends, start)) not in skipped_lines:
            kind = Unspoken.COMMENTS if text.startswith("<!--", start) else Unspoken.HIDDEN
            yield index, UnspokenSpan(kind, _TAG.sub(" ", text[start:end]))


def find_marks(line: str) -> list[tuple[int, int]]:
    """Where a line has the marks of notes and pages. Those of code and of links only look like them."""
    marks = find_note_marks(line)
    linked = [match.span() for match in _LINKED_NUMBER.finditer(line)]
    others = [*linked, *(match.span() for match in _CODE.finditer(line))] if marks else []
    ends = {end for _, end in marks}
    for start, end in marks:
        is_label = (line.endswith("]", 0, start) and start not in ends) or (
            line.startswith(":", end) and not line[:start].strip()
        )
        if not (is_label or any(first <= start < last for first, last in others)):
            address = _ADDRESS.match(line, end)
            if address is None or line[start + 1 : end - 1].isdecimal():
                linked.append((start, address.end() if address else end))
    return sorted(linked)
