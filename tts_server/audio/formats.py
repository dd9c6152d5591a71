"""The audio formats on offer, and what each needs."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tts_server.audio.pcm import SAMPLE_RATE
from tts_server.errors import InvalidInput

FormatName = Literal["pcm", "wav", "mp3", "opus", "aac", "flac", "mulaw", "alaw", "m4a", "m4b"]
SampleType = Literal["s16le", "f32le", "mulaw", "alaw"]

MIN_RATE = 8_000
MAX_RATE = 48_000
_MPEG_RATES = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)


@dataclass(frozen=True)
class Format:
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


FORMATS: dict[FormatName, Format] = {
    "pcm": Format("audio/pcm", (".pcm", ".raw"), "s16le", "pcm_s16le"),
    "wav": Format("audio/wav", (".wav",), "wav", "pcm_s16le"),
    "mp3": Format("audio/mpeg", (".mp3",), "mp3", "libmp3lame", rates=_MPEG_RATES, bit_rate=64_000),
    "opus": Format("audio/ogg", (".opus", ".ogg"), "ogg", "libopus", bit_rate=48_000),
    "aac": Format("audio/aac", (".aac",), "adts", "aac", rates=_MPEG_RATES, bit_rate=64_000),
    "flac": Format("audio/flac", (".flac",), "flac", "flac"),
    "mulaw": Format("audio/basic", (".mulaw", ".ulaw", ".ul"), "mulaw", "pcm_mulaw", default_rate=8_000),
    "alaw": Format("audio/x-alaw-basic", (".alaw", ".al"), "alaw", "pcm_alaw", default_rate=8_000),
    "m4a": Format("audio/mp4", (".m4a",), "ipod", "aac", rates=_MPEG_RATES, bit_rate=64_000, streams=False),
    "m4b": Format("audio/mp4", (".m4b",), "ipod", "aac", rates=_MPEG_RATES, bit_rate=64_000, streams=False),
}


@dataclass(frozen=True)
class Encoding:
    """A format with its sample rate: all that a listener needs to know to decode the bytes."""

    name: FormatName = "pcm"
    sample_rate: int = SAMPLE_RATE
    bit_rate: int | None = None
    sample_type: SampleType = "s16le"
    """What a stream of pcm or wav holds, by FFmpeg's name. Only other vendors' dialects offer a choice."""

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
    def format(self) -> Format:
        if self.name == "pcm" and self.sample_type != "s16le":
            return replace(FORMATS["pcm"], container=self.sample_type, codec=f"pcm_{self.sample_type}")
        return FORMATS[self.name]


PLAIN_PCM = Encoding()


def format_of_file(path: Path) -> FormatName:
    for name, candidate in FORMATS.items():
        if path.suffix.lower() in candidate.extensions:
            return name
    extensions = ", ".join(candidate.extensions[0] for candidate in FORMATS.values())
    raise InvalidInput(f"Cannot tell the format of {path.name}. End the name in one of {extensions}, or set format.")
