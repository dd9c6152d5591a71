"""Join a track's parts into a file of its format."""

import base64
import struct
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from typing import BinaryIO

from tts_server.audio.cover import Cover
from tts_server.audio.ffmpeg import FfmpegEncoder
from tts_server.export.id3 import id3_tag
from tts_server.export.mp3 import info_frame
from tts_server.export.mp4 import mp4_head
from tts_server.export.parts import EncodedTrack
from tts_server.export.pieces import FileTags
from tts_server.export.tags import FRONT_COVER, ChapterMark, cover_of, vorbis_comments
from tts_server.utils.work import Pace

FRAMES_PER_STEP = 512


def join(file: BinaryIO, track: EncodedTrack, tags: FileTags, marks: Sequence[ChapterMark], pace: Pace) -> None:
    container = track.codec.encoding.format.container
    if container in ("ogg", "adts"):
        _remux(file, track, tags, marks, pace)
    else:
        head = [id3_tag(tags, marks), info_frame(track)] if container == "mp3" else mp4_head(track, tags, marks)
        file.writelines(pace(head))
        file.writelines(part.data() for part in pace(track.parts))


def _remux(file: BinaryIO, track: EncodedTrack, tags: FileTags, marks: Sequence[ChapterMark], pace: Pace) -> None:
    """These two wrap the frames themselves. ADTS has no place for tags."""
    codec, comments = track.codec, vorbis_comments(tags, marks)
    if cover := cover_of(tags):
        comments["METADATA_BLOCK_PICTURE"] = base64.b64encode(_picture_block(cover)).decode()
    with closing(FfmpegEncoder(file, codec.encoding, streaming=False, comments=comments)) as muxer:
        position = -codec.delay
        for frames in pace(_frames_in_steps(track)):
            for frame in frames:
                muxer.write_encoded(frame, position, min(codec.frame, track.samples - position))
                position += codec.frame
        muxer.finish()


def _frames_in_steps(track: EncodedTrack) -> Iterator[list[bytes]]:
    for part in track.parts:
        data, edges = bytes(part.data()), [0, *part.frame_sizes().cumsum().tolist()]
        for first in range(0, part.frames, FRAMES_PER_STEP):
            yield [data[start:stop] for start, stop in pairwise(edges[first : first + FRAMES_PER_STEP + 1])]


def _picture_block(cover: Cover) -> bytes:
    """FLAC's form, which Ogg borrows. It has no description, and leaves the dimensions to the image."""
    media_type = cover.media_type.encode()
    return (
        struct.pack(f">II{len(media_type)}s20xI", FRONT_COVER, len(media_type), media_type, len(cover.data))
        + cover.data
    )
