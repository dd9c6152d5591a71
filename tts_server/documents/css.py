"""The part of CSS that decides which words a page shows, and where its lines end."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

Declared = Mapping[str, str]
"""The properties that an element's own rules give it, without those that it inherits."""

_PROPERTIES = ("display", "visibility", "float", "white-space", "vertical-align", "list-style-type")
_MAX_IMPORT_DEPTH = 3
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_TOKEN = re.compile(r"""((?:[^{};"']++|"[^"\n]*+"|'[^'\n]*+'|["'])*+)([{};]|\Z)""")
_IMPORT = re.compile(r"""@import\s*+(?:url\(\s*+)?["']?([^"')\s]++)["']?\s*+\)?(.*)""", re.DOTALL)
# A rule for some sizes of screen only, for print or for old Kindles is not how the book is shown.
_SHOWN_MEDIA = re.compile(r"(?:only )?(?:all|screen|amzn-kf8)?|not (?:print|amzn-mobi)")
_SELECTOR = re.compile(r"(?:[^,(\[]++|\([^()]*+\)|\[[^\[\]]*+\])++")
_SELECTOR_PART = re.compile(r"(#[\w-]+)|(\.[\w-]+|\[[^\[\]]*+\]|:(?!not|is)[\w-]+)|(?<![:\w-])([A-Za-z][\w-]*)")
_LIST_TYPE = re.compile(r"none|disc|circle|square|decimal|(?:lower|upper)-(?:alpha|latin|roman)")


class _Declaration(NamedTuple):
    """One property of one selector. Of two for an element, the greater `weight` wins, and else the later."""

    selector: str
    name: str
    value: str
    weight: tuple[int, ...]


class PageStyles:
    """The styles of one page's elements."""

    def __init__(self, tree: LexborHTMLParser, read_sheet: Callable[[list[str]], str] = lambda _: "") -> None:
        """`read_sheet` gives the sheet at the end of a chain of links, the first of which is on the page."""
        self._read_sheet = read_sheet
        self._found: defaultdict[int, dict[str, _Declaration]] = defaultdict(dict)
        for node in tree.css('style, link[rel~="stylesheet" i]:not([rel~="alternate" i])'):
            if _is_shown(node.attributes.get("media") or ""):
                links = [node.attributes.get("href") or ""] if node.tag == "link" else []
                self._apply(tree, read_sheet(links) if links else node.text(), links)

    def of(self, node: LexborNode) -> Declared:
        found = self._found.get(node.mem_id, {})
        if style := node.attrs.get("style"):
            found = dict(found)
            for declaration in _parse(f"*{{{style}}}")[1]:
                _cascade(found, declaration._replace(weight=(declaration.weight[0], 1)))
        return {name: declaration.value for name, declaration in found.items()}

    def _apply(self, tree: LexborHTMLParser, sheet: str, links: list[str]) -> None:
        imports, declarations = _parse(sheet)
        for link in imports if len(links) < _MAX_IMPORT_DEPTH else ():
            self._apply(tree, self._read_sheet([*links, link]), [*links, link])
        for declaration in declarations:
            with suppress(SelectolaxError):  # A browser, too, passes over a selector that it does not know.
                for node in tree.css(declaration.selector):
                    _cascade(self._found[node.mem_id], declaration)


def _cascade(found: dict[str, _Declaration], declaration: _Declaration) -> None:
    if declaration.weight >= found.get(declaration.name, declaration).weight:
        found[declaration.name] = declaration


def _is_shown(media: str) -> bool:
    return any(_SHOWN_MEDIA.fullmatch(" ".join(query.split())) for query in media.lower().split(","))


@lru_cache(maxsize=32)
def _parse(sheet: str) -> tuple[list[str], list[_Declaration]]:
    """A sheet's imports and declarations. Cached, since the files of a book share their sheets."""
    imports: list[str] = []
    declarations: list[_Declaration] = []
    # What stands before each open brace, but for media that are shown.
    opened: list[str] = []
    for token in _TOKEN.finditer(_COMMENT.sub(" ", sheet)):
        text, end = token[1].strip(), token[2]
        if end == "{":
            opened.append("" if text.lower().startswith("@media") and _is_shown(text[len("@media") :]) else text)
        elif (link := _IMPORT.match(text)) and _is_shown(link[2]):
            imports.append(link[1])
        elif opened and not any(opened[:-1]) and not opened[-1].startswith("@"):
            declarations += _declarations(opened[-1], text)
        if end == "}" and opened:
            opened.pop()
    return imports, declarations


def _declarations(selectors: str, text: str) -> Iterator[_Declaration]:
    name, _, value = (part.strip() for part in text.lower().partition(":"))
    value, is_important, _ = (part.strip() for part in value.partition("!"))
    if name == "list-style":
        name, value = "list-style-type", next(iter(_LIST_TYPE.findall(value)), "disc")
    for selector in _SELECTOR.findall(selectors) if name in _PROPERTIES else ():
        specificity = [sum(map(bool, parts)) for parts in zip(*_SELECTOR_PART.findall(selector), strict=True)]
        # To an HTML parser, `epub:type` is a name with a colon in it.
        plain = re.sub(r"\[(\w+)\|(?!=)", r"[\1\\:", selector.strip())
        yield _Declaration(plain, name, value, (bool(is_important), 0, *specificity))
