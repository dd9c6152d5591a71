"""The package file of an EPUB: what the book is called, which files it has, and in what order."""

import re
from typing import NamedTuple

from tts_server.documents.archive import Archive, resolve
from tts_server.documents.xml_parts import Node, attribute, read_xml, text_of

_COVER = re.compile(r"(?<![a-z])(?<!back[-_])cover", re.IGNORECASE)


class Item(NamedTuple):
    path: str
    media_type: str
    properties: tuple[str, ...]


class Package:
    def __init__(self, archive: Archive, container: str) -> None:
        self._archive = archive
        root_file = attribute(read_xml(archive, container).find(".//{*}rootfile"), "full-path")
        if not root_file:
            raise archive.damage(f"{container} names no package file")
        self._path = resolve(container[: -len("META-INF/container.xml")], root_file)
        self._root = read_xml(archive, self._path)
        self._items = {item.get("id"): self._item(item) for item in self._root.iterfind("{*}manifest/{*}item")}
        self._refinements = {
            (meta.get("refines"), meta.get("property")): text_of(meta) for meta in self._metadata("meta")
        }

    @property
    def title(self) -> str | None:
        titles = self._metadata("title")
        main = [title for title in titles if self._refinement(title, "title-type") == "main"]
        return next(filter(None, map(text_of, main + titles)), None)

    @property
    def author(self) -> str | None:
        """Translators and illustrators are creators too."""
        creators = self._metadata("creator")
        authors = [c for c in creators if (attribute(c, "role") or self._refinement(c, "role") or "aut") == "aut"]
        return ", ".join(filter(None, map(text_of, authors or creators))) or None

    @property
    def language(self) -> str | None:
        return next(filter(None, map(text_of, self._metadata("language"))), None)

    @property
    def spine(self) -> list[tuple[Item, bool]]:
        """The files in reading order, each once, and whether each is part of the main text."""
        spine = {}
        for entry in self._root.iterfind("{*}spine/{*}itemref"):
            if (item := self._items.get(entry.get("idref"))) is None:
                raise self._archive.damage(f"its reading order names {entry.get('idref')!r}, which it does not have")
            spine[item.path] = item, entry.get("linear") != "no"
        if not spine:
            raise self._archive.damage("it has no reading order")
        return list(spine.values())

    @property
    def cover_paths(self) -> list[str]:
        """The pictures that may be the cover: as EPUB 3 names it, as EPUB 2 does, and by their file names."""
        named = [self._items.get(m.get("content")) for m in self._metadata("meta") if m.get("name") == "cover"]
        pictures = {key: item for key, item in self._items.items() if item.media_type.startswith("image/")}
        return [
            *(item.path for item in pictures.values() if "cover-image" in item.properties),
            *(item.path for item in named if item),
            *(item.path for key, item in pictures.items() if _COVER.search(f"{key} {item.path}")),
        ]

    @property
    def navigation_path(self) -> str | None:
        return next((item.path for item in self._items.values() if "nav" in item.properties), None)

    @property
    def ncx_path(self) -> str | None:
        return next((item.path for item in self._items.values() if item.path.endswith(".ncx")), None)

    def _item(self, item: Node) -> Item:
        path = resolve(self._path, item.get("href", ""))
        return Item(path, item.get("media-type", ""), tuple(item.get("properties", "").split()))

    def _metadata(self, name: str) -> list[Node]:
        return list(self._root.iterfind(f"{{*}}metadata//{{*}}{name}"))

    def _refinement(self, node: Node, name: str) -> str | None:
        return self._refinements.get((f"#{node.get('id')}", name))
