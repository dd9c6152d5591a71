"""A web page."""

from selectolax.lexbor import LexborHTMLParser

from tts_server.documents.blocks import one_line
from tts_server.documents.book import find_structure
from tts_server.documents.draft import Draft, TextLimit
from tts_server.documents.html.parsing import decode_html, parse_html
from tts_server.documents.html.walker import Walker
from tts_server.documents.markdown import pieces_of


def read_page(data: bytes, name: str, limit: TextLimit) -> Draft:
    tree = parse_html(decode_html(data, name))
    walker = Walker(limit, is_web_page=True)
    walker.read(tree.body)
    blocks = walker.finish()
    top_heading = find_structure(blocks)
    title = tree.css_first("head > title")
    return Draft(
        list(pieces_of(blocks, with_pause_marks=True)),
        title=_meta(tree, "dc.title") or (one_line(title.text()) if title else None) or top_heading,
        author=_meta(tree, "author") or _meta(tree, "dc.creator"),
        language=_attribute(tree, "html", "lang") or _attribute(tree, "html", "xml:lang"),
    )


def _meta(tree: LexborHTMLParser, name: str) -> str | None:
    return _attribute(tree, f'meta[name="{name}" i]', "content")


def _attribute(tree: LexborHTMLParser, selector: str, attribute: str) -> str | None:
    node = tree.css_first(selector)
    return one_line(node.attributes.get(attribute) or "") or None if node else None
