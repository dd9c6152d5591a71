"""The silent frame that opens an MP3, and tells a player its length and what to drop at both ends."""

import struct

from tts_server.audio.formats import MPEG_1_BITRATES, MPEG_2_BITRATES
from tts_server.export.parts import EncodedTrack

DECODER_DELAY = 529
"""Every player knows of this share of the delay, so the frame leaves it out."""
_MPEG_1_FRAME = 1152
_HAS_ALL_FIELDS = 0b1111
_CONSTANT_BITRATE = 1
_SAMPLE_RATE_BITS = 0b1100
_CHECKSUM_BYTES = 2


def info_frame(track: EncodedTrack) -> bytes:
    """Xing's header, with LAME's extension."""
    codec, header = track.codec, bytearray(track.parts[0].data()[:4])
    bitrates, side_info = (MPEG_1_BITRATES, 17) if codec.frame == _MPEG_1_FRAME else (MPEG_2_BITRATES, 9)
    needed = len(header) + side_info + len(_fields(track, 0)) + _CHECKSUM_BYTES
    sizes = {index: codec.frame * bitrate * 1000 // 8 // codec.rate for index, bitrate in enumerate(bitrates, 1)}
    # It has the audio's bitrate, unless that gives too small a frame.
    index = next(index for index, size in sizes.items() if index >= header[2] >> 4 and size >= needed)
    header[2] = index << 4 | header[2] & _SAMPLE_RATE_BITS
    frame = bytes(header) + bytes(side_info) + _fields(track, sizes[index] + track.size)
    return (frame + _crc_16(frame).to_bytes(_CHECKSUM_BYTES)).ljust(sizes[index], b"\0")


def _fields(track: EncodedTrack, size: int) -> bytes:
    size, delay = min(size, 2**32 - 1), track.codec.delay - DECODER_DELAY
    padding = track.frames * track.codec.frame - delay - track.samples
    even_seek_table = bytes(256 * percent // 100 for percent in range(100))
    xing = struct.pack(">4sIII100s4x", b"Info", _HAS_ALL_FIELDS, track.frames, size, even_seek_table)
    bitrate, gaps = min(track.codec.bit_rate // 1000, 255), (delay << 12 | padding).to_bytes(3)
    return xing + struct.pack(">9sB10xB3s4xI2x", b"LAME3.100", _CONSTANT_BITRATE, bitrate, gaps, size)


def _crc_16(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return crc
