"""The changes to a book's package file: the files that it gains and loses, and its metadata."""

import uuid
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from itertools import count

from lxml import etree

from tts_server.books.read_along.shown_text import NOT_IN_XML
from tts_server.documents import Document
from tts_server.documents.archive import folded, link_to, resolve
from tts_server.documents.epub import EpubPackage
from tts_server.documents.upload import MAX_LABEL_LENGTH
from tts_server.documents.xml_parts import Node, child_of, text_of

DUBLIN_CORE = "http://purl.org/dc/elements/1.1/"
_UNTITLED = "Untitled"


class PackageEditor:
    """An editor of one package file. It leaves the book's identifier alone, which is the key of obfuscated fonts."""

    def __init__(self, package: EpubPackage, path: str) -> None:
        self.package = package
        self.root = root = package.root
        self.metadata = child_of(root, "metadata")
        self._path = path
        self._manifest = child_of(root, "manifest")
        self._items = {resolve(path, item.get("href", "")): item for item in self._manifest.iterfind("{*}item")}
        self._ids = {node.get("id") for node in root.iter("*")}

    def add_item(self, path: str, media_type: str, properties: str = "") -> Node:
        item = self._append(self._manifest, "item", {"href": link_to(path, self._path), "media-type": media_type})
        self._items[folded(path)] = item
        self.id_of(item)
        self.add_properties(path, properties.split())
        return item

    def add_properties(self, path: str, properties: Iterable[str]) -> None:
        item = self._items[folded(path)]
        _set_properties(item, [*item.get("properties", "").split(), *properties])

    def add_overlay(self, path: str, page: str, duration: str) -> None:
        overlay = self.add_item(path, "application/smil+xml")
        self._items[folded(page)].set("media-overlay", self.id_of(overlay))
        self.add_meta("media:duration", duration, of=overlay)

    def remove_overlays(self, files: Collection[str]) -> None:
        """Take out all that is said of the overlays that the book had, and their `files`."""
        for item in self._items.values():
            item.attrib.pop("media-overlay", None)
        self.remove(self._items.pop(path) for path in files if path in self._items)
        self.remove(meta for meta in self.package.metadata("meta") if meta.get("property", "").startswith("media:"))

    def add_meta(self, name: str, text: str, of: Node | None = None, scheme: str | None = None) -> None:
        """Add a property of the book, or `of` one of its entries, unless it is there."""
        attributes = {"property": name} | ({} if of is None else {"refines": f"#{self.id_of(of)}"})
        if of is not None or not any(text_of(meta) == text for meta in self._metas(name)):
            self._append(self.metadata, "meta", attributes | ({"scheme": scheme} if scheme else {}), text)

    def set_tags(self, document: Document, language: str) -> None:
        """Only the tags that differ from the book's own are replaced."""
        package = self.package
        if not package.title or (document.title and document.title != package.title[:MAX_LABEL_LENGTH]):
            self._replace("title", package.metadata("title"), document.title or _UNTITLED)
        if document.author != (package.author and package.author[:MAX_LABEL_LENGTH]):
            self._replace("creator", package.authors, document.author)
        if not any(each.get("id", "") == self.root.get("unique-identifier") for each in package.metadata("identifier")):
            identifier = uuid.uuid5(uuid.NAMESPACE_OID, NOT_IN_XML.sub("", document.text)).urn
            self.root.set("unique-identifier", self.id_of(self._add_element("identifier", identifier)))
        if not package.language:
            self._replace("language", package.metadata("language"), language)
        self.remove(each for each in package.metadata("contributor") if package.role_of(each) == "nrt")
        if document.narrator:
            self.add_meta("media:narrator", document.narrator)
            self.add_meta("role", "nrt", self._add_element("contributor", document.narrator), "marc:relators")
        self.remove(self._metas("dcterms:modified"))
        self.add_meta("dcterms:modified", datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))

    def set_cover(self, path: str | None) -> None:
        """Name the cover as EPUB 3 does, and as EPUB 2 did, which some shelves still go by."""
        for item in self._items.values():
            _set_properties(item, [name for name in item.get("properties", "").split() if name != "cover-image"])
        self.remove(meta for meta in self.package.metadata("meta") if meta.get("name") == "cover")
        if path:
            self.add_properties(path, ["cover-image"])
            self._append(self.metadata, "meta", {"name": "cover", "content": self.id_of(self._items[folded(path)])})

    def id_of(self, node: Node) -> str:
        if not node.get("id"):
            names = (f"read-along-{number}" for number in count(len(self._ids)))
            node.set("id", next(name for name in names if name not in self._ids))
            self._ids.add(node.get("id"))
        return str(node.get("id"))

    def remove(self, nodes: Iterable[Node]) -> None:
        """Remove entries, with all that refines them."""
        names = set()
        for node in list(nodes):
            names.add(f"#{node.get('id')}")
            if (parent := node.getparent()) is not None:
                parent.remove(node)
        if refinements := [node for node in self.metadata.iter("*") if node.get("refines") in names]:
            self.remove(refinements)

    def _metas(self, name: str) -> list[Node]:
        return [
            meta for meta in self.package.metadata("meta") if meta.get("property") == name and not meta.get("refines")
        ]

    def _replace(self, name: str, old: Iterable[Node], text: str | None) -> None:
        self.remove(old)
        if text:
            self.metadata.insert(0, self._add_element(name, text))

    def _add_element(self, name: str, text: str) -> Node:
        element = etree.SubElement(self.metadata, f"{{{DUBLIN_CORE}}}{name}", nsmap={"dc": DUBLIN_CORE})
        element.text, element.tail = NOT_IN_XML.sub(" ", text), "\n"
        return element

    def _append(self, parent: Node, name: str, attributes: dict[str, str], text: str | None = None) -> Node:
        node = etree.SubElement(parent, etree.QName(etree.QName(self.root).namespace, name), attributes)
        node.text, node.tail = text and NOT_IN_XML.sub(" ", text), "\n"
        return node


def _set_properties(item: Node, properties: list[str]) -> None:
    if properties:
        item.set("properties", " ".join(dict.fromkeys(properties)))
    else:
        item.attrib.pop("properties", None)
