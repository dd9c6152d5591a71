"""The reader of Word files. Mammoth turns them into HTML, with the meaning that the paragraphs' styles give."""

import io
import re
import zipfile
from collections.abc import Iterator

import mammoth

from tts_server.documents.archive import MARKUP_SUFFIXES, Archive
from tts_server.documents.blocks import Block, TextSpan
from tts_server.documents.document import DocumentDraft, Skipped, TextLimit
from tts_server.documents.html import HtmlWalker, parse_html
from tts_server.documents.markdown import pieces_of
from tts_server.documents.structure import find_structure
from tts_server.documents.xml_parts import Node, attribute, read_xml, text_of

_STYLES = "word/styles.xml"
_PROPERTIES = "docProps/core.xml"
_HEADER_OR_FOOTER = re.compile(r"word/(?:header|footer)\d*\.xml")
_MAX_STYLE_ANCESTORS = 10
# Built-in styles have English names in the file, whatever the language of the program.
_ELEMENTS_BY_STYLE = {
    re.compile(r"toc.*|contents (?:\d+|heading)|table of figures", re.IGNORECASE): "p.toc",
    re.compile("title", re.IGNORECASE): "p.title",
    re.compile(r".*\b(?:verse|poem|poetry)\b.*", re.IGNORECASE): "div.verse > p",
}


def read_docx(archive: Archive, limit: TextLimit) -> DocumentDraft:
    styles = read_xml(archive, _STYLES) if _STYLES in archive else None
    tree = parse_html(_as_html(archive, "\n".join(_style_map(styles))))
    walker = HtmlWalker(limit)
    walker.read(tree.body)
    blocks = walker.finish()
    top_heading = find_structure(blocks)
    title = tree.css_first("p.title")
    properties = read_xml(archive, _PROPERTIES) if _PROPERTIES in archive else None
    default_language = attribute(styles.find("{*}docDefaults//{*}lang"), "val") if styles is not None else None
    return DocumentDraft(
        list(pieces_of([*_running_heads(archive), *blocks])),
        title=_property(properties, "title") or (title.text().strip() if title else top_heading),
        author=_property(properties, "creator"),
        language=_property(properties, "language") or default_language,
    )


def _as_html(archive: Archive, style_map: str) -> str:
    # Mammoth gets only what was unpacked within the limits, and so no pictures.
    markup = io.BytesIO()
    with zipfile.ZipFile(markup, "w") as copy:
        for path in archive.paths:
            if path.lower().endswith(MARKUP_SUFFIXES):
                copy.writestr(path, archive.read_markup(path))
    try:
        result = mammoth.convert_to_html(
            markup, style_map=style_map, include_embedded_style_map=False, convert_image=lambda image: []
        )
    except MemoryError:
        raise
    except Exception as error:  # It has no errors of its own, and fails on bad XML in any way.
        raise archive.damage("its text is missing or garbled") from error
    return str(result.value)


def _style_map(styles: Node | None) -> Iterator[str]:
    found = [] if styles is None else styles.findall("{*}style")
    by_id = {attribute(style, "styleId"): style for style in found if attribute(style, "type") == "paragraph"}
    for style in by_id.values():
        name = _setting(style, "{*}name") or ""
        named = (element for pattern, element in _ELEMENTS_BY_STYLE.items() if pattern.fullmatch(name))
        if element := next(named, None) or _heading_element(style, by_id):
            quoted = re.sub(r"(['\\])", r"\\\1", name)
            yield f"p[style-name='{quoted}'] => {element}:fresh"


def _heading_element(style: Node, by_id: dict[str | None, Node]) -> str | None:
    """A writer's own style is a heading if it, or one that it is based on, has a level in the outline."""
    for _ in range(_MAX_STYLE_ANCESTORS):
        if level := _setting(style, "{*}pPr/{*}outlineLvl"):
            return f"h{int(level) + 1}" if re.fullmatch("[0-5]", level) else None
        if (parent := _setting(style, "{*}basedOn")) is None or parent not in by_id:
            break
        style = by_id[parent]
    return None


def _running_heads(archive: Archive) -> Iterator[Block]:
    """A Word file has no pages of its own, so each is there once."""
    for path in filter(_HEADER_OR_FOOTER.fullmatch, archive.paths):
        for paragraph in read_xml(archive, path).iter("{*}p"):
            if text := "".join(run.text or "" for run in paragraph.iter("{*}t")).strip():
                yield Block([TextSpan(text)], kind=Skipped.PAGE_NUMBERS if text.isdecimal() else Skipped.RUNNING_HEADS)


def _setting(style: Node, path: str) -> str | None:
    return attribute(style.find(path), "val")


def _property(properties: Node | None, name: str) -> str | None:
    return None if properties is None else text_of(properties.find(f"{{*}}{name}"))
