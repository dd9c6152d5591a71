"""An MP4 file's tags in iTunes' form, and its chapters in Nero's."""

import struct
from collections.abc import Sequence

from tts_server.export.boxes import Box, full_box
from tts_server.export.pieces import FileTags
from tts_server.export.tags import ChapterMark, cover_of, tag_text

MAX_NERO_COUNT = 255
"""Both of the chapters, and of the bytes in a title."""
_NERO_TICKS_PER_MS = 10_000
_BINARY, _TEXT, _INTEGER = 0, 1, 21
_IMAGES = {"image/jpeg": 13, "image/png": 14}
_AUDIOBOOK = b"\2"


def user_data(tags: FileTags, marks: Sequence[ChapterMark], *, is_book: bool) -> Box:
    texts = {"©nam": tags.title, "©ART": tags.author, "aART": tags.author, "©alb": tags.album or tags.title}
    items = [_item(name, _TEXT, tag_text(text).encode()) for name, text in texts.items() if text]
    if tags.track:
        items.append(_item("trkn", _BINARY, struct.pack(">2xHH2x", *(min(each, 0xFFFF) for each in tags.track))))
    if is_book:
        items.append(_item("stik", _INTEGER, _AUDIOBOOK))
    if cover := cover_of(tags):
        items.append(_item("covr", _IMAGES[cover.media_type], cover.data))
    meta = full_box("meta", full_box("hdlr", struct.pack(">4x4s4s9x", b"mdir", b"appl")), Box("ilst", *items))
    # With more chapters, a player that prefers this list would miss those that only the chapter track has.
    return Box("udta", meta, *([_nero_chapters(marks)] if 0 < len(marks) <= MAX_NERO_COUNT else []))


def _item(name: str, kind: int, value: bytes) -> Box:
    return Box(name, full_box("data", bytes(4), value, flags=kind))


def _nero_chapters(marks: Sequence[ChapterMark]) -> Box:
    rows = []
    for mark in marks:
        title = mark.title.encode()[:MAX_NERO_COUNT].decode(errors="ignore").encode()
        rows.append(struct.pack(">QB", mark.start * _NERO_TICKS_PER_MS, len(title)) + title)
    return full_box("chpl", struct.pack(">4xB", len(marks)), *rows, version=1)
