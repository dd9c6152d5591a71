"""The writing of a finished audio file, with exact sizes in its header."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from tts_server.audio.encode import MAX_WAV_BYTES, StreamEncoder, wav_header
from tts_server.audio.formats import PLAIN_PCM, Encoding
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.utils.files import atomic_path

_BLOCK_BYTES = 2**20


@contextmanager
def audio_file(
    path: Path, encoding: Encoding, *, source_rate: int = SAMPLE_RATE, comments: Mapping[str, str] | None = None
) -> Iterator[Callable[[bytes], None]]:
    """A function that appends 16-bit PCM. The file appears at `path` only if the block succeeds.

    `source_rate` is 24 kHz or the file's own.
    """
    with atomic_path(path) as partial, partial.open("w+b") as file:
        if encoding.name == "wav":
            writer = WavWriter(file, encoding.sample_rate, source_rate)
            yield writer.write
            writer.finish()
        else:
            from tts_server.audio.ffmpeg import FfmpegEncoder

            encoder = FfmpegEncoder(file, encoding, streaming=False, source_rate=source_rate, comments=comments)
            with closing(encoder):
                yield encoder.write
                encoder.finish()


class WavWriter:
    """A WAV file that takes 16-bit PCM, at 24 kHz or at its own rate, and becomes RF64 if it outgrows `max_bytes`."""

    def __init__(self, file: BinaryIO, rate: int, source_rate: int, max_bytes: int = MAX_WAV_BYTES) -> None:
        self._file = file
        self._rate = rate
        self._max_bytes = max_bytes
        self._resampler = StreamEncoder(PLAIN_PCM if source_rate == rate else Encoding("pcm", rate))
        self._size = 0
        file.write(self._header(0))

    def write(self, pcm: bytes) -> None:
        self._append(self._resampler.encode(pcm))

    def finish(self) -> None:
        self._append(self._resampler.finish())
        self._file.seek(0)
        self._file.write(self._header(self._size))

    def _header(self, size: int) -> bytes:
        return wav_header(self._rate, size, rf64=size > self._max_bytes)

    def _append(self, pcm: bytes) -> None:
        size = self._size + len(pcm)
        if self._size <= self._max_bytes < size:
            self._move_samples(len(self._header(0)), len(self._header(size)))
        self._file.write(pcm)
        self._size = size

    def _move_samples(self, start: int, new_start: int) -> None:
        """Make room for RF64's longer header. The last block moves first, so that none is overwritten unread."""
        for offset in reversed(range(0, self._size, _BLOCK_BYTES)):
            self._file.seek(start + offset)
            block = self._file.read(min(_BLOCK_BYTES, self._size - offset))
            self._file.seek(new_start + offset)
            self._file.write(block)
        self._file.seek(new_start + self._size)
