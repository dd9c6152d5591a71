"""The writing of a finished audio file, with exact sizes in its header."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from tts_server.audio.formats import Encoding
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.utils.files import atomic_path


@contextmanager
def audio_file(
    path: Path, encoding: Encoding, *, source_rate: int = SAMPLE_RATE, comments: Mapping[str, str] | None = None
) -> Iterator[Callable[[bytes], None]]:
    """A function that appends 16-bit PCM. The file appears at `path` only if the block succeeds.

    `source_rate` is 24 kHz or the file's own.
    """
    if encoding.name == "wav":
        from tts_server.audio.wav import WavWriter

        with atomic_path(path) as partial, closing(WavWriter(partial, encoding.sample_rate, source_rate)) as writer:
            yield writer.write
    else:
        from tts_server.audio.ffmpeg import FfmpegEncoder

        with (
            atomic_path(path) as partial,
            partial.open("wb") as file,
            closing(
                FfmpegEncoder(file, encoding, streaming=False, source_rate=source_rate, comments=comments)
            ) as muxer,
        ):
            yield muxer.write
            muxer.finish()
