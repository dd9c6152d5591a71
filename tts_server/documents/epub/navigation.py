"""An EPUB's own list of its chapters: the navigation file of version 3, or the NCX of version 2."""

from collections.abc import Iterator
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from tts_server.documents.archive import Archive, resolve
from tts_server.documents.blocks import one_line
from tts_server.documents.epub.package import Package
from tts_server.documents.html.parsing import decode_html, parse_html
from tts_server.documents.xml_parts import attribute, read_xml, text_of

_MAX_DEPTH = 20


class Entry(NamedTuple):
    target: str
    level: int
    title: str


def read_navigation(archive: Archive, package: Package) -> list[Entry]:
    if (path := package.navigation_path) and path in archive:
        tree = parse_html(decode_html(archive.read_markup(path), archive.name))
        navigation = tree.css_first('nav[epub\\:type~="toc"]') or tree.css_first("nav")
        if navigation and (entries := list(_links(navigation, path, level=1, depth=0))):
            return entries
    if (path := package.ncx_path) and path in archive:
        return [
            Entry(
                resolve(path, attribute(point.find("{*}content"), "src") or ""),
                len(list(point.iterancestors("{*}navPoint"))) + 1,
                text_of(point.find("{*}navLabel")) or "",
            )
            for point in read_xml(archive, path).iter("{*}navPoint")
        ]
    return []


def _links(parent: LexborNode, path: str, level: int, depth: int) -> Iterator[Entry]:
    """A label that links nowhere only groups its entries, and adds no level."""
    below = level
    for node in parent.iter() if depth < _MAX_DEPTH else ():
        if node.tag == "a" and (href := node.attributes.get("href")):
            yield Entry(resolve(path, href), level, one_line(node.text()))
            below = level + 1
        elif node.is_element_node and (level == 1 or "hidden" not in node.attributes):
            yield from _links(node, path, below, depth + 1)
