"""An EPUB, from its archive to a draft."""

from collections.abc import Mapping
from urllib.parse import unquote

from tts_server.audio.cover import Cover
from tts_server.documents.archive import Archive
from tts_server.documents.book import find_structure
from tts_server.documents.chapters import Heading, chapters_among
from tts_server.documents.draft import Draft, Skipped, TextLimit
from tts_server.documents.epub.navigation import Entry, read_navigation
from tts_server.documents.epub.package import Package
from tts_server.documents.html.parsing import decode_html, parse_html
from tts_server.documents.html.walker import Walker
from tts_server.documents.markdown import pieces_of
from tts_server.documents.refusals import has_drm
from tts_server.documents.xml_parts import attribute, read_xml

_FONT_SUFFIXES = (".otf", ".ttf", ".woff", ".woff2")
_FONT_OBFUSCATION = ("http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC")
_MAX_COVERS_TRIED = 4


def read_epub(archive: Archive, container: str, limit: TextLimit) -> Draft:
    _refuse_drm(archive, container[: -len("container.xml")] + "encryption.xml")
    package = Package(archive, container)
    walker = Walker(limit)
    for item, is_linear in package.spine:
        if item.media_type.startswith("image/") and "svg" not in item.media_type:
            continue
        kind = Skipped.CONTENTS if "nav" in item.properties else None if is_linear else Skipped.NOTES
        walker.read(parse_html(decode_html(archive.read_markup(item.path), archive.name)).body, item.path, kind)
    blocks = walker.finish()
    top_heading = find_structure(blocks, _chapters(read_navigation(archive, package), walker.anchors))
    covers = (Cover.of(archive.read_picture(path)) for path in package.cover_paths[:_MAX_COVERS_TRIED])
    cover = next(filter(None, covers), None)
    return Draft(list(pieces_of(blocks)), package.title or top_heading, package.author, package.language, cover)


def _refuse_drm(archive: Archive, path: str) -> None:
    """Books without DRM also list files here: the fonts that they scramble."""
    for encrypted in read_xml(archive, path).iter("{*}EncryptedData") if path in archive else ():
        method = attribute(encrypted.find("{*}EncryptionMethod"), "Algorithm")
        file = unquote(attribute(encrypted.find(".//{*}CipherReference"), "URI") or "")
        if method not in _FONT_OBFUSCATION and not file.lower().endswith(_FONT_SUFFIXES):
            raise has_drm(archive.name)


def _chapters(entries: list[Entry], anchors: Mapping[str, range]) -> list[Heading]:
    """The entries at the chapters' level, and any deeper one that has a file to itself."""
    headings, files = [], set()
    taken: set[int] = set()
    for entry in entries:
        path = entry.target.partition("#")[0]
        file = anchors.get(path)
        if file is None or not entry.title or (not file and entry.title.lower().startswith("cover")):
            continue
        position = anchors.get(entry.target, file).start
        # A link to an id that is not there leads to the top of its file, which may have a title already.
        if entry.target in anchors or position not in taken:
            headings.append(Heading(position, entry.level, entry.title))
            taken.add(position)
        if entry.target == path:
            files.add(position)
    chosen = set(chapters_among(headings) or headings)
    return [heading for heading in headings if heading in chosen or heading.position in files]
