"""An MP3's tags and chapters, in ID3v2.3, which more players read than 2.4."""

import struct
from collections.abc import Iterator, Sequence

from tts_server.export.pieces import FileTags
from tts_server.export.tags import FRONT_COVER, ChapterMark, cover_of, tag_text, three_letter_language

MAX_TABLE_ENTRIES = 255
_LATIN_1, _UTF_16 = b"\0", b"\1"
_ORDERED, _TOP_LEVEL = 1, 2
_NO_BYTE_OFFSET = 0xFFFFFFFF


def id3_tag(tags: FileTags, marks: Sequence[ChapterMark]) -> bytes:
    """Empty if there is nothing to say."""
    texts = {
        b"TIT2": tags.title,
        b"TPE1": tags.author,
        b"TALB": tags.album or tags.title,
        b"TRCK": tags.track and "{}/{}".format(*tags.track),
        b"TLAN": three_letter_language(tags),
    }
    frames = [_text_frame(name, text) for name, text in texts.items() if text]
    if cover := cover_of(tags):
        frames.append(_frame(b"APIC", _LATIN_1, cover.media_type.encode(), bytes([0, FRONT_COVER, 0]), cover.data))
    if marks:
        frames += _chapter_frames(marks)
    size = sum(map(len, frames))
    seven_bits_each = bytes(size >> shift & 0x7F for shift in (21, 14, 7, 0))
    return b"".join([b"ID3\3\0\0", seven_bits_each, *frames]) if frames else b""


def _chapter_frames(marks: Sequence[ChapterMark]) -> Iterator[bytes]:
    ids = [b"chapter%d\0" % number for number in range(len(marks))]
    for id, mark in zip(ids, marks, strict=True):
        times = struct.pack(">4I", mark.start, mark.end, _NO_BYTE_OFFSET, _NO_BYTE_OFFSET)
        yield _frame(b"CHAP", id, times, _text_frame(b"TIT2", mark.title))
    while len(ids) > MAX_TABLE_ENTRIES:  # Then the table of contents lists further tables.
        groups = [ids[first : first + MAX_TABLE_ENTRIES] for first in range(0, len(ids), MAX_TABLE_ENTRIES)]
        ids = [b"from-" + group[0] for group in groups]
        yield from (_table(id, _ORDERED, group) for id, group in zip(ids, groups, strict=True))
    yield _table(b"contents\0", _ORDERED | _TOP_LEVEL, ids)


def _table(id: bytes, flags: int, entries: list[bytes]) -> bytes:
    return _frame(b"CTOC", id, bytes([flags, len(entries)]), *entries)


def _text_frame(name: bytes, text: str) -> bytes:
    return _frame(name, _UTF_16, tag_text(text).encode("utf-16"), b"\0\0")


def _frame(name: bytes, *content: bytes) -> bytes:
    return b"".join([struct.pack(">4sI2x", name, sum(map(len, content))), *content])
