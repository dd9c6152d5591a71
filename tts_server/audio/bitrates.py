"""Which bitrates each format has, in kbit/s."""

from collections.abc import Sequence

from tts_server.audio.formats import FORMATS, Encoding, FormatName
from tts_server.errors import InvalidInput

FULL_SAMPLE_RATE = 44_100
MPEG_1_BITRATES = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
MPEG_2_BITRATES = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_MPEG_2_5_BITRATES = MPEG_2_BITRATES[:8]  # LAME goes no higher.
_MAX_AAC_BITS_PER_SAMPLE = 6


def encoding_at(bitrate: int, name: FormatName, sample_rate: int | None) -> Encoding:
    """Without a sample rate, a bitrate that the usual one cannot carry gets 44.1 kHz. Raises InvalidInput."""
    format = FORMATS[name]
    if not format.bit_rate:
        lossy = ", ".join(each for each in FORMATS if FORMATS[each].bit_rate)
        raise InvalidInput(
            f"{name} has no choice of bitrate. Leave it out, or choose one of: {lossy}.", field="bitrate"
        )
    if sample_rate is None:
        fits = name == "opus" or bitrate <= _bitrates(format.codec, format.default_rate)[-1]
        sample_rate = format.default_rate if fits else FULL_SAMPLE_RATE
    encoding = Encoding(name, sample_rate, 1000 * bitrate)
    if bitrate not in (offered := _bitrates(format.codec, sample_rate)):
        choice = f"{offered[0]} to {offered[-1]}" if isinstance(offered, range) else ", ".join(map(str, offered))
        message = f"{name} at {sample_rate} Hz has no bitrate of {bitrate} kbit/s. Choose from {choice}."
        raise InvalidInput(message, field="bitrate")
    return encoding


def _bitrates(codec: str, sample_rate: int) -> Sequence[int]:
    if codec == "libmp3lame":
        if sample_rate >= 32_000:
            return MPEG_1_BITRATES
        return MPEG_2_BITRATES if sample_rate >= 16_000 else _MPEG_2_5_BITRATES
    if codec == "aac":
        return range(16, _MAX_AAC_BITS_PER_SAMPLE * sample_rate // 1000 + 1)
    return range(6, 257)
