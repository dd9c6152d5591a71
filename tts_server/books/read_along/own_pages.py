"""The plain EPUB that stands in for a document of any other format: its text, with a page for each chapter."""

import io
import re
import zipfile
from collections.abc import Iterator
from html import escape
from itertools import pairwise

from markdown_it.token import Token

from tts_server.books.read_along.navigation import navigation_page, xhtml_page
from tts_server.books.read_along.shown_text import MARKDOWN, NOT_IN_XML, READERS_MARKDOWN, as_markdown, words_in
from tts_server.documents import Chapter, Document
from tts_server.documents.epub import NavEntry

# Reading systems lay out a file whole, so a longer chapter gets several.
PAGE_CHARACTERS = 50_000
# Lines that a margin has wrapped are about this long, and most of them end in mid-sentence.
_WRAPPED_WIDTHS = range(45, 120)
_END_OF_SENTENCE = re.compile(r"[.!?…:。！？][\"'”’»)\]*_]*\Z")
_MAX_TITLE_LENGTH = 60

_CONTAINER = """<?xml version="1.0" encoding="UTF-8"?>
<container version="1.0" xmlns="urn:oasis:names:tc:opendocument:xmlns:container">
<rootfiles><rootfile full-path="EPUB/package.opf" media-type="application/oebps-package+xml"/></rootfiles>
</container>
"""
_PACKAGE = """<package xmlns="http://www.idpf.org/2007/opf" version="3.0">
<metadata xmlns:dc="http://purl.org/dc/elements/1.1/">
<dc:title>{title}</dc:title>
<meta property="schema:accessMode">textual</meta>
</metadata>
<manifest>
<item id="contents" href="contents.xhtml" media-type="application/xhtml+xml" properties="nav"/>
<item id="style" href="style.css" media-type="text/css"/>
{items}</manifest>
<spine>
{spine}</spine>
</package>
"""
_STYLE = """body { line-height: 1.5; }
pre { white-space: pre-wrap; }
table { border-collapse: collapse; }
td, th { border: 1px solid #999; padding: 0.2em 0.5em; }
hr { width: 25%; margin: 2em auto; }
img { display: block; max-width: 100%; max-height: 95vh; margin: auto; }
"""


def own_epub(document: Document, shown: str, language: str, *, is_markdown: bool) -> bytes:
    """`shown` is the document's text without our markup."""
    pages: list[tuple[str, str]] = []
    entries, items = [], []
    files: dict[str, str | bytes] = {"style.css": _STYLE}
    if cover := document.cover:
        name = f"cover.{cover.media_type.partition('/')[2]}"
        files[name] = cover.data
        items.append(f'<item id="cover" href="{name}" media-type="{cover.media_type}" properties="cover-image"/>\n')
        pages.append((document.title or "Cover", f'<img src="{name}" alt="Cover"/>'))
    parser = READERS_MARKDOWN if document.is_converted else MARKDOWN
    chapters = [Chapter("", 0), *document.chapters, Chapter("", len(shown))]
    for chapter, following in pairwise(chapters):
        tokens = parser.parse(as_markdown(shown[chapter.start : following.start], is_markdown=is_markdown))
        if tokens or chapter.title or not document.chapters:
            _set_like_a_book(tokens, chapter.title)
            title = chapter.title or document.title or _first_words(tokens)
            entries.append(NavEntry(f"page-{len(pages) + 1:03}.xhtml", 1, title))
            pages += ((title, body) for body in _bodies(tokens))
    for number, (title, body) in enumerate(pages, 1):
        files[f"page-{number:03}.xhtml"] = xhtml_page(title, language, body, sheet="style.css")
        items.append(f'<item id="page-{number}" href="page-{number:03}.xhtml" media-type="application/xhtml+xml"/>\n')
    title = document.title or entries[0].title
    files["contents.xhtml"] = navigation_page(title, language, {"toc": entries})
    files["package.opf"] = _PACKAGE.format(
        title=escape(NOT_IN_XML.sub(" ", title)),
        items="".join(items),
        spine="".join(f'<itemref idref="page-{number}"/>\n' for number in range(1, len(pages) + 1)),
    )
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("META-INF/container.xml", _CONTAINER)
        for name, content in files.items():
            archive.writestr(f"EPUB/{name}", content)
    return data.getvalue()


def _set_like_a_book(tokens: list[Token], title: str) -> None:
    """Amend Markdown's rules for text that may never have been meant as Markdown."""
    is_titled = bool(tokens) and tokens[0].type == "paragraph_open" and title.startswith(_first_words(tokens, None))
    if is_titled and title:
        tokens[0].tag = tokens[2].tag = "h2"
    for token in tokens:
        if token.type == "list_item_open" and token.info:
            token.attrSet("value", int(token.info))  # The number that is spoken.
        if token.children:
            lines = [line.strip() for line in token.content.split("\n")]
            token.children = list(_inline(token.children, keeps_lines=not _are_wrapped(lines)))


def _are_wrapped(lines: list[str]) -> bool:
    ends = sum(bool(_END_OF_SENTENCE.search(line)) for line in lines[:-1])
    return max(map(len, lines)) in _WRAPPED_WIDTHS and ends < len(lines) - 1 and ends <= len(lines) / 2


def _inline(tokens: list[Token], *, keeps_lines: bool) -> Iterator[Token]:
    """A picture is shown as its description, and a link to anything but the web as its text."""
    is_link = False
    for token in tokens:
        if token.type == "link_open":
            is_link = str(token.attrs["href"]).startswith(("http://", "https://", "mailto:"))
        if token.type == "image" or (token.type == "code_inline" and token.content == "["):
            yield Token("text", "", 0, content="".join(words_in([token])))
        elif token.type == "softbreak" and keeps_lines:
            yield Token("hardbreak", "br", 0)
        elif is_link or token.type not in ("link_open", "link_close"):
            yield token


def _first_words(tokens: list[Token], length: int | None = _MAX_TITLE_LENGTH) -> str:
    words = " ".join("".join(words_in([token for token in tokens if token.children][:1])).split())
    return (words if length is None or len(words) <= length else words[:length].rsplit(" ", 1)[0] + "…") or "Untitled"


def _bodies(tokens: list[Token]) -> Iterator[str]:
    start, length, depth = 0, 0, 0
    for end, token in enumerate(tokens, 1):
        length, depth = length + len(token.content), depth + token.nesting
        if depth == 0 and length >= PAGE_CHARACTERS and end < len(tokens):
            yield MARKDOWN.renderer.render(tokens[start:end], MARKDOWN.options, {})
            start, length = end, 0
    yield MARKDOWN.renderer.render(tokens[start:], MARKDOWN.options, {})
