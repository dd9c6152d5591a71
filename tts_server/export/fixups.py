"""The few corrections to an MP4 or MP3 file that FFmpeg has just written. They are made in place, and move no audio.

`mux` hands FFmpeg a whole part as one packet, so what the file says of its frames is still said of its parts. Apart
from that, FFmpeg's table of contents for an MP3 is wrong past 255 chapters.
"""

import os
import struct
from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import BinaryIO

from tts_server.export.parts import EncodedTrack
from tts_server.export.store import EncodedPart
from tts_server.utils.work import WorkContext

_BOX_HEADER = struct.Struct(">I4s")
"""An MP4 box opens with its size and its name (ISO 14496-12)."""
_PATH_TO_AUDIO_TABLES = (b"moov", b"trak", b"mdia", b"minf", b"stbl")

_ID3_HEADER_BYTES = 10
_MAX_CONTENTS_ENTRIES = 255
_ORDERED, _TOP_LEVEL = 1, 2
# The places of fields in an MP3's Info frame, counted from the word "Info".
_XING_TOTALS, _LAME_TOTALS, _CHECKSUM = 8, 148, 154
_EVEN_SEEK_TABLE = bytes(256 * percent // 100 for percent in range(100))


def index_mp4_frames(file: BinaryIO, track: EncodedTrack, work: WorkContext) -> None:
    """Replace the tables that list each part by ones that list each frame. They grow into the `free` box after them.

    The tables hold the frames' durations (`stts`), chunks (`stsc`), dependence on each other (`sbgp`) and sizes.
    """
    start, ancestors = 0, []
    for name in _PATH_TO_AUDIO_TABLES:
        start, size = next(box[1:] for box in _boxes(file, start) if box[0] == name)
        ancestors.append((start, size))
        start += _BOX_HEADER.size
    tables_end, moov_end = sum(ancestors[-1]), sum(ancestors[0])
    tables = {name: _read(file, at, size) for name, at, size in _boxes(file, start, tables_end)}
    rest_of_moov = _read(file, tables_end, moov_end - tables_end)
    _, _, free_size = next(_boxes(file, moov_end))

    frames, frame_samples = track.frames, track.encoder.frame
    last_frame_samples = track.samples + track.encoder.delay - (frames - 1) * frame_samples
    tables[b"stts"] = _table(b"stts", [(frames - 1, frame_samples), (1, last_frame_samples)])
    tables[b"stsc"] = _table(b"stsc", [*_frames_in_chunks(tables[b"stsc"], track.parts)])
    tables[b"sbgp"] = struct.pack(">I4s4x4sIII", 28, b"sbgp", b"roll", 1, frames, 1)
    tables[b"stsz"] = struct.pack(">I4s8xI", 20 + 4 * frames, b"stsz", frames)
    file.seek(start)
    for name, table in tables.items():
        file.write(table)
        if name == b"stsz":  # Its rows are too many to hold at once.
            file.writelines(part.frame_sizes().astype(">u4").tobytes() for part in work.steps(track.parts))

    growth = file.tell() - tables_end
    assert free_size - growth >= _BOX_HEADER.size, "the index has outgrown its room"
    file.write(rest_of_moov + _BOX_HEADER.pack(free_size - growth, b"free"))
    for at, size in ancestors:
        _overwrite(file, at, (size + growth).to_bytes(4))


def _boxes(file: BinaryIO, start: int, stop: int | None = None) -> Iterator[tuple[bytes, int, int]]:
    """The name, start and size of each MP4 box in a row."""
    while start != stop:
        size, name = _BOX_HEADER.unpack(_read(file, start, _BOX_HEADER.size))
        yield name, start, size
        start += size


def _frames_in_chunks(table: bytes, parts: Sequence[EncodedPart]) -> Iterator[tuple[int, int, int]]:
    """The rows of `stsc`. FFmpeg's tell how many parts each chunk holds, but only where that number changes."""
    changes = {chunk: size for chunk, size, _ in struct.iter_unpack(">III", table[16:])}
    parts_left, size = iter(parts), 0
    for chunk in count(1):
        size = changes.get(chunk, size)
        if not (frames := sum(part.frames for part in islice(parts_left, size))):
            return
        yield chunk, frames, 1


def _table(name: bytes, rows: Sequence[Sequence[int]]) -> bytes:
    content = b"".join(number.to_bytes(4) for row in rows for number in row)
    return struct.pack(">I4s4xI", 16 + len(content), name, len(rows)) + content


def count_mp3_frames(file: BinaryIO, frames: int) -> None:
    """Correct the Info frame, from which a player takes the file's length and the places to seek to."""
    start = _id3_size(file)
    frame = bytearray(_read(file, start, 256))
    info = frame.index(b"Info")
    size = min(file.seek(0, os.SEEK_END) - start, 2**32 - 1)
    struct.pack_into(">II100s", frame, info + _XING_TOTALS, frames, size, _EVEN_SEEK_TABLE)  # The bitrate is constant.
    struct.pack_into(">I2x", frame, info + _LAME_TOTALS, size)  # The optional checksum of the audio stays empty.
    checked = frame[: info + _CHECKSUM]
    _overwrite(file, start, bytes(checked) + _crc_16(checked).to_bytes(2))


def _crc_16(data: bytearray) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return crc


def room_for_mp3_contents(chapters: int) -> int:
    """The padding in the ID3 tag that `nest_mp3_contents` needs."""
    return 64 * (chapters // _MAX_CONTENTS_ENTRIES + 1)


def nest_mp3_contents(file: BinaryIO, chapters: int) -> None:
    """List the chapters in a table of tables, if they are too many for one.

    A table counts its entries in one byte, which FFmpeg lets wrap: it would show 44 of 300 chapters.
    """
    if chapters <= _MAX_CONTENTS_ENTRIES:
        return
    ids = [b"ch%d\0" % number for number in range(chapters)]  # These, and "toc", are FFmpeg's names.
    wrapped = _contents(b"toc\0", _ORDERED | _TOP_LEVEL, ids)
    tables: list[bytes] = []
    while len(ids) > _MAX_CONTENTS_ENTRIES:
        groups = [ids[first : first + _MAX_CONTENTS_ENTRIES] for first in range(0, len(ids), _MAX_CONTENTS_ENTRIES)]
        ids = [b"from-" + group[0] for group in groups]
        tables += (_contents(id, _ORDERED, group) for id, group in zip(ids, groups, strict=True))
    tables.append(_contents(b"toc\0", _ORDERED | _TOP_LEVEL, ids))
    tag = _read(file, 0, _id3_size(file))
    _overwrite(file, 0, tag.replace(wrapped, b"".join(tables), 1)[: len(tag)])


def _contents(id: bytes, flags: int, entries: list[bytes]) -> bytes:
    """ID3's `CTOC` frame."""
    content = b"".join([id, bytes([flags, len(entries) % 256]), *entries])
    return struct.pack(">4sI2x", b"CTOC", len(content)) + content


def _id3_size(file: BinaryIO) -> int:
    """The bytes in the tag that opens an MP3. Its header ends with the size of the rest, in four times seven bits."""
    digits = _read(file, 0, _ID3_HEADER_BYTES)[-4:]
    return _ID3_HEADER_BYTES + sum(digit << shift for digit, shift in zip(digits, (21, 14, 7, 0), strict=True))


def _read(file: BinaryIO, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)


def _overwrite(file: BinaryIO, start: int, data: bytes) -> None:
    file.seek(start)
    file.write(data)
