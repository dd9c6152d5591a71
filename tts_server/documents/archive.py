"""The zip archive that an EPUB or a Word file is, read in memory and within limits."""

import io
import posixpath
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from urllib.parse import quote, unquote

from tts_server.documents.refusals import damaged, needs_password, too_large

MIB = 2**20
MAX_UNPACKED_BYTES = 1024 * MIB
MAX_MARKUP_BYTES = 32 * MIB
MAX_FILES = 20_000

EPUB_CONTAINER = "META-INF/container.xml"
MARKUP_SUFFIXES = (".xml", ".xhtml", ".html", ".htm", ".opf", ".ncx", ".rels")
_ENCRYPTED = 0x1
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)


class Archive:
    """A zip archive that finds a file whatever the case of its name, as the systems that make such archives do."""

    def __init__(self, data: bytes, name: str, *, max_files: int = MAX_FILES) -> None:
        self.name = name
        self._kind = "EPUB" if b"epub" in data[:80] else "Word file" if b"word/" in data else "zip archive"
        self._markup_read: set[str] = set()
        self._bytes_left = MAX_MARKUP_BYTES
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except _ZIP_ERRORS as error:
            raise self.damage("its end is missing or garbled") from error
        self._check_limits(max_files)
        self._files = {folded(file.filename): file for file in self._zip.infolist()}
        self._top_folders = 0

    @property
    def paths(self) -> list[str]:
        return [*map(self.spelling, self._files)]

    def spelling(self, path: str) -> str:
        """The path as the archive writes it."""
        return self._file(path).filename.replace("\\", "/").split("/", self._top_folders)[-1]

    def enter(self, folder: str) -> None:
        """Count all paths from `folder`, which is empty or ends in a slash, and forget what lies outside it."""
        top = folded(folder)
        self._files = {path.removeprefix(top): file for path, file in self._files.items() if path.startswith(top)}
        self._top_folders += folder.count("/")

    def __contains__(self, path: str) -> bool:
        return folded(path) in self._files

    def read_markup(self, path: str) -> bytes:
        """Unpack a file. It counts towards the limit on markup, whatever it is called."""
        if folded(path) not in self._markup_read:
            self._markup_read.add(folded(path))
            self._bytes_left -= self._file(path).file_size
        if self._bytes_left < 0:
            raise self._too_much_markup()
        return self._unpack(path)

    def read_picture(self, path: str) -> bytes:
        """Unpack a picture. It is empty if it is missing or huge, since a book can be read without it."""
        return self._unpack(path) if path in self and self._file(path).file_size <= MAX_MARKUP_BYTES else b""

    def read_blocks(self, path: str) -> Iterator[bytes]:
        """Unpack a file of any size."""
        file = self._file(path)
        if file.flag_bits & _ENCRYPTED:
            raise needs_password(self.name)
        # Only with these two does zipfile stop at the size asked for, and the formats allow no others.
        if file.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise self.damage(f"{path} is not compressed with Deflate")
        try:
            with self._zip.open(file) as stream:
                yield from iter(lambda: stream.read(MIB), b"")
        except _ZIP_ERRORS as error:
            raise self.damage(f"{path} cannot be unpacked") from error

    def damage(self, cause: str) -> Exception:
        return damaged(self.name, self._kind, cause)

    def _file(self, path: str) -> zipfile.ZipInfo:
        if path not in self:
            raise self.damage(f"{path} is missing from it")
        return self._files[folded(path)]

    def _unpack(self, path: str) -> bytes:
        return b"".join(self.read_blocks(path))

    def _check_limits(self, max_files: int) -> None:
        files = self._zip.infolist()
        if len(files) > max_files:
            raise too_large(self.name, f"holds more than the limit of {max_files:,} files")
        if sum(file.file_size for file in files if file.filename.lower().endswith(MARKUP_SUFFIXES)) > MAX_MARKUP_BYTES:
            raise self._too_much_markup()
        if sum(file.file_size for file in files) > MAX_UNPACKED_BYTES:
            raise too_large(self.name, f"unpacks to more than the limit of {MAX_UNPACKED_BYTES // MIB:,} MiB")

    def _too_much_markup(self) -> Exception:
        return too_large(
            self.name, f"unpacks to more than the limit of {MAX_MARKUP_BYTES // MIB} MiB of text and markup"
        )


def resolve(base: str, href: str) -> str:
    """The `path` or `path#id` in an archive that a link in the file `base` leads to."""
    file, _, anchor = href.partition("#")
    path = posixpath.normpath(posixpath.join(posixpath.dirname(base), unquote(file))).lstrip("/") if file else base
    return f"{folded(path)}#{unquote(anchor)}" if anchor else folded(path)


def link_to(path: str, base: str, anchor: str = "") -> str:
    """The link from the file `base` to another: the reverse of `resolve`."""
    return quote(posixpath.relpath(f"/{path}", f"/{posixpath.dirname(base)}")) + (f"#{quote(anchor)}" if anchor else "")


def folded(path: str) -> str:
    """The form in which paths are compared."""
    return unicodedata.normalize("NFC", path).replace("\\", "/").lower()
