"""A page of an EPUB as a tree that can be changed and written again, with the runs of text that a reader sees on it."""

import re
from array import array
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from html import unescape
from html.entities import html5
from typing import Self

from lxml import etree
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from tts_server.books.read_along.shown_text import NOT_IN_XML
from tts_server.documents.archive import Archive, link_to, resolve
from tts_server.documents.css import PageStyles
from tts_server.documents.decoding import decode_html
from tts_server.documents.document import Unspoken
from tts_server.documents.epub import read_sheet
from tts_server.documents.formulas import said_formula
from tts_server.documents.html import parse_html
from tts_server.documents.html_roles import Element, is_copy_of_formula, read_element
from tts_server.documents.pictures import picture_words
from tts_server.documents.xml_parts import Node, child_of, local_name, serialized, text_of
from tts_server.text.html_elements import EMPTY, INLINE
from tts_server.text.patterns import words

XHTML = "http://www.w3.org/1999/xhtml"
UNSPOKEN = -1
_NAMESPACES = {
    "epub": "http://www.idpf.org/2007/ops",
    "xlink": "http://www.w3.org/1999/xlink",
    "xml": "http://www.w3.org/XML/1998/namespace",
    "svg": "http://www.w3.org/2000/svg",
    "math": "http://www.w3.org/1998/Math/MathML",
}
_LINKS = ("src", "href", "data", f"{{{_NAMESPACES['xlink']}}}href")
_INDEX = "data-read-along-index"
_MAX_DEPTH = 100
_ENTITY = re.compile(r"<!\[CDATA\[.*?\]\]>|&(?!(?:lt|gt|amp|quot|apos);)(\w+;)", re.DOTALL)
_IN_A_RUBY = words("rb rp rt rtc")
_WITHIN_A_LINE = INLINE | _IN_A_RUBY | words("br img math svg")
# No span may stand in these.
_INDIVISIBLE = words("img image math option text textarea")

# HTML has no escapes in a style sheet.
_STYLE = re.compile(r"<style\b[^<]*+")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_SELECTORS = re.compile(r"([^{};]*+)([{};])")
_RULE = re.compile(r"(?<![^{};])([^{};]++)\{([^{}]*+)\}")
_DIRECTION = re.compile(r"(?<![\w-])direction\s*+:\s*+(ltr|rtl)")
_STEP = re.compile(r"\s*+([>+~,]?)\s*+((?:[^\s>+~,\[(]++|\[[^\[\]]*+\]|\([^()]*+\))++)")
_BY_POSITION = re.compile(r":(?:first|last|only|nth|nth-last)-(?:child|of-type)")
_PSEUDO_ELEMENT = re.compile(r"::[\w-]+|:(?:before|after|first-letter|first-line)")


@dataclass(eq=False)
class TextRun:
    """The text before an element's first child, the text after an element, or the words for a picture or formula."""

    text: str
    origins: "array[int]"
    """For each character, its offset in the text that was spoken, or UNSPOKEN."""
    depth: int = 0
    """How many elements within a line, such as links and italics, lie around it."""
    is_indivisible: bool = False
    is_corrected: bool = False

    @classmethod
    def unspoken(cls, text: str, depth: int = 0, *, is_indivisible: bool = False) -> Self:
        return cls(text, array("i", [UNSPOKEN]) * len(text), depth, is_indivisible)

    def part(self, start: int, stop: int) -> "TextRun":
        return TextRun(self.text[start:stop], self.origins[start:stop])

    def splice(self, start: int, stop: int, other: "TextRun") -> None:
        self.text, self.is_corrected = self.text[:start] + other.text + self.text[stop:], True
        self.origins[start:stop] = other.origins


class EpubPage:
    """An XHTML or SVG file of a book."""

    def __init__(self, archive: Archive, path: str) -> None:
        self.path = archive.spelling(path)
        self.root = _parsed(decode_html(archive.read_markup(path), archive.name).text)
        self.is_changed = False
        self.runs: list[TextRun] = []
        self.texts: dict[Node, TextRun] = {}
        self.tails: dict[Node, TextRun] = {}
        """The runs, by the element that each opens or follows. What is hidden has none."""
        self.blocks: set[Node] = set()
        """The elements that do not stand within a line, and so in no span."""
        self.fixed: set[Node] = set()
        """The elements that must keep their parent and siblings, since HTML or a style goes by those."""
        self.directions: dict[Node, str] = {}
        """The writing directions that styles give."""
        self._ids = {node.get("id") for node in self.root.iter("*")}
        self._find_runs(archive)

    def id_of(self, node: Node) -> str:
        """The element's id. It gets one if it has none."""
        self.is_changed, number = True, len(self._ids)
        while not node.get("id"):
            if (name := f"read-{(number := number + 1)}") not in self._ids:
                node.set("id", name)
                self._ids.add(name)
        return str(node.get("id"))

    def add_style_sheet(self, path: str) -> None:
        link = link_to(path, self.path)
        if local_name(self.root) == "svg":
            etree.SubElement(self.root, f"{{{_NAMESPACES['svg']}}}style").text = f'@import url("{link}");'
        else:
            etree.SubElement(child_of(self.root, "head"), f"{{{XHTML}}}link", rel="stylesheet", href=link)

    def linked_files(self) -> set[str]:
        return {resolve(self.path, link).partition("#")[0] for _, _, link in self._links()}

    def replace_picture(self, old: str, new: str) -> None:
        for node, name, link in self._links():
            if local_name(node) in ("img", "image") and resolve(self.path, link) == old:
                node.set(name, link_to(new, self.path))
                self.is_changed = True

    def rename_links(self, renamed: Mapping[str, str]) -> None:
        """Links that are spoken keep the words that are spoken."""
        for link in self.root.iter("{*}a"):
            run = self.texts.get(link)
            if (title := text_of(link) or "") in renamed and run and max(run.origins, default=UNSPOKEN) == UNSPOKEN:
                link[:] = []
                run.splice(0, len(run.text), TextRun.unspoken(NOT_IN_XML.sub(" ", renamed[title])))

    def apply_corrections(self) -> None:
        for slot, runs in (("text", self.texts), ("tail", self.tails)):
            for node, run in runs.items():
                if run.is_corrected:
                    setattr(node, slot, run.text)
                    self.is_changed = True

    def content(self) -> bytes:
        for node in self.root.iter("*"):
            if node.text is None and etree.QName(node).namespace == XHTML and local_name(node) not in EMPTY:
                node.text = ""  # Some reading systems parse pages as HTML, where `<a/>` never ends.
            if local_name(node) == "meta" and node.get("charset"):
                node.set("charset", "utf-8")
            elif local_name(node) == "meta" and node.get("http-equiv", "").lower() == "content-type":
                node.set("content", "text/html; charset=utf-8")
        return serialized(self.root, "<!DOCTYPE html>" if local_name(self.root) == "html" else None)

    def _links(self) -> Iterator[tuple[Node, str, str]]:
        return ((node, name, link) for node in self.root.iter("*") for name in _LINKS if (link := node.get(name)))

    def _find_runs(self, archive: Archive) -> None:
        """Only an HTML parser's tree can be matched with the style sheets, so each element is given a twin there."""
        nodes, sheets = list(self.root.iter("*")), []
        for index, node in enumerate(nodes):
            node.set(_INDEX, str(index))
        tree = parse_html(_STYLE.sub(lambda style: unescape(style[0]), etree.tostring(self.root, encoding="unicode")))
        etree.strip_attributes(self.root, _INDEX)
        twins = {nodes[int(twin.attrs[_INDEX] or 0)]: twin for twin in tree.css(f"[{_INDEX}]")}

        def read_and_keep(links: list[str]) -> str:
            sheets.append(read_sheet(archive, self.path, links))
            return sheets[-1]

        styles = PageStyles(tree, read_and_keep)
        sheets += (style.text or "" for style in self.root.iter("{*}style"))
        placed = {twin.mem_id for sheet in sheets for twin in _found_by_place(tree, sheet)}

        directions = {twin.mem_id: way for sheet in sheets for twin, way in _directions(tree, sheet)}
        for node, twin in twins.items():
            own = _DIRECTION.search(node.get("style", ""))
            if direction := own[1] if own else directions.get(twin.mem_id):
                self.directions[node] = direction

        def visit(node: Node, depth: int) -> None:
            name, twin = local_name(node), twins.get(node)
            role = read_element(twin, styles.of(twin)) if twin else None
            is_inline = name in _WITHIN_A_LINE and not (
                isinstance(role, Element) and (role.is_block or role.is_own_line)
            )
            if not is_inline:
                self.blocks.add(node)
            if name in _IN_A_RUBY or (twin and twin.mem_id in placed):
                self.fixed.add(node)
            if isinstance(role, Unspoken) or (twin and is_copy_of_formula(twin)):
                return
            depth = depth + 1 if is_inline else 0
            is_indivisible = name in _INDIVISIBLE
            text = _words_for(node, twin) if is_indivisible else node.text or ""
            self.texts[node] = TextRun.unspoken(text, depth, is_indivisible=is_indivisible)
            self.runs.append(self.texts[node])
            for child in () if is_indivisible else node:
                if isinstance(child.tag, str):
                    visit(child, depth)
                self.tails[child] = TextRun.unspoken(child.tail or "", depth)
                self.runs.append(self.tails[child])

        visit(self.root, 0)


def _words_for(node: Node, twin: LexborNode | None) -> str:
    if twin and local_name(node) in ("img", "image"):
        return said if isinstance(said := picture_words(twin), str) else ""
    if twin and local_name(node) == "math":
        return said_formula(twin) or ""
    return text_of(node) or ""


def _parsed(markup: str) -> Node:
    """The page as XML. One that is not well-formed XHTML is read as a browser would read it."""
    markup = _ENTITY.sub(lambda entity: "".join(f"&#{ord(c)};" for c in html5.get(entity[1], "")) or entity[0], markup)
    parser = etree.XMLParser(encoding="utf-8", resolve_entities="internal", no_network=True, strip_cdata=False)
    with suppress(etree.XMLSyntaxError):
        root = etree.fromstring(markup.lstrip().encode(errors="replace"), parser)
        if root.tag in (f"{{{XHTML}}}html", f"{{{_NAMESPACES['svg']}}}svg"):
            root.getroottree().docinfo.clear()
            return root
    root = etree.Element(f"{{{XHTML}}}html", nsmap={None: XHTML, "epub": _NAMESPACES["epub"]})
    if source := parse_html(markup).root:
        _copy(source, root)
    return root


def _copy(source: LexborNode, root: Node) -> None:
    """Copy what XML can hold. An element with an impossible name, or nested too deep, gives only its content."""
    _copy_attributes(source, root)
    stack = [(source.iter(include_text=True), root)]
    while stack:
        children, parent = stack[-1]
        if (child := next(children, None)) is None:
            stack.pop()
        elif child.is_text_node:
            text, last = NOT_IN_XML.sub(" ", child.text_content or ""), next(reversed(parent), None)
            if last is None:
                parent.text = (parent.text or "") + text
            else:
                last.tail = (last.tail or "") + text
        elif child.is_element_node:
            tag = child.tag or ""
            namespace = _NAMESPACES[tag] if tag in ("svg", "math") else etree.QName(parent).namespace
            with suppress(ValueError):
                if len(stack) < _MAX_DEPTH:
                    parent = etree.SubElement(parent, f"{{{namespace}}}{tag}", nsmap={None: namespace})
                    _copy_attributes(child, parent)
            stack.append((child.iter(include_text=True), parent))


def _copy_attributes(source: LexborNode, target: Node) -> None:
    for name, value in source.attributes.items():
        prefix, _, local = name.rpartition(":")
        with suppress(ValueError, KeyError):
            if name != "xmlns":
                target.set(f"{{{_NAMESPACES[prefix]}}}{local}" if prefix else name, value or "")


def _directions(tree: LexborHTMLParser, sheet: str) -> Iterator[tuple[LexborNode, str]]:
    for rule in _RULE.finditer(_COMMENT.sub(" ", sheet)) if _DIRECTION.search(sheet) else ():
        if direction := _DIRECTION.search(rule[2]):
            with suppress(SelectolaxError):
                yield from ((node, direction[1]) for node in tree.css(rule[1].strip()))


def _found_by_place(tree: LexborHTMLParser, sheet: str) -> Iterator[LexborNode]:
    for selector, needs_sibling in _selectors_by_place(sheet):
        with suppress(SelectolaxError):
            for node in tree.css(selector):
                yield node
                while needs_sibling and (before := node.prev):
                    yield (node := before)
                    if before.is_element_node:
                        break


@lru_cache(maxsize=32)
def _selectors_by_place(sheet: str) -> set[tuple[str, bool]]:
    """The selectors of the elements that a rule finds by their parent or siblings, as `p > span` in `p > span i`."""
    found = set()
    for rule in _SELECTORS.finditer(_COMMENT.sub(" ", sheet) + ";"):
        selector = ""
        for joint, step in _STEP.findall(rule[1]) if rule[2] == "{" and "@" not in rule[1] else ():
            step = re.sub(r"\[(\w+)\|(?!=)", r"[\1\\:", _PSEUDO_ELEMENT.sub("", step)) or "*"
            selector = step if joint == "," else f"{selector} {joint} {step}"
            if joint not in ("", ",") or _BY_POSITION.search(step):
                found.add((selector.strip(), joint in ("+", "~")))
    return found
