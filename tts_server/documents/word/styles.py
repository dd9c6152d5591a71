"""The styles of a Word file, which give paragraphs their meaning."""

import re
from collections.abc import Iterator

from tts_server.documents.xml_parts import Node, attribute

_MAX_STYLE_ANCESTORS = 10
# Built-in styles have English names in the file, whatever the language of the program.
_ELEMENTS_BY_STYLE = {
    re.compile(r"toc.*|contents (?:\d+|heading)|table of figures", re.IGNORECASE): "p.toc",
    re.compile("title", re.IGNORECASE): "p.title",
    re.compile(r".*\b(?:verse|poem|poetry)\b.*", re.IGNORECASE): "div.verse > p",
    re.compile("character(?: name)?|speaker(?: name)?", re.IGNORECASE): "p.speaker",
    re.compile("dialog(?:ue)?|speech", re.IGNORECASE): "p.dialogue",
    re.compile("parenthetical|stage directions?", re.IGNORECASE): "p.direction",
    re.compile("action|scene heading|transition", re.IGNORECASE): "p.action",
}


class WordStyles:
    """The styles of one file, by their ids."""

    def __init__(self, root: Node | None) -> None:
        found = [] if root is None else root.findall("{*}style")
        self._by_id = {attribute(style, "styleId"): style for style in found}
        self.hides_text = any(style.find("{*}rPr/{*}vanish") is not None for style in found)
        self.language = None if root is None else setting(root, "{*}docDefaults//{*}lang")

    def find(self, style_id: str | None, path: str) -> Node | None:
        """A property of a style, or of one that it is based on."""
        for _ in range(_MAX_STYLE_ANCESTORS):
            if style_id is None or (style := self._by_id.get(style_id)) is None:
                break
            if (found := style.find(path)) is not None:
                return found
            style_id = setting(style, "{*}basedOn")
        return None

    def for_mammoth(self) -> str:
        """The HTML element for each style, as Mammoth's style map."""
        return "\n".join(self._mappings())

    def _mappings(self) -> Iterator[str]:
        # Capitals may be all that sets a speaker's name off.
        yield from ("small-caps => span", "all-caps => span")
        for style_id, style in self._by_id.items():
            name = setting(style, "{*}name") or ""
            named = (element for pattern, element in _ELEMENTS_BY_STYLE.items() if pattern.fullmatch(name))
            # A writer's own style is a heading if it has a level in the outline.
            level = attribute(self.find(style_id, "{*}pPr/{*}outlineLvl"), "val") or ""
            element = next(named, f"h{int(level) + 1}" if re.fullmatch("[0-5]", level) else None)
            if element and attribute(style, "type") == "paragraph":
                quoted = re.sub(r"(['\\])", r"\\\1", name)
                yield f"p[style-name='{quoted}'] => {element}:fresh"


def setting(node: Node, path: str) -> str | None:
    return attribute(node.find(path), "val")
