"""The last step of a lossy file: FFmpeg's muxers put the encoded parts, tags, cover and chapters into a container.

A muxer expects one packet for each of the codec's frames. For MP4 and MP3 that would make a rebuild several times
slower, and MP4's muxer would hold 6 MiB for each hour. So these two get a whole part as one packet, and `fixups` then
corrects the few fields that count frames.
"""

import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import BinaryIO

import av
from av.container import OutputContainer
from av.packet import PacketSideData, packet_sidedata_type_from_literal
from av.stream import Disposition

from tts_server.audio.cover import Cover
from tts_server.audio.ffmpeg import add_audio_stream, close_quietly
from tts_server.export import fixups
from tts_server.export.parts import EncodedTrack
from tts_server.export.pieces import FileTags
from tts_server.export.tags import ChapterMark, cleaned, cover_of, three_letter_language, vorbis_comments
from tts_server.utils.work import WorkContext

FRAMES_PER_STEP = 512

_AUDIOBOOK = "2"
"""The value of iTunes' `stik` tag."""
_IMAGE_CODECS = {"image/jpeg": "mjpeg", "image/png": "png"}
_MAX_CHAPTER_TICKS = 2**31 - 1
_MAX_NERO_CHAPTERS = _MAX_NERO_TITLE_BYTES = 255


def mux(file: BinaryIO, track: EncodedTrack, tags: FileTags, marks: Sequence[ChapterMark], work: WorkContext) -> None:
    """Write the track in its format's container. `file` must be empty, and open for reading too."""
    write = {"mp4": _write_mp4, "mp3": _write_mp3}.get(track.encoder.encoding.format.container, _write_ogg_or_adts)
    write(file, track, tags, marks, work)


def _write_mp4(
    file: BinaryIO, track: EncodedTrack, tags: FileTags, marks: Sequence[ChapterMark], work: WorkContext
) -> None:
    format_name, rate, cover = track.encoder.encoding.name, track.encoder.rate, cover_of(tags)
    metadata = _common_metadata(tags, album_artist=tags.author, media_type=_AUDIOBOOK if format_name == "m4b" else None)
    # A clock that ticks once a sample makes the length exact, but FFmpeg drops a chapter that is too long for it.
    longest_ms = max((mark.end - mark.start for mark in marks), default=0)
    ticks_per_second = rate if longest_ms * rate / 1000 < _MAX_CHAPTER_TICKS else 1000
    options = {
        "brand": f"{format_name.upper()} ",
        "movie_timescale": str(ticks_per_second),
        # This puts the index first. `faststart` would move all the audio afterwards, in a call that cannot be paced.
        "moov_size": str(_room_for_mp4_index(track, metadata, marks, cover)),
    }
    if not _fit_neros_list(marks):
        options["movflags"] = "disable_chpl"
    with _muxer(file, track, metadata, options) as (container, audio):
        audio.metadata["language"] = three_letter_language(tags) or "und"
        _add_chapters_and_cover(container, marks, cover)
        position = -track.encoder.delay
        for part in work.steps(track.parts):
            samples = min(part.frames * track.encoder.frame, track.samples - position)
            container.mux_one(_packet(audio, part.data(), position, samples, Fraction(1, rate)))
            position += samples
    fixups.index_mp4_frames(file, track, work)


def _room_for_mp4_index(
    track: EncodedTrack, metadata: Mapping[str, str], marks: Sequence[ChapterMark], cover: Cover | None
) -> int:
    """An upper bound on the bytes of the `moov` box. What it does not need stays as a `free` box."""
    frames_and_parts = 4 * track.frames + 48 * len(track.parts)
    chapters = sum(48 + len(mark.title.encode()) for mark in marks)
    texts = sum(len(text.encode()) for text in metadata.values())
    return 4096 + frames_and_parts + chapters + texts + (len(cover.data) if cover else 0)


def _fit_neros_list(marks: Sequence[ChapterMark]) -> bool:
    """Whether that second list of the chapters would be whole.

    FFmpeg would cut it short, so that a player that prefers it misses chapters, and cut a title within a character.
    """
    return len(marks) <= _MAX_NERO_CHAPTERS and all(len(mark.title.encode()) <= _MAX_NERO_TITLE_BYTES for mark in marks)


def _write_mp3(
    file: BinaryIO, track: EncodedTrack, tags: FileTags, marks: Sequence[ChapterMark], work: WorkContext
) -> None:
    metadata = _common_metadata(tags, language=three_letter_language(tags))
    # More players read ID3v2.3 than 2.4.
    options = {"id3v2_version": "3", "metadata_header_padding": str(fixups.room_for_mp3_contents(len(marks)))}
    with _muxer(file, track, metadata, options) as (container, audio):
        audio.metadata["encoder"] = "LAME3.100"  # Many readers trust the delay and the padding only under this name.
        _add_chapters_and_cover(container, marks, cover_of(tags))
        first = _packet(audio, track.parts[0].data(), 0, 0, Fraction(1))
        first.set_sidedata(_samples_to_skip(track))
        container.mux_one(first)
    # The rest is only frames in a row. The muxer's checksum of them would add 40% to a rebuild.
    file.seek(0, os.SEEK_END)
    file.writelines(part.data() for part in work.steps(track.parts[1:]))
    fixups.count_mp3_frames(file, track.frames)
    fixups.nest_mp3_contents(file, len(marks))


def _samples_to_skip(track: EncodedTrack) -> PacketSideData:
    """What a player must drop at both ends of an MP3."""
    delay = track.encoder.delay
    gaps = struct.pack("<II2x", delay, track.frames * track.encoder.frame - delay - track.samples)
    side_data = PacketSideData(packet_sidedata_type_from_literal("skip_samples"), len(gaps))  # type: ignore[call-arg]
    side_data.update(gaps)
    return side_data


def _write_ogg_or_adts(
    file: BinaryIO, track: EncodedTrack, tags: FileTags, marks: Sequence[ChapterMark], work: WorkContext
) -> None:
    """These two wrap each frame, so each is a packet. ADTS has no place for tags."""
    comments, frame_samples = vorbis_comments(tags, marks), track.encoder.frame
    with _muxer(file, track, comments, {}) as (container, audio):
        position, time_base = -track.encoder.delay, Fraction(1, track.encoder.rate)
        for frames in work.steps(batch for part in track.parts for batch in part.frame_batches(FRAMES_PER_STEP)):
            for frame in frames:
                samples = min(frame_samples, track.samples - position)
                container.mux_one(_packet(audio, frame, position, samples, time_base))
                position += frame_samples


@contextmanager
def _muxer(
    file: BinaryIO, track: EncodedTrack, metadata: Mapping[str, str], options: dict[str, str]
) -> Iterator[tuple[OutputContainer, av.AudioStream]]:
    """A container with a stream for the track. It is finished when the block succeeds."""
    encoding = track.encoder.encoding
    # With `bitexact`, the same book gives the same file.
    container = av.open(file, "w", encoding.format.container, container_options={"fflags": "bitexact", **options})
    try:
        container.metadata.update(metadata)
        yield container, add_audio_stream(container, encoding)
        container.close()
    finally:
        close_quietly(container)


def _common_metadata(tags: FileTags, **more: str | None) -> dict[str, str]:
    """The tags that MP4 and MP3 share, and `more`, by FFmpeg's names."""
    track = tags.track and "{}/{}".format(*tags.track)
    # Neither container has a standard tag for the narrator, so audiobook players look for one as the composer.
    people = {"artist": tags.author, "composer": tags.narrator}
    return cleaned({"title": tags.title, **people, "album": tags.album or tags.title, "track": track, **more})


def _add_chapters_and_cover(container: OutputContainer, marks: Sequence[ChapterMark], cover: Cover | None) -> None:
    """Call it after all else has been set: the cover is the first packet, which writes the header."""
    container.set_chapters(
        [
            {"id": number, "start": start, "end": end, "time_base": Fraction(1, 1000), "metadata": {"title": title}}
            for number, (title, start, end) in enumerate(marks)
        ]
    )
    if cover:
        # FFmpeg demands dimensions, though neither container stores them.
        stream = container.add_mux_stream(_IMAGE_CODECS[cover.media_type], width=1, height=1)
        stream.disposition = Disposition.attached_pic
        stream.metadata["comment"] = "Cover (front)"
        container.mux_one(_packet(stream, cover.data, 0, 0, Fraction(1)))


def _packet(
    stream: av.stream.Stream, data: bytes, position: int, duration: int, time_base: Fraction
) -> "av.Packet[av.stream.Stream]":
    packet: av.Packet[av.stream.Stream] = av.Packet(data)
    packet.stream, packet.time_base = stream, time_base
    packet.pts, packet.dts, packet.duration = position, position, duration
    return packet
