"""The reader of EPUB 2 and 3."""

import re
from collections.abc import Iterator, Mapping
from functools import partial, reduce
from posixpath import basename
from typing import NamedTuple
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from tts_server.audio.cover import Cover
from tts_server.documents.archive import EPUB_CONTAINER, Archive, resolve
from tts_server.documents.blocks import Block, UnspokenSpan, one_line
from tts_server.documents.chapters import Heading, chapters_among
from tts_server.documents.decoding import decode_html
from tts_server.documents.document import DocumentDraft, Skipped, TextLimit, Unspoken
from tts_server.documents.html import HtmlWalker, parse_html, shown_text
from tts_server.documents.html_roles import FRONT_MATTER_TYPES, label_front_matter
from tts_server.documents.markdown import pieces_of
from tts_server.documents.refusals import has_drm
from tts_server.documents.structure import find_structure
from tts_server.documents.xml_parts import Node, attribute, read_xml, text_of

_MAX_NAVIGATION_DEPTH = 20
_MAX_COVERS_TRIED = 4
_COVER = re.compile(r"(?<![a-z])(?<!back[-_])cover", re.IGNORECASE)
_FONT_SUFFIXES = (".otf", ".ttf", ".woff", ".woff2")
_FONT_OBFUSCATION = ("http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC")


class _ManifestItem(NamedTuple):
    """One file of the book."""

    path: str
    media_type: str
    properties: tuple[str, ...]

    @property
    def is_page(self) -> bool:
        return "html" in self.media_type

    @property
    def is_bitmap(self) -> bool:
        return self.media_type.startswith("image/") and "svg" not in self.media_type


class NavEntry(NamedTuple):
    """One entry in the book's own list of its chapters."""

    target: str
    level: int
    title: str


def read_epub(archive: Archive, limit: TextLimit) -> DocumentDraft:
    _refuse_drm(archive, "META-INF/encryption.xml")
    package = EpubPackage(archive)
    walker = HtmlWalker(limit)
    for item, is_linear in package.spine:
        if item.is_bitmap:
            walker.report(item.path, UnspokenSpan(Unspoken.PICTURES))
            continue
        kind = Skipped.CONTENTS if "nav" in item.properties else None
        sheets = partial(read_sheet, archive, item.path)
        walker.read(_page(archive, item.path), item.path, kind, is_aside=not is_linear, read_sheet=sheets)
    blocks = walker.finish()
    for target in package.front_matter:
        label_front_matter(blocks, walker.anchors.get(target, range(0)))
    top_heading = find_structure(blocks, _chapters(read_navigation(archive, package), walker.anchors))
    for path in package.unlisted_pages:
        if body := _page(archive, path).body:
            blocks.append(Block([], place=basename(path), unspoken=[UnspokenSpan(Unspoken.HIDDEN, shown_text(body))]))
    _, cover = package.cover or (None, None)
    return DocumentDraft(list(pieces_of(blocks)), package.title or top_heading, package.author, package.language, cover)


def _page(archive: Archive, path: str) -> LexborHTMLParser:
    return parse_html(decode_html(archive.read_markup(path), archive.name).text)


def read_sheet(archive: Archive, page: str, links: list[str]) -> str:
    path = reduce(resolve, links, page)
    return archive.read_markup(path).decode("utf-8-sig", "replace") if path in archive else ""


def _refuse_drm(archive: Archive, path: str) -> None:
    """Books without DRM also list files here: the fonts that they scramble."""
    for encrypted in read_xml(archive, path).iter("{*}EncryptedData") if path in archive else ():
        method = attribute(encrypted.find("{*}EncryptionMethod"), "Algorithm")
        file = unquote(attribute(encrypted.find(".//{*}CipherReference"), "URI") or "")
        if method not in _FONT_OBFUSCATION and not file.lower().endswith(_FONT_SUFFIXES):
            raise has_drm(archive.name)


class EpubPackage:
    """The package file, which says what the book is called, which files it has, and in what order."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        root_file = attribute(read_xml(archive, EPUB_CONTAINER).find(".//{*}rootfile"), "full-path")
        if not root_file:
            raise archive.damage(f"{EPUB_CONTAINER} names no package file")
        self.path = resolve("", root_file)
        self.root = read_xml(archive, self.path)
        self.items = {item.get("id"): self._item(item) for item in self.root.iterfind("{*}manifest/{*}item")}
        self._refinements = {
            (meta.get("refines"), meta.get("property")): text_of(meta) for meta in self.metadata("meta")
        }

    @property
    def title(self) -> str | None:
        titles = self.metadata("title")
        main = [title for title in titles if self._refinement(title, "title-type") == "main"]
        return next(filter(None, map(text_of, main + titles)), None)

    @property
    def authors(self) -> list[Node]:
        """Translators and illustrators are creators too."""
        creators = self.metadata("creator")
        return [creator for creator in creators if self.role_of(creator) in (None, "aut")] or creators

    @property
    def author(self) -> str | None:
        return ", ".join(filter(None, map(text_of, self.authors))) or None

    @property
    def language(self) -> str | None:
        return next(filter(None, map(text_of, self.metadata("language"))), None)

    @property
    def spine(self) -> list[tuple[_ManifestItem, bool]]:
        """The files in reading order, each once, and whether each is part of the main text."""
        spine = {}
        for entry in self.root.iterfind("{*}spine/{*}itemref"):
            if (item := self.items.get(entry.get("idref"))) is None:
                raise self._archive.damage(f"its reading order names {entry.get('idref')!r}, which it does not have")
            spine[item.path] = item, entry.get("linear") != "no"
        if not spine:
            raise self._archive.damage("it has no reading order")
        return list(spine.values())

    @property
    def unlisted_pages(self) -> list[str]:
        """The files of text that are not in the reading order, which an e-reader therefore never shows."""
        listed = {self.navigation_path, *(item.path for item, _ in self.spine)}
        pages = dict.fromkeys(item.path for item in self.items.values() if item.is_page)
        return [path for path in pages if path not in listed and path in self._archive]

    @property
    def front_matter(self) -> list[str]:
        """What EPUB 2's guide calls a copyright page or the like."""
        references = self.root.iterfind("{*}guide/{*}reference")
        named = (each for each in references if each.get("type", "").removeprefix("other.") in FRONT_MATTER_TYPES)
        return [resolve(self.path, each.get("href", "")) for each in named]

    @property
    def cover(self) -> tuple[str, Cover] | None:
        """The cover's path, and the picture."""
        covers = ((path, Cover.of(self._archive.read_picture(path))) for path in self._cover_paths[:_MAX_COVERS_TRIED])
        return next(((path, cover) for path, cover in covers if cover), None)

    @property
    def _cover_paths(self) -> list[str]:
        """The pictures that may be the cover: as EPUB 3 names it, as EPUB 2 does, and by their file names."""
        named = [self.items.get(m.get("content")) for m in self.metadata("meta") if m.get("name") == "cover"]
        pictures = {key: item for key, item in self.items.items() if item.media_type.startswith("image/")}
        return [
            *(item.path for item in pictures.values() if "cover-image" in item.properties),
            *(item.path for item in named if item),
            *(item.path for key, item in pictures.items() if _COVER.search(f"{key} {item.path}")),
        ]

    @property
    def navigation_path(self) -> str | None:
        return next((item.path for item in self.items.values() if "nav" in item.properties), None)

    @property
    def ncx_path(self) -> str | None:
        return next((item.path for item in self.items.values() if item.path.endswith(".ncx")), None)

    def metadata(self, name: str) -> list[Node]:
        return list(self.root.iterfind(f"{{*}}metadata//{{*}}{name}"))

    def role_of(self, person: Node) -> str | None:
        """A code of MARC's, such as aut or trl."""
        return attribute(person, "role") or self._refinement(person, "role")

    def _item(self, item: Node) -> _ManifestItem:
        path = resolve(self.path, item.get("href", ""))
        return _ManifestItem(path, item.get("media-type", ""), tuple(item.get("properties", "").split()))

    def _refinement(self, node: Node, name: str) -> str | None:
        return self._refinements.get((f"#{node.get('id')}", name))


def read_navigation(archive: Archive, package: EpubPackage) -> list[NavEntry]:
    """The book's own list of its chapters: from the navigation file of version 3, or the NCX of version 2."""
    if (path := package.navigation_path) and path in archive:
        tree = _page(archive, path)
        navigation = tree.css_first('nav[epub\\:type~="toc"]') or tree.css_first("nav")
        if navigation and (entries := list(_links(navigation, path, level=1, depth=0))):
            return entries
    if (path := package.ncx_path) and path in archive:
        return [
            NavEntry(
                resolve(path, attribute(point.find("{*}content"), "src") or ""),
                len(list(point.iterancestors("{*}navPoint"))) + 1,
                text_of(point.find("{*}navLabel")) or "",
            )
            for point in read_xml(archive, path).iter("{*}navPoint")
        ]
    return []


def _links(parent: LexborNode, path: str, level: int, depth: int) -> Iterator[NavEntry]:
    """A label that links nowhere only groups its entries, and adds no level."""
    below = level
    for node in parent.iter() if depth < _MAX_NAVIGATION_DEPTH else ():
        if node.tag == "a" and (href := node.attributes.get("href")):
            yield NavEntry(resolve(path, href), level, one_line(node.text()))
            below = level + 1
        elif node.is_element_node and (level == 1 or "hidden" not in node.attributes):
            yield from _links(node, path, below, depth + 1)


def _chapters(entries: list[NavEntry], anchors: Mapping[str, range]) -> list[Heading]:
    """The entries at the chapters' level, and any deeper one that has a file to itself."""
    headings, with_own_file = [], set()
    taken: set[int] = set()
    for entry in entries:
        path = entry.target.partition("#")[0]
        file = anchors.get(path)
        if file is None or not entry.title or (not file and entry.title.lower().startswith("cover")):
            continue
        position = anchors.get(entry.target, file).start
        heading = Heading(position, entry.level, entry.title)
        # An entry for a chapter's first section leads to its top too, but comes after the chapter's own.
        if entry.target == path or (position == file.start and position not in taken):
            with_own_file.add(heading)
        # A link to an id that is not there leads to the top of its file, which may have a title already.
        if entry.target in anchors or position not in taken:
            headings.append(heading)
            taken.add(position)
    chosen = set(chapters_among(headings) or headings)
    return [heading for heading in headings if heading in chosen or heading in with_own_file]
