"""The navigation page that every EPUB 3 must have: for our own pages, and for a book that has only an NCX."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape

from tts_server.books.read_along.shown_text import NOT_IN_XML
from tts_server.documents.archive import Archive, link_to, resolve
from tts_server.documents.epub import EpubPackage, NavEntry, read_navigation
from tts_server.documents.xml_parts import Node, attribute, read_xml, text_of

_UNTITLED = "Untitled"
_LISTS = {
    "toc": '<nav epub:type="toc">{}</nav>\n',
    "page-list": '<nav epub:type="page-list" hidden="">{}</nav>\n',
    "asides": '<div hidden="">{}</div>\n',
}


def xhtml_page(title: str, language: str, body: str, sheet: str | None = None) -> bytes:
    link = f'<link rel="stylesheet" type="text/css" href="{sheet}"/>' if sheet else ""
    page = (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE html>\n<html xmlns="http://www.w3.org/1999/xhtml" '
        f'xmlns:epub="http://www.idpf.org/2007/ops" lang="{language}" xml:lang="{language}">\n'
        f'<head><title>{escape(title)}</title>{link}</head>\n<body dir="auto">\n{body}</body>\n</html>\n'
    )
    return NOT_IN_XML.sub(" ", page).encode()


def navigation_page(title: str, language: str, lists: Mapping[str, Sequence[NavEntry]]) -> bytes:
    """`lists` has the entries of each kind of list. Their targets are links as they stand on the page."""
    navs = (_LISTS[kind].format("".join(_nested(entries))) for kind, entries in lists.items() if entries)
    return xhtml_page(title, language, "".join(navs))


def missing_navigation(archive: Archive, package: EpubPackage, path: str, language: str) -> bytes:
    """The page `path`, with the NCX's lists. EPUB 3 also wants a link to each page outside the main text."""
    title, spine = package.title or _UNTITLED, {item.path: is_linear for item, is_linear in package.spine}

    def linked(entries: Iterable[NavEntry]) -> Iterator[NavEntry]:
        for entry in entries:
            file, _, anchor = entry.target.partition("#")
            if file in spine and file in archive:
                yield entry._replace(target=link_to(archive.spelling(file), path, anchor))

    contents = [*linked(read_navigation(archive, package))] or [*linked([NavEntry(next(iter(spine)), 1, title)])]
    asides = (NavEntry(file, 1, file.rpartition("/")[2]) for file, is_linear in spine.items() if not is_linear)
    lists = {"toc": contents, "page-list": [*linked(_page_list(archive, package))], "asides": [*linked(asides)]}
    return navigation_page(title, language, lists)


def rename_chapters(ncx: Node, renamed: Mapping[str, str]) -> None:
    for label in ncx.iterfind(".//{*}navPoint/{*}navLabel/{*}text"):
        if (title := text_of(label) or "") in renamed:
            label.text = NOT_IN_XML.sub(" ", renamed[title])


def _page_list(archive: Archive, package: EpubPackage) -> Iterator[NavEntry]:
    if (path := package.ncx_path) and path in archive:
        for page in read_xml(archive, path).iter("{*}pageTarget"):
            target = resolve(path, attribute(page.find("{*}content"), "src") or "")
            yield NavEntry(target, 1, text_of(page.find("{*}navLabel")) or "")


def _nested(entries: Sequence[NavEntry]) -> Iterator[str]:
    depth = 0
    for entry in entries:
        level = min(entry.level, depth + 1)
        yield "\n<ol>" if level > depth else "</li></ol>" * (depth - level) + "</li>"
        yield f'\n<li><a href="{escape(entry.target)}">{escape(entry.title.strip() or _UNTITLED)}</a>'
        depth = level
    yield "</li></ol>" * depth
