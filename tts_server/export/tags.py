"""A book's tags and chapter marks, made fit for the containers that carry them."""

import base64
import logging
import re
import struct
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from tts_server.audio.cover import Cover
from tts_server.export.layout import PieceLayout
from tts_server.export.pieces import AudioPiece, FileTags, chapters_of
from tts_server.timing import clock_time
from tts_server.utils.language_codes import THREE_LETTERS, base_of

logger = logging.getLogger(__name__)

MAX_TAG_CHARACTERS = 1000
_FRONT_COVER = 3
"""The number for it among FLAC's kinds of picture."""
_UNFIT_FOR_TAGS = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]+")


class ChapterMark(NamedTuple):
    """A chapter's title and its place in a file, in milliseconds."""

    title: str
    start: int
    end: int


def marks_of(pieces: Sequence[AudioPiece], layout: PieceLayout) -> list[ChapterMark]:
    """A mark for each chapter that has audio. A book without chapters gets none."""
    if all(piece.chapter is None for piece in pieces):
        return []
    chapters = chapters_of(pieces)
    edges = [0, *(layout.starts[chapter.pieces.start] for chapter in chapters[1:]), layout.length]
    times = pairwise(round(1000 * edge / layout.rate) for edge in edges)
    return [
        ChapterMark(_tag_text(chapter.title) or str(number), start, end)
        for number, (chapter, (start, end)) in enumerate(zip(chapters, times, strict=True), 1)
        if start < end
    ]


def cleaned(texts: Mapping[str, str | None]) -> dict[str, str]:
    """The tags that have a text, each made fit for a file."""
    return {name: _tag_text(text) for name, text in texts.items() if text}


def _tag_text(text: str) -> str:
    """One line, without what would end a tag early or cannot be encoded."""
    return _UNFIT_FOR_TAGS.sub(" ", text[:MAX_TAG_CHARACTERS]).strip()


def three_letter_language(tags: FileTags) -> str | None:
    """ID3 and MP4 want the code from ISO 639-2."""
    code = base_of(tags.language or "")
    return code if re.fullmatch("[a-z]{3}", code) else THREE_LETTERS.get(code)


def cover_of(tags: FileTags) -> Cover | None:
    """The cover, if files can carry it. Any other picture costs a warning, and not the book."""
    if not tags.cover:
        return None
    if (cover := Cover.of(tags.cover)) is None:
        logger.warning("The cover is left out, since players show only JPEG and PNG.")
    return cover


def vorbis_comments(tags: FileTags, marks: Sequence[ChapterMark]) -> dict[str, str]:
    """The tags of Ogg and FLAC."""
    comments = {"TITLE": tags.title, "ARTIST": tags.author, "ALBUM": tags.album or tags.title}
    comments |= {"PERFORMER": tags.narrator, "COMPOSER": tags.narrator}  # Players differ in which they look at.
    if tags.track:
        comments |= {"TRACKNUMBER": str(tags.track[0]), "TRACKTOTAL": str(tags.track[1])}
    for number, (title, start, _) in enumerate(marks):
        comments |= {f"CHAPTER{number:03}": clock_time(start), f"CHAPTER{number:03}NAME": title}
    if any(comments.values()):
        comments["LANGUAGE"] = tags.language
    cover = cover_of(tags)
    return cleaned(comments) | ({"METADATA_BLOCK_PICTURE": _picture_comment(cover)} if cover else {})


def _picture_comment(cover: Cover) -> str:
    """FLAC's picture block, which Ogg borrows and FFmpeg does not write for it. The image tells its own dimensions."""
    media_type = cover.media_type.encode()
    header = struct.pack(f">II{len(media_type)}s20xI", _FRONT_COVER, len(media_type), media_type, len(cover.data))
    return base64.b64encode(header + cover.data).decode()
