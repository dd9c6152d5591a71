"""The reader of HTML: a web page, a file of an EPUB, or what a Word file is turned into."""

import html
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from posixpath import basename
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from tts_server.documents.archive import resolve
from tts_server.documents.article import label_boilerplate
from tts_server.documents.blocks import Block, Role, TextSpan, UnspokenSpan, one_line, superscript_span, tidied
from tts_server.documents.css import PageStyles
from tts_server.documents.document import DocumentDraft, Skipped, TextLimit, Unspoken
from tts_server.documents.formulas import said_formula, written_formula
from tts_server.documents.html_lists import ListCounter
from tts_server.documents.html_roles import (
    HEADING_LEVELS,
    Element,
    NoteMark,
    Region,
    anchor_of,
    is_copy_of_formula,
    is_note_mark,
    label_bibliographies,
    label_linked_notes,
    read_element,
)
from tts_server.documents.html_speeches import label_speech, mark_speeches
from tts_server.documents.markdown import pieces_of
from tts_server.documents.papers.paper import label_paper
from tts_server.documents.pictures import picture_report, picture_words
from tts_server.documents.site_parts import find_controls
from tts_server.documents.structure import find_structure
from tts_server.text.html_elements import PROGRAMS

_MIN_WRAPPED_LENGTH = 55
_OUTSIDE = re.compile(r"[a-zA-Z][\w+.-]*:|//")
_TO_NO_PAGE = re.compile(r"#\w|mailto:|tel:")
_LINE_ENDS = str.maketrans("\r\n", "  ")
_SELF_CLOSED = re.compile(r"<(?!br\b)([\w:]++)((?:[^<>\"'/]|/(?!>)|\"[^\"<]*+\"|'[^'<]*+')*+)/>", re.IGNORECASE)
_MATH_PREFIX = re.compile(r"(</?)(?:m|mml|math|mathml):(?=[a-z])")
_MEDIA = ("img", "image", "video", "audio", "iframe", "embed")
_CHARACTER_DATA = re.compile(r"<!\[CDATA\[((?:(?!<!\[CDATA\[).)*?)\]\]>", re.DOTALL)


def read_page(markup: str, limit: TextLimit, *, with_pause_marks: bool) -> DocumentDraft:
    """Read a web page. With `with_pause_marks`, its `<break>` tags and pause marks are obeyed."""
    tree = parse_html(markup)
    walker = HtmlWalker(limit, with_breaks=with_pause_marks)
    walker.read(tree, controls=find_controls(tree))
    blocks = walker.finish()
    label_boilerplate(tree, blocks, walker.regions, walker.outward_links)
    label_bibliographies(tree, blocks, walker.regions)
    label_paper(blocks, walker.tables)
    top_heading = find_structure(blocks)
    title = tree.css_first("head > title")
    return DocumentDraft(
        list(pieces_of(blocks, with_pause_marks=with_pause_marks)),
        title=_meta(tree, "dc.title") or (one_line(title.text()) if title else None) or top_heading,
        author=_meta(tree, "author") or _meta(tree, "dc.creator"),
        language=_attribute(tree, "html", "lang") or _attribute(tree, "html", "xml:lang"),
    )


def _meta(tree: LexborHTMLParser, name: str) -> str | None:
    return _attribute(tree, f'meta[name="{name}" i]', "content")


def _attribute(tree: LexborHTMLParser, selector: str, attribute: str) -> str | None:
    node = tree.css_first(selector)
    return one_line(node.attributes.get(attribute) or "") or None if node else None


def parse_html(markup: str) -> LexborHTMLParser:
    """The tree that a browser would make of HTML or XHTML.

    XHTML's own forms are first rewritten, since in HTML a `<title/>` would swallow the rest of the page.
    """
    markup = _CHARACTER_DATA.sub(lambda section: html.escape(section[1], quote=False), markup)
    return LexborHTMLParser(_SELF_CLOSED.sub(r"<\1\2></\1>", _MATH_PREFIX.sub(r"\1", markup)))


@dataclass(frozen=True)
class _InheritedState:
    """The state that an element hands down to all that is inside it."""

    block_kind: Skipped | None = None
    span_kind: Skipped | None = None
    heading_level: int = 0
    in_verse: bool = False
    in_link: bool = False
    in_outward_link: bool = False
    in_row: bool = False
    raised_depth: int = 0
    is_preformatted: bool = False
    counter: ListCounter | None = None


class HtmlWalker:
    """A walker of HTML trees that collects what a reader sees as blocks. It takes a document's files in order."""

    def __init__(self, limit: TextLimit, *, with_breaks: bool = False) -> None:
        self.anchors: dict[str, range] = {}
        """The blocks of each `path` and `path#id`."""
        self.regions: list[Region] = []
        """The elements of a document that is one file, each after those inside it."""
        self.outward_links: Counter[int] = Counter()
        """How many characters of each block link to another page."""
        self._controls: Collection[int] = ()
        self._limit = limit
        self._with_breaks = with_breaks
        self._styles: PageStyles
        self._blocks: list[Block] = []
        self._marks: list[NoteMark] = []
        self._links: list[tuple[int, str]] = []
        self._path = ""
        self._spans: list[TextSpan] = []
        self._linked_length = 0
        self._asides: set[int] = set()
        self._number = ""
        self._unspoken: list[UnspokenSpan] = []

    def read(
        self,
        tree: LexborHTMLParser,
        path: str = "",
        kind: Skipped | None = None,
        *,
        is_aside: bool = False,
        read_sheet: Callable[[list[str]], str] = lambda _: "",
        controls: Collection[int] = (),
    ) -> None:
        """Read one file. In one that `is_aside`, whatever the mark of a note leads to is a note.

        `controls` has the `mem_id` of each element that is boilerplate wherever it stands.
        """
        mark_speeches(tree)
        self._controls = controls
        self._path, self._styles, start, body = path, PageStyles(tree, read_sheet), len(self._blocks), tree.body
        # A stack in place of recursion, since tags that are never closed can nest thousands deep.
        stack = [self._visit(body, _InheritedState(block_kind=kind))] if body else []
        while stack:
            if child := next(stack[-1], None):
                stack.append(self._visit(*child))
            else:
                stack.pop()
        self.anchors[path] = range(start, len(self._blocks))
        self._asides.update(self.anchors[path] if is_aside else ())
        if self._unspoken:
            self.report(path, *self._unspoken)
            self._unspoken = []

    @property
    def tables(self) -> list[range]:
        """The rows of each table of data. A play's table has none, and one that lays out a page has more in them."""
        captions = {blocks.start: blocks.stop for node, blocks in self.regions if node.tag == "caption"}
        tables = ((node.css("tr"), blocks) for node, blocks in self.regions if node.tag == "table")
        of_data = (blocks for rows, blocks in tables if rows and all(map(_is_row_of_data, rows)))
        return [range(captions.get(blocks.start, blocks.start), blocks.stop) for blocks in of_data]

    def report(self, path: str, *unspoken: UnspokenSpan) -> None:
        """Take note of what is not spoken, after all that has been read so far."""
        self._blocks.append(Block([], place=basename(path), unspoken=list(unspoken)))

    def finish(self) -> list[Block]:
        label_linked_notes(self._blocks, self._marks, self.anchors, self._asides)
        # What the contents lead to is no entry of theirs, even if it links back to them.
        for source, target in self._links:
            if target in self.anchors and max(source, start := self.anchors[target].start) < len(self._blocks):
                self._blocks[source].leads_to = self._blocks[start].text
                self._blocks[start].is_link &= start <= source
        return self._blocks

    def _visit(self, node: LexborNode, outer: _InheritedState) -> Iterator[tuple[LexborNode, _InheritedState]]:
        """Yields each child element, to be visited before this one goes on."""
        element = read_element(node, self._styles.of(node))
        if isinstance(element, Unspoken):
            self._pass_over(node, element)
            return
        if node.mem_id in self._controls:
            element = replace(element, kind=Skipped.BOILERPLATE)
        is_block = element.is_block and not (outer.in_row or outer.span_kind)
        is_line = element.is_line and outer.in_verse and not element.is_block
        if is_block or is_line:
            self._end_block(outer, Role.LINE if outer.in_verse else Role.PARAGRAPH)
        elif element.is_own_line:
            self._end_line(outer)
        elif Skipped.BOILERPLATE in (element.kind, outer.span_kind):
            self._spans.append(TextSpan(" ", Skipped.BOILERPLATE))
        if element.tag == "li" and outer.counter:
            self._number = f"{self._number} {outer.counter.label(node, element.list_type)}".strip()
        start = len(self._blocks)
        inner = self._inside(node, element, outer)
        if target := self._target(element.href):
            self._links.append((start, target))
        if not self._read_as_a_whole(node, element, inner):
            for child in node.iter(include_text=True):
                if child.is_text_node:
                    self._add_text(child.text_content or "", inner)
                elif child.is_element_node:
                    yield child, inner
        if is_block or is_line:
            is_single_line = inner.in_verse and len(self._blocks) == start
            self._end_block(inner, Role.LINE if is_single_line or is_line else Role.PARAGRAPH)
            if len(self._blocks) > start + 1 or not (is_single_line or is_line):
                self._end_stanza()
            if element.is_scene_break and len(self._blocks) == start:
                self._blocks.append(Block([], Role.SCENE_BREAK, inner.block_kind))
        elif element.is_own_line:
            self._end_line(inner)
        if is_block:
            label_speech(node, self._blocks, start)
        if element.tag == "li":
            self._number = ""
        if element.is_aside:
            self._asides.add(start)
        if is_block and not self._path and len(self._blocks) > start:
            self.regions.append(Region(node, range(start, len(self._blocks))))
        self._add_anchor(element.anchor, start)

    def _add_anchor(self, anchor: str | None, start: int) -> None:
        if anchor:
            self.anchors.setdefault(f"{self._path}#{anchor}", range(start, max(start + 1, len(self._blocks))))

    def _pass_over(self, node: LexborNode, kind: Unspoken) -> None:
        # The contents may lead to a heading that is hidden.
        for each in (node, *node.css("[id]")):
            self._add_anchor(anchor_of(each), len(self._blocks))
        if node.tag in _MEDIA:
            self._unspoken.append(picture_report(node))
        if node.tag not in PROGRAMS and any(map(str.isalnum, text := shown_text(node))):
            self._unspoken.append(UnspokenSpan(kind, text))

    def _inside(self, node: LexborNode, element: Element, outer: _InheritedState) -> _InheritedState:
        is_block = element.is_block and not outer.in_row
        # A link of the class "footnote" may hold words of the text. A mark is told by its look.
        span_kind = None if is_block or (element.href and element.kind is Skipped.NOTES) else element.kind
        is_exempt = element.is_authors_own and outer.block_kind is Skipped.FRONT_MATTER
        return replace(
            outer,
            block_kind=None if is_exempt else outer.block_kind or (element.kind if is_block else None),
            span_kind=outer.span_kind or span_kind,
            heading_level=HEADING_LEVELS.get(element.tag, outer.heading_level),
            in_verse=outer.in_verse or element.is_verse,
            in_link=outer.in_link or self._target(element.href) is not None,
            in_outward_link=outer.in_outward_link or not (element.href is None or _TO_NO_PAGE.match(element.href)),
            in_row=outer.in_row or (element.tag == "tr" and _is_row_of_data(node)),
            raised_depth=outer.raised_depth + (element.tag == "sup"),
            is_preformatted=outer.is_preformatted or element.is_preformatted,
            counter=ListCounter(node, element.list_type) if element.tag in ("ol", "ul") else outer.counter,
        )

    def _read_as_a_whole(self, node: LexborNode, element: Element, context: _InheritedState) -> bool:
        """Deal with an element that is more than its children. True if they are not to be read."""
        if is_copy_of_formula(node):
            return True
        if element.tag == "br":
            self._break_line(context)
        elif element.tag in _MEDIA:
            self._add(picture_words(node), context)
        elif element.tag == "math":
            said = said_formula(node)
            self._add(
                UnspokenSpan(Unspoken.FORMULAS, written_formula(node)) if said is None else _apart(said, node), context
            )
            return True
        elif element.tag == "break" and self._with_breaks:
            self._add_text((node.html or "").partition(">")[0] + "/>", context)
        elif element.tag == "sup" and context.raised_depth == 1 and not node.css_first("a[href]"):
            if span := superscript_span(node.text(), after=self._spans[-1].text if self._spans else ""):
                self._spans.append(TextSpan(span.text, context.span_kind or span.kind))
                return True
        elif element.href and is_note_mark(node, element, is_raised=context.raised_depth > 0):
            self._add_note_mark(node.text().strip(), self._target(element.href))
            return True
        elif element.is_block and context.in_row and (written := self._text_so_far()):
            is_next_cell = element.tag in ("td", "th") and written[-1] not in ".,;:!?"
            while self._spans and not self._spans[-1].text.strip():
                self._spans.pop()
            self._spans[-1] = replace(self._spans[-1], text=self._spans[-1].text.rstrip())
            self._spans.append(TextSpan(", " if is_next_cell else " "))
        return False

    def _add_text(self, text: str, context: _InheritedState) -> None:
        first, *others = text.split("\n") if context.is_preformatted else [text.translate(_LINE_ENDS)]
        self._spans.append(TextSpan(first, context.span_kind))
        self._linked_length += len(first.strip()) if context.in_link else 0
        if context.in_outward_link and not context.span_kind:
            self.outward_links[len(self._blocks)] += len(one_line(first))
        for line in others:
            self._break_line(context)
            self._spans.append(TextSpan(line, context.span_kind))

    def _add(self, content: str | UnspokenSpan, context: _InheritedState) -> None:
        if isinstance(content, str):
            self._add_text(content, context)
        else:
            self._unspoken.append(content)

    def _add_note_mark(self, text: str, target: str | None) -> None:
        is_inside_text = any(span.text.strip() for span in self._spans)
        self._marks.append(NoteMark(len(self._blocks), text, target, is_inside_text))
        self._spans.append(TextSpan(text, Skipped.NOTES))

    def _break_line(self, context: _InheritedState) -> None:
        if not self._end_line(context) and not context.in_verse:
            self._end_stanza()

    def _end_line(self, context: _InheritedState) -> bool:
        """False if there was nothing on it."""
        if context.heading_level or context.in_row or context.span_kind:
            self._spans.append(TextSpan("\n" if context.heading_level else " ", context.span_kind))
            return True
        return self._end_block(context, Role.LINE)

    def _end_block(self, context: _InheritedState, role: Role) -> bool:
        """False if there was nothing in it."""
        spans, self._spans = tidied(self._spans), []
        linked, self._linked_length = self._linked_length, 0
        if not spans:
            return False
        block = Block(spans, Role.HEADING if context.heading_level else role, context.block_kind, context.heading_level)
        text = block.text
        if not text and spans[0].kind is Skipped.BOILERPLATE:
            block.kind = block.kind or Skipped.BOILERPLATE
        block.place, block.unspoken, self._unspoken = basename(self._path), self._unspoken, []
        if text:
            # The writer may have typed the number too.
            block.number, self._number = "" if text.upper().startswith(f"{self._number} ") else self._number, ""
        block.is_link = linked > len(text) / 2
        if not block.kind:
            self._limit.count(text)
        if self._blocks and not context.in_verse and _is_wrapped(self._blocks[-1], block):
            self._blocks[-1].spans += [TextSpan(" "), *spans]
            self._blocks[-1].unspoken += block.unspoken
            self._blocks[-1].role = role
        else:
            self._blocks.append(block)
        return True

    def _end_stanza(self) -> None:
        if self._blocks and self._blocks[-1].role is Role.LINE:
            self._blocks[-1].role = Role.PARAGRAPH

    def _text_so_far(self) -> str:
        return one_line("".join(span.text for span in self._spans[-8:]))

    def _target(self, href: str | None) -> str | None:
        """Where a link leads, if that is in this document."""
        if href is None or _OUTSIDE.match(href):
            return None
        if self._path:
            return resolve(self._path, href)
        return unquote(href) if href.startswith("#") else None


def shown_text(node: LexborNode) -> str:
    """The words of an element that is not read. Its programs are taken out of the tree."""
    for program in node.css(", ".join(PROGRAMS)):
        program.decompose()
    return node.text(separator=" " if node.css_first("p, div, li, td, br") else "")


def _apart(formula: str, math: LexborNode) -> str:
    """A formula is a word of its own, but the punctuation after it may touch it."""
    touches_word = math.next is not None and math.next.text()[:1].isalnum()
    return f" {formula} " if touches_word or (math.next and math.next.tag == "math") else f" {formula}"


def _is_row_of_data(row: LexborNode) -> bool:
    """Old pages also use a table to lay out whole columns of text."""
    return row.css_first("table, h1, h2, h3, h4, p + p, div + div, br + br, ul, ol, pre") is None


def _is_wrapped(line: Block, following: Block) -> bool:
    """Whether a line break only stands where prose ran into a margin."""
    if line.role is not Role.LINE or line.kind is not following.kind:
        return False
    return len(line.spans[-1].text) >= _MIN_WRAPPED_LENGTH and following.text[:1].islower()
