import struct

import pytest

from testbed.books import docx, epub_files, word_paragraph, zipped
from tests.documents.support import refusal
from tts_server.documents.archive import Archive
from tts_server.errors import InvalidInput

MIB = 2**20
BOOK = epub_files({"a.xhtml": "<p>Out.</p>", "b.bin": "<p>In.</p>"}) | {"OEBPS/film.mp4": "x"}
# Offsets in an entry of the zip format's central directory.
FLAGS, METHOD, CRC, SIZE, NAME = 8, 10, 16, 24, 46


def claiming(archive, path, offset, layout, value):
    data = bytearray(archive)
    struct.pack_into(layout, data, data.rindex(path.encode()) - NAME + offset, value)
    return bytes(data)


@pytest.mark.parametrize(
    ("archive", "path", "size", "limit"),
    [
        (zipped(BOOK), "OEBPS/a.xhtml", 33 * MIB, "32 MiB"),
        (zipped(BOOK), "OEBPS/b.bin", 33 * MIB, "32 MiB"),
        (zipped(BOOK), "OEBPS/film.mp4", 1025 * MIB, "1,024 MiB"),
        (docx(word_paragraph("Out.")), "word/document.xml", 33 * MIB, "32 MiB"),
    ],
    ids=["text", "text by another name", "media", "Word"],
)
def test_an_archive_is_refused_before_it_is_unpacked(archive, path, size, limit):
    error = refusal(claiming(archive, path, SIZE, "<I", size), "book")
    assert (error.code, limit in error.message) == ("too_large", True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ((SIZE, "<I", 10), "cannot be unpacked"),
        ((CRC, "<I", 1), "cannot be unpacked"),
        ((METHOD, "<H", 12), "Deflate"),
        ((FLAGS, "<H", 1), "password"),
    ],
)
def test_a_file_that_is_not_what_the_archive_says(change, cause):
    assert cause in refusal(claiming(zipped(BOOK), "OEBPS/a.xhtml", *change), "book.epub").message


def test_the_number_of_files_is_limited():
    Archive(zipped(BOOK), "book.epub", max_files=len(BOOK))
    with pytest.raises(InvalidInput, match=r"book\.epub") as refused:
        Archive(zipped(BOOK), "book.epub", max_files=len(BOOK) - 1)
    assert refused.value.code == "too_large"
