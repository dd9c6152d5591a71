"""The check that a request asks for no other audio than it gets.

Most APIs here ignore fields that they do not know. A client whose `sample_rate` was ignored would play noise, or speech
at the wrong pitch. So every field with a usual name for a rate or a format has to agree with the reply.
"""

import re
from collections.abc import Mapping

from tts_server.audio.formats import MIN_RATE, Encoding
from tts_server.errors import InvalidInput
from tts_server.text.patterns import words

# Names are compared in lower case, without underscores and hyphens.
_SAMPLE_RATES = {"samplerate", "samplingrate", "sampleratehertz", "sampleratehz", "outputsamplerate"}
_CHANNELS = {"channels", "channel", "numchannels"}
_DEPTHS = {"bitdepth", "bitspersample"}
_FORMATS = words(
    "format outputformat responseformat audioformat outputaudioformat encoding audioencoding container codec"
)
_TABLES = {*_FORMATS, "audio", "audioconfig", "audiosetting", "generationconfig", "voicesettings"}

_UNCOMPRESSED = {
    "s16le": {"pcm", "s16le", "pcm16", "linear16", "l16"},
    "f32le": {"pcm", "f32le"},
    "mulaw": {"pcm", "mulaw", "ulaw", "g711"},
    "alaw": {"pcm", "alaw", "g711"},
}
_COMPRESSED = {
    "mp3": {"mp3", "mpeg"},
    "opus": {"opus", "ogg"},
    "aac": {"aac"},
    "flac": {"flac"},
    "m4a": {"m4a", "mp4", "aac"},
    "m4b": {"m4b", "mp4", "aac"},
}
_AUDIO_WORDS = {"wav", "raw", "webm", "vorbis", "g722", "amr"}.union(*_UNCOMPRESSED.values(), *_COMPRESSED.values())
_WORD = re.compile(r"[a-z]*\d+[a-z]*|[a-z]+")


def check_format_fields(encoding: Encoding, *sources: Mapping[str, object]) -> None:
    """Raise InvalidInput if a field of a query, a body or a message asks for other audio than `encoding`."""
    for fields in sources:
        for name, value in fields.items():
            if isinstance(value, dict) and _plain(name) in _TABLES:
                # Cartesia's clients name a type of sample for MP3 too, which has none.
                skipped = "encoding" if value.get("container") == "mp3" else None
                for inner in value.keys() - {skipped}:
                    _check(f"{name}.{inner}", _plain(inner), value[inner], encoding)
            else:
                _check(name, _plain(name), value, encoding)


def _check(field: str, name: str, value: object, encoding: Encoding) -> None:
    if value and isinstance(value, str | int | float) and not _agrees(name, value, encoding):
        field, actual = field[:60], f"mono {encoding.name} at {encoding.sample_rate} Hz"
        message = f"{field} asks for audio that it cannot choose here, and the reply would be {actual}."
        raise InvalidInput(f"{message} Leave it out, and set the format in this API's own field.", field=field)


def _agrees(name: str, value: str | float, encoding: Encoding) -> bool:
    if name in _SAMPLE_RATES:
        return _number(value) == encoding.sample_rate
    if name == "rate":  # A small one is a speed.
        return _number(value) < MIN_RATE or _number(value) == encoding.sample_rate
    if name == "bitrate":
        return _bit_rate(encoding) in (_number(value), 1000 * _number(value))
    if name in _CHANNELS:
        return _number(value) < 2 and value != "stereo"
    if name in _DEPTHS:
        return _number(value) == _bits(encoding)
    if name in _FORMATS and isinstance(value, str):
        found = set(_WORD.findall(value[:60].lower().replace("-law", "law")))
        named = found & _AUDIO_WORDS  # Other values, such as utf-8, are not about audio.
        return not named or named.union(filter(str.isdecimal, found)) <= _words_for(encoding)
    return True


def _words_for(encoding: Encoding) -> set[str]:
    """The names and numbers that may describe it, as in mp3_44100_128."""
    numbers = encoding.sample_rate, (_bit_rate(encoding) or 0) // 1000, _bits(encoding)
    container = "wav" if encoding.name == "wav" else "raw"
    names = _COMPRESSED.get(encoding.name) or {container, *_UNCOMPRESSED[_sample_type(encoding)]}
    return {*names, *map(str, numbers)}


def _sample_type(encoding: Encoding) -> str:
    return encoding.name if encoding.name in _UNCOMPRESSED else encoding.sample_type


def _bits(encoding: Encoding) -> int:
    return {"s16le": 16, "f32le": 32}.get(_sample_type(encoding), 8)


def _bit_rate(encoding: Encoding) -> int | None:
    if encoding.name in _COMPRESSED:
        return encoding.format.bit_rate and (encoding.bit_rate or encoding.format.bit_rate)
    return encoding.sample_rate * _bits(encoding)


def _number(value: str | float) -> float:
    """The number in a value such as 16000, "16000" or "64k", or else 0."""
    digits = re.match(r"[0-9]+", str(value)[:20])
    return int(digits[0]) if digits else 0


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
