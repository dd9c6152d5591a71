"""The roles of HTML elements in a document: contents, notes, page numbers, verse and the like.

An element's role shows in its name, its EPUB type, its ARIA role, or the class that publishers commonly give it. A note
that no markup names is found by the link to it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from tts_server.documents.blocks import NOTE_SYMBOLS, Block, Role
from tts_server.documents.document import Skipped
from tts_server.text.html_elements import BLOCKS, HIDDEN_ON_A_PAGE, HIDING_STYLE, NOTE_LINK, PAGE_MARK
from tts_server.text.patterns import words

HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
_SVG_TEXT = "text"

_TYPES = {
    **dict.fromkeys(words("toc toc-brief landmarks page-list pagelist loi lot index navigation"), Skipped.CONTENTS),
    **dict.fromkeys(words("footnote footnotes endnote endnotes rearnote rearnotes note annotation"), Skipped.NOTES),
    "pagebreak": Skipped.PAGE_NUMBERS,
    "pageheader": Skipped.RUNNING_HEADS,
    "pagefooter": Skipped.RUNNING_HEADS,
}
_CLASSES = {
    **dict.fromkeys(words("toc tableofcontents"), Skipped.CONTENTS),
    **dict.fromkeys(words("footnote footnotes endnote endnotes footnotetext reflist"), Skipped.NOTES),
    **dict.fromkeys(words("lnum linenum linenumber lineno"), Skipped.LINE_NUMBERS),
    **dict.fromkeys(words("runninghead runningheader"), Skipped.RUNNING_HEADS),
    "pgboilerplate": Skipped.GUTENBERG,
}
_NUMBERS = (Skipped.PAGE_NUMBERS, Skipped.LINE_NUMBERS)
_NUMBER = re.compile(r"\W*(?:(?:p|pg|page|l|line)\.?\s*)?(?:\d+[a-z]?|[ivxlc]+)?\W*", re.IGNORECASE)
_VERSE = words("poem poetry verse stanza linegroup lg song hymn")
_LINE_OF_VERSE = re.compile(r"line|verse|l|i\d{1,2}")
_SCENE_BREAKS = words("scenebreak spacebreak sectionbreak")

_MAX_BLOCKS_IN_A_NOTE = 20
_LABEL = r"(?:(?i:note|fn) ?)?(?:\d{1,4}|[A-Za-z]|[ivxl]{1,6})"
_MARK = re.compile(rf"{NOTE_SYMBOLS}|[↑↩^]\ufe0e?|[⁰¹²³⁴-⁹]+|\[{_LABEL}\]")
_MARK_IF_RAISED = re.compile(rf"\(?{_LABEL}[.)]?")
_AFTER_A_WORD = re.compile(r"[^\W\d][.,;:!?]?[”’\"]?\Z")
_BRACKETS = "[](). "


@dataclass(frozen=True)
class Element:
    """An element that a reader sees, with what it is for."""

    tag: str
    anchor: str | None
    href: str | None
    kind: Skipped | None
    is_block: bool
    is_verse: bool
    is_line: bool
    """Whether it is a line, should it stand in verse."""
    is_note_link: bool
    is_scene_break: bool


def read_element(node: LexborNode) -> Element | None:
    """What an element is for, or None if it is not shown."""
    tag, attributes = node.tag or "", node.attributes
    if tag in HIDDEN_ON_A_PAGE:
        return None
    written_types = f"{attributes.get('epub:type') or ''} {attributes.get('role') or ''}".split()
    types = [
        name.rpartition(":")[2].removeprefix("doc-")
        for name in written_types
        if name != "note" or "role" not in attributes
    ]
    classes = re.sub("[-_]", "", attributes.get("class") or "").lower().split()
    kind = _kind_of(node, types, classes)
    is_hidden = "hidden" in attributes or HIDING_STYLE.search(attributes.get("style") or "")
    # A note is hidden until it pops up.
    if (is_hidden and kind is not Skipped.NOTES) or "backlink" in types:
        return None
    names = {*types, *classes}
    return Element(
        tag,
        anchor=attributes.get("id") or (attributes.get("name") if tag == "a" else None),
        href=attributes.get("href") if tag == "a" else None,
        kind=kind,
        is_block=tag in BLOCKS or tag == _SVG_TEXT,
        is_verse=not names.isdisjoint(_VERSE),
        is_line=any(map(_LINE_OF_VERSE.fullmatch, classes)),
        is_note_link=any(map(NOTE_LINK.fullmatch, names)),
        is_scene_break=tag == "hr" or not names.isdisjoint(_SCENE_BREAKS),
    )


def _kind_of(node: LexborNode, types: list[str], classes: list[str]) -> Skipped | None:
    if node.tag == "nav" or (node.id == "toc" and node.tag in ("div", "ul", "ol", "table")):
        return Skipped.CONTENTS
    # On the body, a class says how the page is styled, and not what it is.
    kinds = [*map(_TYPES.get, types), *map(_kind_of_class, [] if node.tag == "body" else classes)]
    kind = next(filter(None, kinds), None)
    # A heading or a whole chapter may have the class "pagebreak", to start a new page.
    is_more_than_a_number = kind in _NUMBERS and (node.tag in HEADING_LEVELS or not _NUMBER.fullmatch(node.text()[:50]))
    return None if is_more_than_a_number else kind


def _kind_of_class(name: str) -> Skipped | None:
    return Skipped.PAGE_NUMBERS if PAGE_MARK.fullmatch(name) else _CLASSES.get(name)


class NoteMark(NamedTuple):
    """The mark of a note in the text, or at the start of the note itself."""

    block: int
    text: str
    target: str | None
    is_inside_text: bool
    """False at the start of a block, where a mark is the note's own."""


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
