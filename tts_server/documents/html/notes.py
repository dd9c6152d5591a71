"""Finds notes by the links to them, where no markup names them."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from tts_server.documents.blocks import Block, Role
from tts_server.documents.draft import Skipped
from tts_server.documents.html.elements import Element
from tts_server.documents.note_marks import SYMBOLS

_MAX_BLOCKS_IN_A_NOTE = 20
_LABEL = r"(?:(?i:note|fn) ?)?(?:\d{1,4}|[A-Za-z]|[ivxl]{1,6})"
_MARK = re.compile(rf"{SYMBOLS}|[↑↩^]\ufe0e?|[⁰¹²³⁴-⁹]+|\[{_LABEL}\]")
_MARK_IF_RAISED = re.compile(rf"\(?{_LABEL}[.)]?")
_AFTER_A_WORD = re.compile(r"[^\W\d][.,;:!?]?[”’\"]?\Z")
_BRACKETS = "[](). "


class NoteMark(NamedTuple):
    block: int
    text: str
    target: str | None
    is_inside_text: bool
    """A mark at the start of a block is the note's own."""


def is_note_mark(link: LexborNode, element: Element, *, is_raised: bool) -> bool:
    text = link.text().strip()
    if _MARK.fullmatch(text):
        return True
    if not _MARK_IF_RAISED.fullmatch(text):
        return False
    is_named = element.is_note_link or element.kind is Skipped.NOTES
    # Where a style sheet raises the number, it still shows by touching the word before it.
    is_attached = text.isdecimal() and link.prev is not None and _AFTER_A_WORD.search(link.prev.text()[-3:])
    return bool(is_raised or is_named or is_attached or link.css_first("sup"))


def label_linked_notes(blocks: Sequence[Block], marks: Sequence[NoteMark], anchors: Mapping[str, range]) -> None:
    """A note comes after its mark, and either repeats the mark or links back to it."""
    links_back = {(mark.block, anchors[mark.target].start) for mark in marks if mark.target in anchors and mark.target}
    for mark in marks:
        note = anchors.get(mark.target or "", range(0))
        if not (mark.is_inside_text and mark.block < note.start < len(blocks) and len(note) <= _MAX_BLOCKS_IN_A_NOTE):
            continue
        first = blocks[note.start]
        repeats_mark = re.match(
            rf"[\[(]?{re.escape(mark.text.strip(_BRACKETS))}(?!\w)", first.spans[0].text if first.spans else ""
        )
        if first.role is not Role.HEADING and (
            repeats_mark or any((index, mark.block) in links_back for index in note)
        ):
            for block in blocks[note.start : note.stop]:
                block.kind = block.kind or Skipped.NOTES
