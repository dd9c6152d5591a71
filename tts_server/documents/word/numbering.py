"""Word's automatic numbers of lists and headings, which a file stores only as rules for counting."""

import re
from collections import defaultdict

from tts_server.documents.blocks import list_number
from tts_server.documents.word.styles import WordStyles, setting
from tts_server.documents.xml_parts import Node, attribute

_MAX_LABEL_LENGTH = 100


class WordNumbering:
    """The counters of a file's lists. It must be given the paragraphs in their order."""

    def __init__(self, root: Node, styles: WordStyles) -> None:
        self._styles = styles
        self._lists = {attribute(node, "numId"): node for node in root.iterfind("{*}num")}
        self._definitions = {attribute(node, "abstractNumId"): node for node in root.iterfind("{*}abstractNum")}
        # Lists that share a definition count on from each other, unless one says where it starts.
        self._counts: defaultdict[Node, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[Node, int]] = set()

    def label(self, paragraph: Node) -> str:
        """Count a paragraph, and give what is printed before it, such as "2.1" or "Chapter 3". A bullet gives ""."""
        instance = self._lists.get(self._property(paragraph, "numId"))
        if instance is None or (definition := self._definition(instance)) is None:
            return ""
        depth = _integer(self._property(paragraph, "ilvl"), 0)
        if (level := _level(instance, definition, depth)) is None:
            return ""
        counts = self._counts[definition]
        restart = attribute(_child(instance, "lvlOverride", depth, "{*}startOverride"), "val")
        if restart is not None and (instance, depth) not in self._begun:
            counts[depth] = _integer(restart, 1)
        else:
            counts[depth] = counts[depth] + 1 if depth in counts else _start(level)
        self._begun.add((instance, depth))
        for deeper in [each for each in counts if each > depth]:
            del counts[deeper]

        def number(field: re.Match[str]) -> str:
            shown = _level(instance, definition, at := int(field[1]) - 1)
            form = "none" if shown is None else setting(shown, ".//{*}numFmt") or "decimal"
            if shown is None or form in ("none", "bullet"):
                return ""
            return list_number(counts.setdefault(at, _start(shown)), in_letters=form.endswith("Letter"))

        pattern = "" if setting(level, "{*}numFmt") == "bullet" else setting(level, "{*}lvlText") or ""
        return re.sub("%([1-9])", number, pattern[:_MAX_LABEL_LENGTH]).strip()

    def _property(self, paragraph: Node, name: str) -> str | None:
        path = f"{{*}}pPr/{{*}}numPr/{{*}}{name}"
        own = setting(paragraph, path)
        return own or attribute(self._styles.find(setting(paragraph, "{*}pPr/{*}pStyle"), path), "val")

    def _definition(self, instance: Node) -> Node | None:
        """A definition may only point to a style, which names the list that has the levels."""
        definition = self._definitions.get(setting(instance, "{*}abstractNumId"))
        if definition is None or not (style := setting(definition, "{*}numStyleLink")):
            return definition
        linked = self._lists.get(attribute(self._styles.find(style, "{*}pPr/{*}numPr/{*}numId"), "val"))
        return None if linked is None else self._definitions.get(setting(linked, "{*}abstractNumId"))


def _level(instance: Node, definition: Node, depth: int) -> Node | None:
    own = _child(instance, "lvlOverride", depth, "{*}lvl")
    return _child(definition, "lvl", depth, ".") if own is None else own


def _child(parent: Node, name: str, depth: int, path: str) -> Node | None:
    found = (node for node in parent.iterfind(f"{{*}}{name}") if attribute(node, "ilvl") == str(depth))
    return next((node.find(path) for node in found), None)


def _start(level: Node) -> int:
    return _integer(setting(level, "{*}start"), 1)


def _integer(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch(r"[0-9]{1,9}", text) else default
