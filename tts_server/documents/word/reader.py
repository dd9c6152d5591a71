"""The reader of Word files. Mammoth turns them into HTML, with the meaning that the paragraphs' styles give."""

import io
import re
import zipfile
from collections.abc import Iterator

import mammoth
from selectolax.lexbor import LexborNode

from tts_server.documents.archive import MARKUP_SUFFIXES, Archive
from tts_server.documents.blocks import Block, TextSpan
from tts_server.documents.document import DocumentDraft, Skipped, TextLimit
from tts_server.documents.html import HtmlWalker, parse_html
from tts_server.documents.html_roles import UNSPOKEN_ATTRIBUTE
from tts_server.documents.markdown import pieces_of
from tts_server.documents.papers.paper import label_paper
from tts_server.documents.structure import find_structure
from tts_server.documents.word.numbering import WordNumbering
from tts_server.documents.word.rewriting import WordRewriter
from tts_server.documents.word.styles import WordStyles
from tts_server.documents.xml_parts import Node, read_xml, text_in, text_of

_TEXT = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")
_NUMBERING = "word/numbering.xml"
_HEADER_OR_FOOTER = re.compile(r"word/(header|footer)\d*\.xml")


def read_docx(archive: Archive, limit: TextLimit) -> DocumentDraft:
    styles = WordStyles(_part(archive, "word/styles.xml"))
    tree = parse_html(_as_html(archive, styles))
    walker = HtmlWalker(limit)
    walker.read(tree)
    blocks = walker.finish()
    label_paper(blocks, walker.tables)
    top_heading = find_structure(blocks)
    title = tree.css_first("p.title")
    properties = _part(archive, "docProps/core.xml")
    return DocumentDraft(
        list(pieces_of([*_running_heads(archive), *blocks])),
        title=_property(properties, "title") or (_shown_text(title) if title else top_heading),
        author=_property(properties, "creator"),
        language=_property(properties, "language") or styles.language,
    )


def _part(archive: Archive, path: str) -> Node | None:
    return read_xml(archive, path) if path in archive else None


def _shown_text(node: LexborNode) -> str:
    for unspoken in node.css(f"[{UNSPOKEN_ATTRIBUTE}]"):
        unspoken.decompose()
    return node.text().strip()


def _as_html(archive: Archive, styles: WordStyles) -> str:
    rules = _part(archive, _NUMBERING)
    numbering = None if rules is None else WordNumbering(rules, styles)
    rewriter = WordRewriter(styles, numbering, _part(archive, "word/comments.xml"))
    # Mammoth gets only what was unpacked within the limits, and so no pictures. Nor may it number the lists again.
    markup = io.BytesIO()
    with zipfile.ZipFile(markup, "w") as copy:
        for path in archive.paths:
            if _TEXT.fullmatch(path):
                copy.writestr(path, rewriter.rewritten(read_xml(archive, path, is_strict=True)))
            elif path.lower().endswith(MARKUP_SUFFIXES) and path != _NUMBERING:
                copy.writestr(path, archive.read_markup(path))
    try:
        result = mammoth.convert_to_html(
            markup, style_map=styles.for_mammoth(), include_embedded_style_map=False, convert_image=lambda image: []
        )
    except MemoryError:
        raise
    except Exception as error:  # It has no errors of its own, and fails on bad XML in any way.
        raise archive.damage("its text is missing or garbled") from error
    return rewriter.restored(str(result.value))


def _running_heads(archive: Archive) -> Iterator[Block]:
    """A Word file has no pages of its own, so each is there once."""
    for part in filter(None, map(_HEADER_OR_FOOTER.fullmatch, archive.paths)):
        for paragraph in read_xml(archive, part[0]).iter("{*}p"):
            if text := text_in(paragraph, "{*}t").strip():
                kind = Skipped.PAGE_NUMBERS if text.isdecimal() else Skipped.RUNNING_HEADS
                yield Block([TextSpan(text)], kind=kind, place=f"the {part[1]}")


def _property(properties: Node | None, name: str) -> str | None:
    return None if properties is None else text_of(properties.find(f"{{*}}{name}"))
