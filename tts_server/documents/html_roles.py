"""The roles of HTML elements in a document: contents, notes, page numbers, verse and the like.

An element's role shows in its name, its EPUB type, its ARIA role, or the class that publishers commonly give it. A note
that no markup names is found by the link to it.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from tts_server.documents.blocks import NOTE_SYMBOLS, Block, Role
from tts_server.documents.css import Declared
from tts_server.documents.document import Skipped, Unspoken
from tts_server.text.html_elements import BLOCKS, HIDDEN_ON_A_PAGE, NOTE_LINK, PAGE_MARK
from tts_server.text.patterns import words

HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
UNSPOKEN_ATTRIBUTE = "data-tts-unspoken"
"""The attribute by which the reader of Word files names a kind of `Unspoken`."""
_SVG_TEXT = "text"
_BLOCK_DISPLAYS = words("block list-item flex grid table table-row")
# These name a footnote in one book, and a box in the text in another. Only a mark that leads to one tells.
_ASIDES = words("note annotation")

FRONT_MATTER_TYPES = words("copyright-page colophon imprint")
# These may share a page with the copyright.
_AUTHORS_OWN = words("dedication epigraph preface foreword")

_TYPES = {
    **dict.fromkeys(words("toc toc-brief landmarks page-list pagelist loi lot index navigation"), Skipped.CONTENTS),
    **dict.fromkeys(words("footnote footnotes endnote endnotes rearnote rearnotes"), Skipped.NOTES),
    **dict.fromkeys(FRONT_MATTER_TYPES, Skipped.FRONT_MATTER),
    "pagebreak": Skipped.PAGE_NUMBERS,
    "pageheader": Skipped.RUNNING_HEADS,
    "pagefooter": Skipped.RUNNING_HEADS,
}
_CLASSES = {
    **dict.fromkeys(words("toc tableofcontents"), Skipped.CONTENTS),
    **dict.fromkeys(words("footnote footnotes endnote endnotes footnotetext reflist"), Skipped.NOTES),
    **dict.fromkeys(words("lnum linenum linenumber lineno"), Skipped.LINE_NUMBERS),
    **dict.fromkeys(words("runninghead runningheader"), Skipped.RUNNING_HEADS),
    "copyrightpage": Skipped.FRONT_MATTER,
    "pgboilerplate": Skipped.GUTENBERG,
}
_NUMBERS = (Skipped.PAGE_NUMBERS, Skipped.LINE_NUMBERS)
_NUMBER = re.compile(r"\W*(?:(?:p|pg|page|l|line)\.?\s*)?(?:\d+[a-z]?|[ivxlc]+)?\W*", re.IGNORECASE)
_VERSE = words("poem poetry verse stanza linegroup lg song hymn")
_LINE_OF_VERSE = re.compile(r"line|verse|l|i\d{1,2}")
_SCENE_BREAKS = words("scenebreak spacebreak sectionbreak")

_MAX_BLOCKS_IN_A_NOTE = 20
_MAX_FRONT_MATTER_LENGTH = 3_000
_LABEL = r"(?:(?i:note|fn) ?)?(?:\d{1,4}|[A-Za-z]|[ivxl]{1,6})"
_MARK = re.compile(rf"{NOTE_SYMBOLS}|[↑↩^]\ufe0e?|[⁰¹²³⁴-⁹]+|\[{_LABEL}\]")
_MARK_IF_RAISED = re.compile(rf"\(?{_LABEL}[.)]?")
_AFTER_A_WORD = re.compile(r"[^\W\d][.,;:!?]?[”’\"]?\Z")
_NEEDS_A_NUMBER = re.compile(r"\b(?:to|section|page|paragraph|chapter|step)\s+\Z", re.IGNORECASE)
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
    is_aside: bool
    is_authors_own: bool
    """Whether it is text, even amid front matter."""
    is_own_line: bool
    """Whether a style sets it on a line of its own, though it is no block."""
    is_preformatted: bool
    list_type: str | None


def read_element(node: LexborNode, style: Declared) -> Element | Unspoken:
    """What an element is for, or why it is not spoken."""
    tag, attributes = node.tag or "", node.attributes
    if tag in HIDDEN_ON_A_PAGE:
        return Unspoken.RUBY if tag == "rt" else Unspoken.HIDDEN
    if UNSPOKEN_ATTRIBUTE in attributes:
        return next((kind for kind in Unspoken if kind == attributes[UNSPOKEN_ATTRIBUTE]), Unspoken.HIDDEN)
    written_types = f"{attributes.get('epub:type') or ''} {attributes.get('role') or ''}".split()
    types = [name.rpartition(":")[2].removeprefix("doc-") for name in written_types]
    classes = class_names(attributes.get("class"))
    kind, is_aside = _kind_of(node, types, classes), not _ASIDES.isdisjoint(types)
    display = style.get("display", "none" if attributes.get("hidden", "until-found") != "until-found" else "")
    is_hidden = display == "none" or style.get("visibility") in ("hidden", "collapse")
    # A script shows a hidden body once the page has loaded, and hidden MathML is there for listeners.
    if is_hidden and tag != "body" and not (node.next and is_copy_of_formula(node.next)):
        # A note is hidden until it pops up.
        kind = Skipped.NOTES if is_aside else kind
        if kind not in (Skipped.NOTES, *_NUMBERS):
            return Unspoken.HIDDEN
    if "backlink" in types:
        return Unspoken.MARKS
    names = {*types, *classes}
    is_block = (tag in BLOCKS and not (display == "inline" and tag in ("p", "div"))) or tag == _SVG_TEXT
    # An initial floats beside the rest of its word.
    is_set_apart = display in _BLOCK_DISPLAYS and style.get("float", "none") == "none" and tag not in ("br", "img")
    return Element(
        "sup" if tag == "span" and style.get("vertical-align") == "super" else tag,
        anchor=anchor_of(node),
        href=attributes.get("href") if tag == "a" else None,
        kind=kind,
        is_block=is_block,
        is_verse=not names.isdisjoint(_VERSE),
        is_line=any(map(_LINE_OF_VERSE.fullmatch, classes)),
        is_note_link=any(map(NOTE_LINK.fullmatch, names)),
        is_scene_break=tag == "hr" or not names.isdisjoint(_SCENE_BREAKS),
        is_aside=is_aside,
        is_authors_own=not names.isdisjoint(_AUTHORS_OWN),
        is_own_line=is_set_apart and not is_block and kind is None,
        is_preformatted=tag == "pre" or style.get("white-space", "").startswith("pre"),
        list_type=style.get("list-style-type") if display in ("", "list-item") or tag != "li" else "none",
    )


def class_names(written: str | None) -> list[str]:
    """The classes in one spelling, so that `stage-direction` and `StageDirection` are the same."""
    return re.sub("[-_]", "", written or "").lower().split()


def is_copy_of_formula(node: LexborNode) -> bool:
    """Whether it only draws the MathML before it, for a program that cannot."""
    if not node.is_element_node or (node.tag != "epub:default" and node.attrs.get("aria-hidden") != "true"):
        return False
    before = node.prev
    while before is not None and not before.is_element_node and not before.text().strip():
        before = before.prev
    math = before.css_first("math") if before is not None and before.is_element_node else None
    return before is not None and math is not None and math.text().strip() == before.text().strip()


def anchor_of(node: LexborNode) -> str | None:
    return node.id or (node.attrs.get("name") if node.tag == "a" else None)


def _kind_of(node: LexborNode, types: list[str], classes: list[str]) -> Skipped | None:
    if node.tag == "nav" or (node.id == "toc" and node.tag in ("div", "ul", "ol", "table")):
        return Skipped.CONTENTS
    # On the body, a class says how the page is styled, and not what it is.
    kinds = [*map(_TYPES.get, types), *map(_kind_of_class, [] if node.tag == "body" else classes)]
    kind = next(filter(None, kinds), None)
    if kind is Skipped.FRONT_MATTER and node.tag not in BLOCKS:  # A link to such a page has its type too.
        return None
    # A heading or a whole chapter may have the class "pagebreak", to start a new page.
    is_more_than_a_number = kind in _NUMBERS and (node.tag in HEADING_LEVELS or not _NUMBER.fullmatch(node.text()[:50]))
    return None if is_more_than_a_number else kind


def _kind_of_class(name: str) -> Skipped | None:
    return Skipped.PAGE_NUMBERS if PAGE_MARK.fullmatch(name) else _CLASSES.get(name)


def label_front_matter(blocks: Sequence[Block], stretch: range) -> None:
    """Label what a book's guide or landmarks call a copyright page or the like, unless it holds more than that."""
    named = blocks[stretch.start : stretch.stop]
    length = sum(len(block.text) for block in named)
    headings = sum(block.role is Role.HEADING for block in named)
    if (
        length <= _MAX_FRONT_MATTER_LENGTH
        and headings <= 1
        and length < sum(len(block.text) for block in blocks) - length
    ):
        for block in named:
            block.kind = block.kind or Skipped.FRONT_MATTER


class Region(NamedTuple):
    """An element that is set apart on a page, and the indexes of the blocks in it."""

    node: LexborNode
    blocks: range


def label_bibliographies(tree: LexborHTMLParser, blocks: Sequence[Block], regions: Sequence[Region]) -> None:
    """Label the lists of references that a page marks as such, with or without a title."""
    marked = {node.mem_id for node in tree.css('[role="doc-bibliography"], .csl-bib-body')}
    for index in (index for region in regions if region.node.mem_id in marked for index in region.blocks):
        blocks[index].kind = Skipped.REFERENCES


class NoteMark(NamedTuple):
    """The mark of a note in the text, or at the start of the note itself."""

    block: int
    text: str
    target: str | None
    is_inside_text: bool
    """False at the start of a block, where a mark is the note's own."""


def is_note_mark(link: LexborNode, element: Element, *, is_raised: bool) -> bool:
    text = link.text().strip()
    is_named = element.is_note_link or element.kind is Skipped.NOTES
    if _MARK.fullmatch(text):
        return is_raised or is_named or not (link.prev and _NEEDS_A_NUMBER.search(link.prev.text()[-20:]))
    if not _MARK_IF_RAISED.fullmatch(text):
        return False
    # Where a style sheet raises the number, it still shows by touching the word before it.
    is_attached = text.isdecimal() and link.prev is not None and _AFTER_A_WORD.search(link.prev.text()[-3:])
    return bool(is_raised or is_named or is_attached or link.css_first("sup"))


def label_linked_notes(
    blocks: Sequence[Block], marks: Sequence[NoteMark], anchors: Mapping[str, range], asides: Collection[int]
) -> None:
    """A note comes after its mark. It repeats the mark, links back to it, or is one of the blocks in `asides`."""
    links_back = {(mark.block, anchors[mark.target].start) for mark in marks if mark.target in anchors and mark.target}
    for mark in marks:
        note = anchors.get(mark.target or "", range(0))
        if not (mark.is_inside_text and mark.block < note.start < len(blocks) and len(note) <= _MAX_BLOCKS_IN_A_NOTE):
            continue
        first = blocks[note.start]
        repeats_mark = re.match(
            rf"[\[(]?{re.escape(mark.text.strip(_BRACKETS))}(?!\w)", first.spans[0].text if first.spans else ""
        )
        is_linked = repeats_mark or any((index, mark.block) in links_back for index in note)
        if first.kind is Skipped.NOTES or (first.role is not Role.HEADING and (is_linked or note.start in asides)):
            for block in blocks[note.start : note.stop]:
                block.kind, block.cited_in = block.kind or Skipped.NOTES, mark.block
