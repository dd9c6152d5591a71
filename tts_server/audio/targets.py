"""The levels that a finished file can be asked to have."""

from typing import Literal, NamedTuple

Loudness = float | Literal["podcast", "acx"]
"""LUFS, or the name of a target."""

MIN_LUFS = -40
MAX_LUFS = -10
ACX_SAMPLE_RATE = 44_100
ACX_BITRATE = 192


class Target(NamedTuple):
    level: float
    """LUFS, or dB if it is `by_rms`."""
    peak: float = -1.0
    """The highest true peak after decoding, in dB."""
    by_rms: bool = False
    leeway: float = 0.0
    """The dB by which the level may be off, so that speech is equally loud in files with more and fewer pauses."""


_NAMED_TARGETS = {"podcast": Target(-16.0), "acx": Target(-20.5, peak=-3.0, by_rms=True, leeway=1.0)}


def target_of(loudness: Loudness) -> Target:
    return _NAMED_TARGETS[loudness] if isinstance(loudness, str) else Target(loudness)
