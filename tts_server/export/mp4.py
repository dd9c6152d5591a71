"""All that an M4A or M4B file has before its audio: the index of its frames, its chapters and its tags.

FFmpeg's own writer holds the index in memory, at hundreds of megabytes for a long book, and can put it first only by
moving all the audio afterwards.
"""

import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate

from tts_server.export.boxes import Box, Late, full_box, table
from tts_server.export.itunes import user_data
from tts_server.export.parts import EncodedTrack
from tts_server.export.pieces import FileTags
from tts_server.export.tags import ChapterMark, three_letter_language

MAX_NARROW = 2**31 - 1
"""Past it, times and offsets take 64 bits. Some readers take the 32nd for a sign."""
AUDIO_TRACK, CHAPTER_TRACK = 1, 2
_ENABLED, _IN_MOVIE = 1, 2
_ONE = 0x10000
_FULL_VOLUME = 0x100
_IDENTITY_MATRIX = struct.pack(">9I", _ONE, 0, 0, 0, _ONE, 0, 0, 0, _ONE << 14)
_IN_THIS_FILE = Box("dinf", full_box("dref", struct.pack(">I", 1), full_box("url ", flags=1)))
_IN_UTF_8 = b"".join(Box("encd", struct.pack(">I", 0x100)))


def mp4_head(track: EncodedTrack, tags: FileTags, marks: Sequence[ChapterMark]) -> Iterator[bytes]:
    is_book = track.codec.encoding.name == "m4b"
    brand = b"M4B " if is_book else b"M4A "
    file_type = Box("ftyp", brand, bytes(4), brand, b"mp42", b"isom")
    movie = _Movie(track, marks, three_letter_language(tags) or "und", user_data(tags, marks, is_book=is_book))
    size = sum(map(len, movie.titles)) + track.size
    is_large = size > MAX_NARROW
    data_header = struct.pack(">I4sQ", 1, b"mdat", size + 16) if is_large else struct.pack(">I4s", size + 8, b"mdat")
    yield from file_type
    yield from movie.box(data_start=len(file_type) + len(movie.box(data_start=0)) + len(data_header))
    yield from (data_header, *movie.titles)


class _Movie:
    """A track of audio, in which each part is a chunk, and one of chapter titles, which Apple's players read."""

    def __init__(self, track: EncodedTrack, marks: Sequence[ChapterMark], language: str, user_data: Box) -> None:
        self._track = track
        self._marks = marks
        self._language = sum(ord(letter) - 0x60 << shift for letter, shift in zip(language, (10, 5, 0), strict=True))
        self._user_data = user_data
        self._version = int(track.samples + track.codec.delay > MAX_NARROW)
        self._time = "Q" if self._version else "I"
        self.titles = [len(title := mark.title.encode()).to_bytes(2) + title + _IN_UTF_8 for mark in marks]
        """They lie before the audio."""

    def box(self, data_start: int) -> Box:
        rate, samples = self._track.codec.rate, self._track.samples
        rest = struct.pack(">IH10x36s24xI", _ONE, _FULL_VOLUME, _IDENTITY_MATRIX, CHAPTER_TRACK + 1)
        header = self._timed_box("mvhd", struct.pack(">I", rate), samples, rest)
        audio = self._audio_track(data_start + sum(map(len, self.titles)))
        return Box("moov", header, audio, *([self._chapter_track(data_start)] if self._marks else []), self._user_data)

    def _audio_track(self, start: int) -> Box:
        track, codec, parts = self._track, self._track.codec, self._track.parts
        duration, frames = track.samples + codec.delay, track.frames
        sizes = Late(4 * frames, (part.frame_sizes().astype(">u4").tobytes() for part in parts))
        index = Box(
            "stbl",
            full_box("stsd", struct.pack(">I", 1), self._audio_description()),
            table("stts", "II", [(frames - 1, codec.frame), (1, duration - (frames - 1) * codec.frame)]),
            table("stsc", "III", [(number, part.frames, 1) for number, part in enumerate(parts, 1)]),
            full_box("stsz", struct.pack(">II", 0, frames), sizes),
            self._chunk_offsets([*accumulate((part.size for part in parts[:-1]), initial=start)]),
            # Each frame needs the one before it. Unless that is said, Apple's players assume a delay of their own.
            full_box("sgpd", struct.pack(">4sIIh", b"roll", 2, 1, -1), version=1),
            full_box("sbgp", struct.pack(">4sIII", b"roll", 1, frames, 1)),
        )
        edit = (track.samples, codec.delay, _ONE)
        return Box(
            "trak",
            self._track_header(AUDIO_TRACK, _ENABLED | _IN_MOVIE, _FULL_VOLUME),
            Box("edts", table("elst", f"2{self._time}I", [edit], version=self._version)),
            *([Box("tref", Box("chap", struct.pack(">I", CHAPTER_TRACK)))] if self._marks else []),
            self._media(b"soun", codec.rate, duration, full_box("smhd", bytes(4)), index),
        )

    def _audio_description(self) -> Box:
        track, codec = self._track, self._track.codec
        aac, audio_stream, buffer_bytes = 0x40, 0x15, 768
        mean_bit_rate = 8 * track.size * codec.rate // (track.frames * codec.frame)
        rates = struct.pack(
            ">BBxHII", aac, audio_stream, buffer_bytes, max(codec.bit_rate, mean_bit_rate), mean_bit_rate
        )
        decoder = _descriptor(4, rates + _descriptor(5, codec.setup))
        stream = _descriptor(3, struct.pack(">Hx", AUDIO_TRACK) + decoder + _descriptor(6, b"\2"))
        return Box("mp4a", struct.pack(">6xH8xHH4xH2x", 1, 1, 16, codec.rate), full_box("esds", stream))

    def _chapter_track(self, start: int) -> Box:
        index = Box(
            "stbl",
            full_box("stsd", struct.pack(">I", 1), Box("text", struct.pack(">6xHII36x", 1, 1, 1))),
            table("stts", "II", [(1, mark.end - mark.start) for mark in self._marks]),
            table("stsc", "III", [(1, len(self.titles), 1)]),
            full_box("stsz", struct.pack(f">II{len(self.titles)}I", 0, len(self.titles), *map(len, self.titles))),
            self._chunk_offsets([start]),
        )
        plain_graphics = full_box("gmin", struct.pack(">4H4x", 0x40, 0x8000, 0x8000, 0x8000))
        header = Box("gmhd", plain_graphics, Box("text", _IDENTITY_MATRIX))
        media = self._media(b"text", 1000, self._marks[-1].end, header, index)
        return Box("trak", self._track_header(CHAPTER_TRACK, _IN_MOVIE, volume=0), media)

    def _track_header(self, number: int, flags: int, volume: int) -> Box:
        rest = struct.pack(">12xH2x36s8x", volume, _IDENTITY_MATRIX)
        return self._timed_box("tkhd", struct.pack(">I4x", number), self._track.samples, rest, flags)

    def _media(self, kind: bytes, ticks_per_second: int, duration: int, header: Box, index: Box) -> Box:
        return Box(
            "mdia",
            self._timed_box("mdhd", struct.pack(">I", ticks_per_second), duration, struct.pack(">H2x", self._language)),
            full_box("hdlr", struct.pack(">4x4s13x", kind)),
            Box("minf", header, _IN_THIS_FILE, index),
        )

    def _timed_box(self, name: str, before: bytes, duration: int, after: bytes, flags: int = 0) -> Box:
        """The dates that it opens with stay empty, so the same book gives the same file."""
        dates, length = struct.pack(f">2{self._time}", 0, 0), struct.pack(f">{self._time}", duration)
        return full_box(name, dates, before, length, after, version=self._version, flags=flags)

    def _chunk_offsets(self, offsets: list[int]) -> Box:
        name, width = ("co64", "Q") if self._track.size > MAX_NARROW else ("stco", "I")
        return table(name, width, [(offset,) for offset in offsets])


def _descriptor(tag: int, content: bytes) -> bytes:
    return bytes([tag, len(content)]) + content
