"""ElevenLabs's formats and settings as ours."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from tts_server.api.dialects.vendors import ForeignModel, Seed, Speed
from tts_server.audio.formats import Encoding
from tts_server.config.pronunciations import layered
from tts_server.errors import InvalidInput
from tts_server.speech.options import Options, parse
from tts_server.speech.service import Service

DEFAULT_FORMAT = "mp3_44100_128"
MAX_DICTIONARIES = 16
_RATES = (8_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_KILOBITS = (32, 64, 96, 128, 192)

OUTPUT_FORMATS = {
    "mp3_22050_32": Encoding("mp3", 22_050, 32_000),
    "mp3_24000_48": Encoding("mp3", 24_000, 48_000),
    "mp3_44100": Encoding("mp3", 44_100, 128_000),
    **{f"mp3_44100_{kilobits}": Encoding("mp3", 44_100, kilobits * 1000) for kilobits in _KILOBITS},
    **{f"opus_48000_{kilobits}": Encoding("opus", 48_000, kilobits * 1000) for kilobits in _KILOBITS},
    **{f"pcm_{rate}": Encoding("pcm", rate) for rate in _RATES},
    **{f"wav_{rate}": Encoding("wav", rate) for rate in _RATES},
    "ulaw_8000": Encoding("mulaw", 8_000),
    "alaw_8000": Encoding("alaw", 8_000),
}


def encoding_of(output_format: str) -> Encoding:
    if output_format not in OUTPUT_FORMATS:
        message = f"Unknown output_format {output_format[:60]!r}. Choose one of: {', '.join(OUTPUT_FORMATS)}."
        raise InvalidInput(message, code="invalid_output_format", field="output_format")
    return OUTPUT_FORMATS[output_format]


class _VoiceSettings(ForeignModel):
    speed: Speed | None = None


class _Locator(ForeignModel):
    pronunciation_dictionary_id: str


class Personal(ForeignModel):
    """What a REST request has in its body, and a socket in a context's first message."""

    voice_settings: _VoiceSettings | None = None
    pronunciation_dictionary_locators: list[_Locator] | None = Field(None, max_length=MAX_DICTIONARIES)

    def pronunciations(self, service: Service) -> Mapping[str, str]:
        """A program from ElevenLabs may still send the ids that it had there, which a server without tables ignores."""
        locators = self.pronunciation_dictionary_locators if service.settings.dictionaries else None
        return layered(*(service.dictionary(each.pronunciation_dictionary_id) for each in reversed(locators or [])))


class Tuning(ForeignModel):
    """What a REST request has in its body, and a socket in its query."""

    seed: Seed | None = None
    apply_text_normalization: Literal["auto", "on", "off"] | None = None

    def options(self, service: Service, voice: str, personal: Personal, **more: object) -> Options:
        speed = personal.voice_settings.speed if personal.voice_settings else None
        normalize = self.apply_text_normalization != "off"
        values = {"voice": voice, "speed": speed or 1.0, "seed": self.seed, "normalize_text": normalize}
        options = parse(Options, values | more)
        return options.model_copy(update={"pronunciations": personal.pronunciations(service)})
