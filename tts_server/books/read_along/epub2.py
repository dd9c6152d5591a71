"""The upgrade of an EPUB 2, since only EPUB 3 has overlays. What HTML 5 has dropped becomes CSS that looks the same."""

import re
from collections.abc import Iterator

from lxml import etree

from tts_server.books.read_along.package import DUBLIN_CORE, PackageEditor
from tts_server.books.read_along.page import XHTML, EpubPage
from tts_server.documents.xml_parts import Node, local_name, text_of
from tts_server.text.patterns import words

STYLE_SHEET = "text/css"
UPGRADED_TYPES = (STYLE_SHEET, "application/x-dtbncx+xml", "image/svg+xml")
"""The media types of the files, besides pages, that `upgraded_file` may change."""
_DIRECTION = re.compile(r"(?<![\w.#-])(?:direction|unicode-bidi)\s*+:[\w\s!-]*+(?:;|(?=\}|\Z))", re.IGNORECASE)
_EXTERNAL_DTD = re.compile(rb"""(<!DOCTYPE\s++[\w:]++)\s++(?:PUBLIC|SYSTEM)(?:\s++(?:"[^"]*+"|'[^']*+')){1,2}""")
_XML = "{http://www.w3.org/XML/1998/namespace}"
_WITH_LANGUAGE = words("contributor coverage creator description publisher relation rights subject title")
_MEDIA_TYPES = {
    **dict.fromkeys(
        words("application/x-font-ttf application/x-font-truetype application/x-truetype-font"), "font/ttf"
    ),
    **dict.fromkeys(words("application/x-font-otf application/x-font-opentype font/opentype"), "font/otf"),
}

# Each element that is gone, with the one that takes its place and the style that it had.
_ELEMENTS = {
    "acronym": ("abbr", ""),
    "big": ("span", "font-size: larger"),
    "center": ("div", "text-align: center"),
    "font": ("span", ""),
    "strike": ("s", ""),
    "tt": ("span", "font-family: monospace"),
}
_TABLE_PARTS = "table col colgroup thead tbody tfoot tr td th"
# Each attribute that is gone, with the elements that lose it (all, if none is named) and the CSS for its value.
_ATTRIBUTES = {
    "align": ("", "text-align: {}"),
    "valign": ("", "vertical-align: {}"),
    "bgcolor": ("", "background-color: {}"),
    "color": ("font", "color: {}"),
    "face": ("font", "font-family: {}"),
    "clear": ("br", "clear: {}"),
    "nowrap": ("", "white-space: nowrap"),
    "width": (f"{_TABLE_PARTS} hr pre", "width: {length}"),
    "height": (_TABLE_PARTS, "height: {length}"),
    "cellspacing": ("", "border-spacing: {length}"),
    "border": ("img object", "border: {length} solid"),
    "hspace": ("", "margin-left: {length}; margin-right: {length}"),
    "vspace": ("", "margin-top: {length}; margin-bottom: {length}"),
    "size": ("font hr", "height: {length}"),
    "charset": ("a link script", ""),
    "abbr": ("td", ""),
    "scope": ("td", ""),
    "shape": ("a", ""),
    "coords": ("a", ""),
    "type": ("param ul li", ""),
    **dict.fromkeys(
        words(
            """archive axis char charoff classid codebase codetype compact declare frame language longdesc nohref
            noshade profile rev rules scheme standby summary valuetype version"""
        ),
        ("", ""),
    ),
}
_ALIGNMENTS = {"left": "float: left", "right": "float: right", "center": "margin-left: auto; margin-right: auto"}
# These follow the section "Rendering" of the HTML standard.
_FONT_SIZES = ("x-small", "small", "medium", "large", "x-large", "xx-large", "xxx-large")
_FONT_SIZE = re.compile(r"([+-]?)([0-9]{1,3})")
_LIST_STYLES = {"1": "decimal", "a": "lower-alpha", "A": "upper-alpha", "i": "lower-roman", "I": "upper-roman"}
_BULLETS = words("none disc circle square")
_FRAMES = {
    "void": "hidden",
    "above": "outset hidden hidden hidden",
    "below": "hidden hidden outset hidden",
    "hsides": "outset hidden outset hidden",
    "lhs": "hidden hidden hidden outset",
    "rhs": "hidden outset hidden hidden",
    "vsides": "hidden outset",
    "box": "outset",
    "border": "outset",
}
_ROWS, _CELLS = "(. | *)/*[local-name() = 'tr']", "(. | *)/*[local-name() = 'tr']/*"
_ABOVE_AND_BELOW = "border-top: 1px solid; border-bottom: 1px solid"
_AT_THE_SIDES = "border-left: 1px solid; border-right: 1px solid"
# For each value of a table's `rules`, the parts that get lines.
_RULES: dict[str, dict[str, str]] = {
    "none": {},
    "groups": {
        "*[local-name() = 'thead' or local-name() = 'tbody' or local-name() = 'tfoot']": _ABOVE_AND_BELOW,
        "*[local-name() = 'colgroup']": _AT_THE_SIDES,
    },
    "rows": {_ROWS: _ABOVE_AND_BELOW},
    "cols": {_CELLS: _AT_THE_SIDES},
    "all": {_CELLS: "border: 1px solid"},
}
_PLAIN_VALUE = re.compile(r"[\w#%., -]+")
_REMOTE = re.compile(r"https?://")
_PROPERTIES = {"svg": "svg", "math": "mathml", "script": "scripted", "form": "scripted", "switch": "switch"}


def upgrade_package(editor: PackageEditor) -> None:
    root, metadata = editor.root, editor.metadata
    root.set("version", "3.0")
    etree.strip_tags(metadata, "{*}dc-metadata", "{*}x-metadata")
    etree.strip_elements(root, "{*}tours")
    elements = list(metadata.iterfind(f"{{{DUBLIN_CORE}}}*"))
    dates = [node for node in elements if local_name(node) == "date" and text_of(node)]
    dates.sort(key=lambda date: "publication" not in date.attrib.values())
    editor.remove([*dates[1:], *(node for node in elements if not text_of(node))])  # Only that of publication is left.
    for node in metadata.findall(f"{{{DUBLIN_CORE}}}*"):
        for key, value in node.attrib.items():
            name = str(key).rpartition("}")[2]
            if name == "id" or (name == "lang" and local_name(node) in _WITH_LANGUAGE):
                continue
            del node.attrib[key]
            if name in ("role", "file-as") and value.strip():
                editor.add_meta(name, str(value), node, "marc:relators" if name == "role" else None)
    for item in root.iterfind("{*}manifest/{*}item"):
        item.set("media-type", _MEDIA_TYPES.get(media_type := item.get("media-type", ""), media_type))
        for name in ("fallback-style", "required-namespace", "required-modules"):
            item.attrib.pop(name, None)


def upgraded_file(content: bytes, media_type: str) -> bytes:
    """A style sheet without the writing direction, which is now the pages' own, or XML that names no outside DTD."""
    if media_type == STYLE_SHEET:
        return _DIRECTION.sub("", content.decode("latin-1")).encode("latin-1")
    return _EXTERNAL_DTD.sub(rb"\1", content, count=1)


def upgrade_page(page: EpubPage) -> set[str]:
    """Returns the properties that the package must now declare for the page."""
    page.is_changed, properties = True, set()
    for node in list(page.root.iter("*")):
        name = local_name(node)
        if name == "style":
            node.text = _DIRECTION.sub("", node.text or "")
        if style := node.get("style"):
            node.set("style", _DIRECTION.sub("", style))
        if name in _PROPERTIES and (node is not page.root or name != "svg"):
            properties.add(_PROPERTIES[name])
        if any(str(key).startswith("on") for key in node.attrib):
            properties.add("scripted")
        if name in ("audio", "video", "source") and _REMOTE.match(node.get("src", "")):
            properties.add("remote-resources")
        if etree.QName(node).namespace == XHTML:
            _upgrade_element(node, name)
            if node in page.directions:
                node.set("dir", page.directions[node])
    return properties


def _upgrade_element(node: Node, name: str) -> None:
    tag, style = _ELEMENTS.get(name, (name, ""))
    node.tag = f"{{{XHTML}}}{tag}"
    if name == "table":
        _draw_lines(node)
    _add_style(node, [style, *_attributes_as_style(node, name)])
    if name == "a" and (anchor := node.attrib.pop("name", None)) and not node.get("id"):
        node.set("id", anchor)
    if node.get("lang") and node.get(f"{_XML}lang"):
        node.set("lang", node.get(f"{_XML}lang", ""))
    if name == "meta" and node.get("http-equiv") and (head := node.getparent()) is not None:
        head.remove(node)
    elif name == "title" and not text_of(node):
        node.text = "Untitled"
    elif name == "table":
        _upgrade_table(node)


def _attributes_as_style(node: Node, element: str) -> Iterator[str]:
    for name, value in node.attrib.items():
        holders, rule = _ATTRIBUTES.get(str(name), ("none", ""))
        value = str(value).strip()
        if element in ("img", "object") and name in ("width", "height") and not value.isdecimal():
            holders = ""
        if holders and element not in holders.split():
            continue
        del node.attrib[name]
        if name == "align" and element in ("img", "object", "table", "hr"):
            yield _ALIGNMENTS.get(value.lower(), "")
        elif (element, name) == ("font", "size"):
            yield _font_size(value)
        elif name == "type" and (style := _LIST_STYLES.get(value, value.lower() if value.lower() in _BULLETS else "")):
            yield f"list-style-type: {style}"
        elif _PLAIN_VALUE.fullmatch(value):
            yield rule.format(value, length=_length(value))


def _font_size(value: str) -> str:
    """A size with a sign counts from 3, the usual one."""
    if not (size := _FONT_SIZE.match(value)):
        return ""
    number = int(size[0]) + (3 if size[1] else 0)
    return f"font-size: {_FONT_SIZES[min(max(number, 1), len(_FONT_SIZES)) - 1]}"


def _draw_lines(table: Node) -> None:
    """Give a table's `frame` and `rules` their styles."""
    if frame := _FRAMES.get(table.get("frame", "").lower()):
        _add_style(table, [f"border-style: {frame}"])
    if (lines := _RULES.get(table.get("rules", "").lower())) is not None:
        for parts, style in lines.items():
            for part in table.xpath(parts):
                _add_style(part, [style])
        for cell in table.xpath(_CELLS):
            _add_style(cell, ["border-style: none"])  # The attribute `border` would give each a line of its own.
        _add_style(table, ["border-collapse: collapse"])


def _upgrade_table(table: Node) -> None:
    if (border := table.attrib.pop("border", "0")) != "0":
        table.set("border", "1")
        _add_style(table, [f"border-width: {border}px" if border.isdecimal() and border != "1" else ""])
    if _PLAIN_VALUE.fullmatch(padding := table.attrib.pop("cellpadding", "")):
        for cell in table.xpath(_CELLS):
            _add_style(cell, [f"padding: {_length(padding)}"])
    if columns := table.findall("{*}col"):
        columns[0].addprevious(group := table.makeelement(f"{{{XHTML}}}colgroup"))
        group.extend(columns)
    table.extend(table.findall("{*}tfoot"))


def _add_style(node: Node, rules: list[str]) -> None:
    """The element's own style comes last, so that it wins."""
    if any(rules):
        node.set("style", "; ".join(filter(None, [*rules, node.get("style")])))


def _length(value: str) -> str:
    return f"{value}px" if value.isdecimal() else value
