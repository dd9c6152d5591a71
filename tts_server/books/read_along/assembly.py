"""The assembly of a read-along book around its audio files. This runs in a child process."""

import time
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path
from posixpath import basename, dirname, join

from tts_server.books.read_along.epub2 import UPGRADED_TYPES, upgrade_package, upgrade_page, upgraded_file
from tts_server.books.read_along.highlights import Highlight, add_highlights
from tts_server.books.read_along.narration import Narration
from tts_server.books.read_along.navigation import missing_navigation, rename_chapters
from tts_server.books.read_along.own_pages import own_epub
from tts_server.books.read_along.package import PackageEditor
from tts_server.books.read_along.page import EpubPage
from tts_server.books.read_along.shown_text import plain_text, without_addresses, without_our_markup
from tts_server.books.read_along.tracing import PrintedText, chapters_read
from tts_server.documents import Document
from tts_server.documents.archive import Archive, folded, link_to, resolve
from tts_server.documents.document import TextLimit
from tts_server.documents.epub import EpubPackage, read_epub
from tts_server.documents.formats import epub_folder
from tts_server.documents.xml_parts import read_xml, serialized
from tts_server.text import TextRules
from tts_server.timing import clock_time
from tts_server.utils.files import cannot_write
from tts_server.utils.language_codes import language_named

ACTIVE_CLASS = "-epub-media-overlay-active"
"""The class that a reading system gives the element that is being read. `highlight.css` styles it."""
_STYLE_SHEET = Path(__file__).with_name("highlight.css")
_FOLDER = "read-along"
_NAME = "the book's EPUB"
_OVERLAY = "application/smil+xml"
_SIGNATURES = "META-INF/signatures.xml"


def prepare_for_assembly() -> None:
    """Set a sample, so that no child has to load this module or compile the patterns again."""
    plain_text("A *sample*.")


def audio_path(folder: str, track: int) -> str:
    return f"{folder}/audio-{track + 1:03}.mp3"


@dataclass(frozen=True)
class ReadAlongBook:
    """What a read-along book is made of, besides its narration."""

    document: Document
    source: Path | None
    """The EPUB that the document was read from. Any other document gets pages of our own."""
    language: str
    """The one that it is read in."""
    has_markup: bool

    @property
    def rules(self) -> TextRules:
        return TextRules(self.language, markup=self.has_markup, manuscript=self.document.is_manuscript).for_showing()

    def folder(self) -> str:
        """The folder in the book for all that is added to it."""
        return _free_folder(self._source()) if self.source else f"EPUB/{_FOLDER}"

    def write(self, path: Path, narration: Narration) -> None:
        """Add all other files to the archive at `path`, which has its `mimetype` and its audio."""
        document, shown = self.document, without_our_markup(narration, self.rules, self.document.is_converted)
        language = (language_named(document.language) or self.language).replace("_", "-")
        if self.source:
            book = _Assembly(self._source(), language)
            draft = read_epub(book.archive, TextLimit())
            book.printed.trace_through(draft, document, narration, shown)
            book.rename_chapters(chapters_read(draft, document), [chapter.title for chapter in document.chapters])
        else:
            book = _Assembly(_opened(own_epub(document, shown, language, is_markdown=self.has_markup)), language)
            book.printed.trace(without_addresses(shown))
        book.add_overlays(narration)
        book.set_tags(document)
        book.upgrade()
        try:
            with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
                book.write(archive)
        except OSError as error:
            raise cannot_write(Path("the read-along book"), error) from error

    def _source(self) -> Archive:
        assert self.source
        return _opened(self.source.read_bytes())


def _opened(data: bytes) -> Archive:
    archive = Archive(data, _NAME)
    archive.enter(epub_folder(archive) or "")
    return archive


def _free_folder(archive: Archive) -> str:
    beside = dirname(archive.spelling(EpubPackage(archive).path))
    folders = (join(beside, _FOLDER if number == 1 else f"{_FOLDER}-{number}") for number in count(1))
    taken = [f"{path.lower()}/" for path in archive.paths]
    return next(each for each in folders if not any(path.startswith(f"{each.lower()}/") for path in taken))


class _Assembly:
    """An EPUB that is being turned into a read-along book. A file that needs no change is copied as it is."""

    def __init__(self, archive: Archive, language: str) -> None:
        self.archive = archive
        self._package = package = EpubPackage(archive)
        self._language = language
        self._folder = _free_folder(archive)
        self._editor = PackageEditor(package, archive.spelling(package.path))
        self._written: dict[str, bytes] = {}
        self._changed: dict[str, bytes] = {}
        self._dropped = {"mimetype", folded(_SIGNATURES)}  # No signature outlasts a change.
        spine = [item.path for item, _ in package.spine if not item.is_bitmap]
        paths = dict.fromkeys([*spine, *(item.path for item in package.items.values() if item.is_page)])
        self._pages = {path: EpubPage(archive, path) for path in paths if path in archive}
        self._spine = [self._pages[path] for path in spine]
        self.printed = PrintedText([run for page in self._spine for run in page.runs])

    def rename_chapters(self, titles: Sequence[str], new_titles: Sequence[str]) -> None:
        """Let the contents follow the headings that were corrected."""
        package = self._package
        if len(titles) != len(new_titles):
            return
        renamed = {
            old: new for old, new in zip(titles, new_titles, strict=True) if old != new and titles.count(old) == 1
        }
        if renamed and (page := self._pages.get(package.navigation_path or "")):
            page.rename_links(renamed)
        if renamed and package.ncx_path and package.ncx_path in self.archive:
            rename_chapters(ncx := read_xml(self.archive, package.ncx_path), renamed)
            self._changed[package.ncx_path] = serialized(ncx)

    def add_overlays(self, narration: Narration) -> None:
        editor, folder = self._editor, self._folder
        self._drop_old_overlays()
        for page in self._pages.values():
            page.apply_corrections()
        sheet = self._add(f"{folder}/{_STYLE_SHEET.name}", "text/css", _STYLE_SHEET.read_bytes())
        for track in range(len(narration.track_edges) - 1):
            editor.add_item(audio_path(folder, track), "audio/mpeg")
        total = 0
        for number, (page, parts) in enumerate(_timed(add_highlights(self._spine, narration), narration).items(), 1):
            page.add_style_sheet(sheet)
            path = f"{folder}/overlay-{number:03}.smil"
            self._written[path], duration = _overlay(path, page.path, parts, narration, folder)
            editor.add_overlay(path, page.path, clock_time(duration))
            total += duration
        editor.add_meta("media:duration", clock_time(total))
        editor.add_meta("media:active-class", ACTIVE_CLASS)
        editor.add_meta("schema:accessMode", "auditory")
        editor.add_meta("schema:accessibilityFeature", "synchronizedAudioText")

    def upgrade(self) -> None:
        """Add what EPUB 3 demands and the book lacks."""
        editor = self._editor
        if not self._package.root.get("version", "").startswith("3"):
            upgrade_package(editor)
            for page in self._pages.values():
                editor.add_properties(page.path, upgrade_page(page))
            for item in self._package.items.values():
                if item.media_type in UPGRADED_TYPES and item.path in self.archive:
                    # One that is too large to be held stays as it is.
                    content = self._changed.get(item.path) or self.archive.read_picture(item.path)
                    if (upgraded := upgraded_file(content, item.media_type)) != content:
                        self._changed[item.path] = upgraded
        if self._package.navigation_path not in self._pages:
            path = f"{self._folder}/contents.xhtml"
            content = missing_navigation(self.archive, self._package, path, self._language)
            self._add(path, "application/xhtml+xml", content, "nav")

    def set_tags(self, document: Document) -> None:
        editor, (old_path, old_cover) = self._editor, self._package.cover or ("", None)
        editor.set_tags(document, self._language)
        if document.cover == old_cover:
            if old_path and not any("cover-image" in item.properties for item in self._package.items.values()):
                editor.set_cover(old_path)
        elif document.cover:
            path = f"{self._folder}/cover.{document.cover.media_type.partition('/')[2]}"
            editor.set_cover(self._add(path, document.cover.media_type, document.cover.data))
            for page in self._pages.values() if old_path else ():
                page.replace_picture(old_path, path)
        else:
            editor.set_cover(None)

    def write(self, output: zipfile.ZipFile) -> None:
        changed = self._changed | {path: page.content() for path, page in self._pages.items() if page.is_changed}
        changed[self._package.path] = serialized(self._package.root)
        for path in self.archive.paths:
            key = folded(path)
            if key in changed:
                output.writestr(_entry(path), changed[key])
            elif key not in self._dropped and {"", ".", ".."}.isdisjoint(path.split("/")):
                with output.open(_entry(path), "w") as copy:
                    copy.writelines(self.archive.read_blocks(path))
        for path, content in self._written.items():
            output.writestr(_entry(path), content)

    def _add(self, path: str, media_type: str, content: bytes, properties: str = "") -> str:
        self._editor.add_item(path, media_type, properties)
        self._written[path] = content
        return path

    def _drop_old_overlays(self) -> None:
        """Their audio goes too, unless a page plays it."""
        overlays = {item.path for item in self._package.items.values() if item.media_type == _OVERLAY}
        audio = {
            resolve(path, node.get("src", ""))
            for path in overlays
            if path in self.archive
            for node in read_xml(self.archive, path).iter("{*}audio")
        }
        old = overlays | audio.difference(*(page.linked_files() for page in self._pages.values() if audio))
        self._editor.remove_overlays(old)
        self._dropped |= old


_TimedPart = tuple[str, int, int]
"""An element's id, and the offsets in the text between which its audio lies."""


def _timed(highlights: Sequence[Highlight], narration: Narration) -> Mapping[EpubPage, list[_TimedPart]]:
    """Each highlight lasts until the next one, so that all the audio is played, and played once.

    Words that stand on no page, such as a list's numbers, are heard with what follows them.
    """
    starts = [0]
    for earlier, later in pairwise(highlights):
        is_same_sentence = later.sentences.start < earlier.sentences.stop
        starts.append(later.offset if is_same_sentence else narration.sentences[earlier.sentences.stop].start)
    pages: dict[EpubPage, list[_TimedPart]] = {}
    for highlight, (start, stop) in zip(highlights, pairwise([*starts, len(narration.text)]), strict=False):
        if any(True for _ in narration.clips(start, stop)):
            pages.setdefault(highlight.page, []).append((highlight.id, start, stop))
    return pages


def _overlay(path: str, page: str, parts: Sequence[_TimedPart], narration: Narration, folder: str) -> tuple[bytes, int]:
    """A page's SMIL file, and the milliseconds of audio in it."""
    clips = [(name, clip) for name, start, stop in parts for clip in narration.clips(start, stop)]
    rows = (
        f'<par><text src="{link_to(page, path, name)}"/><audio src="{basename(audio_path(folder, clip.track))}" '
        f'clipBegin="{clock_time(clip.begin)}" clipEnd="{clock_time(clip.end)}"/></par>\n'
        for name, clip in clips
    )
    opening = '<?xml version="1.0" encoding="UTF-8"?>\n<smil xmlns="http://www.w3.org/ns/SMIL" version="3.0"><body>\n'
    return "".join([opening, *rows, "</body></smil>\n"]).encode(), sum(clip.end - clip.begin for _, clip in clips)


def _entry(path: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(path, time.localtime()[:6])
    entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
    return entry
