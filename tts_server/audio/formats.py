"""The audio formats on offer, with their sample rates and bitrates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.errors import InvalidInput, require_extra

FormatName = Literal["pcm", "wav", "mp3", "opus", "aac", "flac", "mulaw", "alaw", "m4a", "m4b", "epub"]
SampleType = Literal["s16le", "f32le", "mulaw", "alaw"]

MIN_RATE = 8_000
MAX_RATE = 48_000
_MPEG_RATES = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_FULL_SAMPLE_RATE = 44_100
# In kbit/s.
_MPEG_1_BITRATES = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG_2_BITRATES = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_MPEG_2_5_BITRATES = _MPEG_2_BITRATES[:8]  # LAME goes no higher.
_MAX_AAC_BITS_PER_SAMPLE = 6


@dataclass(frozen=True)
class AudioFormat:
    """One audio format: its names in HTTP, on disk and in FFmpeg, and its rates."""

    media_type: str
    extensions: tuple[str, ...]
    container: str
    codec: str
    default_rate: int = SAMPLE_RATE
    rates: tuple[int, ...] | None = None
    """The only sample rates that the format has, if it does not take any."""
    bit_rate: int | None = None
    streams: bool = True
    """Whether it can be played before all of it has been made."""


FORMATS: dict[FormatName, AudioFormat] = {
    "pcm": AudioFormat("audio/pcm", (".pcm", ".raw"), "s16le", "pcm_s16le"),
    "wav": AudioFormat("audio/wav", (".wav",), "wav", "pcm_s16le"),
    "mp3": AudioFormat("audio/mpeg", (".mp3",), "mp3", "libmp3lame", rates=_MPEG_RATES, bit_rate=64_000),
    "opus": AudioFormat("audio/ogg", (".opus", ".ogg"), "ogg", "libopus", bit_rate=48_000),
    "aac": AudioFormat("audio/aac", (".aac",), "adts", "aac", rates=_MPEG_RATES, bit_rate=64_000),
    "flac": AudioFormat("audio/flac", (".flac",), "flac", "flac"),
    "mulaw": AudioFormat("audio/basic", (".mulaw", ".ulaw", ".ul"), "mulaw", "pcm_mulaw", default_rate=8_000),
    "alaw": AudioFormat("audio/x-alaw-basic", (".alaw", ".al"), "alaw", "pcm_alaw", default_rate=8_000),
    "m4a": AudioFormat("audio/mp4", (".m4a",), "mp4", "aac", rates=_MPEG_RATES, bit_rate=64_000, streams=False),
    "m4b": AudioFormat("audio/mp4", (".m4b",), "mp4", "aac", rates=_MPEG_RATES, bit_rate=64_000, streams=False),
    # A read-along book. Its audio files are MP3, which every reading system plays.
    "epub": AudioFormat(
        "application/epub+zip", (".epub",), "mp3", "libmp3lame", rates=_MPEG_RATES, bit_rate=64_000, streams=False
    ),
}


@dataclass(frozen=True)
class Encoding:
    """A format with its sample rate: all that a listener needs to know to decode the bytes."""

    name: FormatName = "pcm"
    sample_rate: int = SAMPLE_RATE
    bit_rate: int | None = None
    sample_type: SampleType = "s16le"
    """The type of the samples in pcm or wav, by FFmpeg's name. Only other vendors' dialects offer a choice."""

    @classmethod
    def headerless(cls, sample_type: SampleType, sample_rate: int) -> "Encoding":
        if sample_type == "mulaw" or sample_type == "alaw":
            return cls(sample_type, sample_rate)
        return cls("pcm", sample_rate, sample_type=sample_type)

    def __post_init__(self) -> None:
        rates = self.format.rates
        if rates and self.sample_rate not in rates:
            message = f"{self.name} has no sample_rate {self.sample_rate}. Choose one of: {', '.join(map(str, rates))}."
            raise InvalidInput(message, field="sample_rate")

    @property
    def format(self) -> AudioFormat:
        if self.name == "pcm" and self.sample_type != "s16le":
            return replace(FORMATS["pcm"], container=self.sample_type, codec=f"pcm_{self.sample_type}")
        return FORMATS[self.name]

    @property
    def audio(self) -> "Encoding":
        """The encoding of the audio files in a read-along book. Any other format is its own audio."""
        return replace(self, name="mp3") if self.name == "epub" else self

    def check_installed(self) -> None:
        """Raise MissingExtra now, and not after hours of speech."""
        if self.name == "epub":
            require_extra("books", "lxml", "markdown_it")

    def check_is_audio(self) -> None:
        """Raise InvalidInput for a read-along book, where only audio can be made."""
        if self.name == "epub":
            cause = "epub is a whole book with its pages, which only a job, say -o book.epub and save_book make."
            raise InvalidInput(f"{cause} Use one of those, or choose a format such as mp3.", field="format")


PLAIN_PCM = Encoding()


def format_of_file(path: Path) -> FormatName:
    for name, candidate in FORMATS.items():
        if path.suffix.lower() in candidate.extensions:
            return name
    extensions = ", ".join(candidate.extensions[0] for candidate in FORMATS.values())
    raise InvalidInput(f"Cannot tell the format of {path.name}. End the name in one of {extensions}, or set format.")


def encoding_at(bitrate: int, name: FormatName, sample_rate: int | None) -> Encoding:
    """The format at `bitrate` kbit/s. Raises InvalidInput.

    Without a sample rate, a bitrate that the usual one cannot carry gets 44.1 kHz.
    """
    format = FORMATS[name]
    if not format.bit_rate:
        lossy = ", ".join(each for each in FORMATS if FORMATS[each].bit_rate)
        raise InvalidInput(
            f"{name} has no choice of bitrate. Leave it out, or choose one of: {lossy}.", field="bitrate"
        )
    if sample_rate is None:
        fits = name == "opus" or bitrate <= _bitrates(format.codec, format.default_rate)[-1]
        sample_rate = format.default_rate if fits else _FULL_SAMPLE_RATE
    encoding = Encoding(name, sample_rate, 1000 * bitrate)
    if bitrate not in (offered := _bitrates(format.codec, sample_rate)):
        choice = f"{offered[0]} to {offered[-1]}" if isinstance(offered, range) else ", ".join(map(str, offered))
        message = f"{name} at {sample_rate} Hz has no bitrate of {bitrate} kbit/s. Choose from {choice}."
        raise InvalidInput(message, field="bitrate")
    return encoding


def _bitrates(codec: str, sample_rate: int) -> Sequence[int]:
    if codec == "libmp3lame":
        if sample_rate >= 32_000:
            return _MPEG_1_BITRATES
        return _MPEG_2_BITRATES if sample_rate >= 16_000 else _MPEG_2_5_BITRATES
    if codec == "aac":
        return range(16, _MAX_AAC_BITS_PER_SAMPLE * sample_rate // 1000 + 1)
    return range(6, 257)
