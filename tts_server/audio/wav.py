"""A WAV file of any length."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import soundfile

from tts_server.audio.encode import StreamEncoder
from tts_server.audio.formats import PLAIN_PCM, Encoding
from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.utils.scratch import temporary_file

# A WAV header counts bytes in 32 bits. RF64 is the same file with 64-bit sizes.
MAX_WAV_SAMPLES = (2**32 - 1024) // 2


class WavWriter:
    """A WAV file that takes 16-bit PCM, at 24 kHz or at its own rate, and becomes RF64 if it outgrows 4 GiB."""

    def __init__(self, path: Path, sample_rate: int, source_rate: int = SAMPLE_RATE) -> None:
        self._path = path
        self._sample_rate = sample_rate
        self._resampler = StreamEncoder(PLAIN_PCM if source_rate == sample_rate else Encoding("pcm", sample_rate))
        with _as_os_error():
            self._file = self._open("WAV")

    def write(self, pcm: bytes) -> None:
        self._append(self._resampler.encode(pcm))

    def close(self) -> None:
        with _as_os_error():
            try:
                self._append(self._resampler.finish())
            finally:
                self._file.close()

    def _open(self, container: str) -> soundfile.SoundFile:
        return soundfile.SoundFile(self._path, "w", self._sample_rate, 1, "PCM_16", format=container)

    def _append(self, pcm: bytes) -> None:
        with _as_os_error():
            if self._file.format == "WAV" and self._file.frames + len(pcm) // 2 > MAX_WAV_SAMPLES:
                self._become_rf64()
            self._file.buffer_write(pcm, "int16")

    def _become_rf64(self) -> None:
        self._file.close()
        with temporary_file(self._path.with_suffix(".old")) as wav:
            self._path.replace(wav)
            self._path.touch(wav.stat().st_mode & 0o777)
            self._file = self._open("RF64")
            for block in soundfile.blocks(wav, blocksize=2**20, dtype="int16"):
                self._file.write(block)


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except (soundfile.SoundFileError, AssertionError) as error:  # soundfile asserts that a write was whole.
        raise OSError(errno.EIO, "the write failed, most likely on a full disk") from error
