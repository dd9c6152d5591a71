"""ElevenLabs's formats and settings as our options, and our character times and errors in its forms."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, Field

from tts_server.alignment.characters import CharacterTimer, TimedCharacters
from tts_server.api.dialects.base import ForeignModel, Seed, Speed
from tts_server.api.errors import close_code_of, describe
from tts_server.audio.formats import Encoding
from tts_server.config.tables import Markup, merge_pronunciations
from tts_server.errors import InvalidInput, TTSError
from tts_server.speech.events import SegmentEnded, SegmentStarted, UtteranceEvent, WordsTimed
from tts_server.speech.options import Options, parse
from tts_server.speech.service import Service
from tts_server.utils.language_codes import language_named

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
_VENDOR_CODES = {
    "unknown_voice": "voice_not_found",
    "text_too_long": "max_character_limit_exceeded",
    "text_timeout": "input_timeout_exceeded",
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


class VoiceFields(ForeignModel):
    """The settings that a REST request has in its body, and a socket in a context's first message."""

    voice_settings: _VoiceSettings | None = None
    pronunciation_dictionary_locators: list[_Locator] | None = Field(None, max_length=MAX_DICTIONARIES)

    def pronunciations(self, service: Service) -> Mapping[str, str]:
        """The server's dictionaries that the ids name, as one table in which the first wins."""
        locators = self.pronunciation_dictionary_locators or []
        return merge_pronunciations(
            *(service.dictionary(each.pronunciation_dictionary_id) for each in reversed(locators))
        )


class GenerationFields(ForeignModel):
    """The settings that a REST request has in its body, and a socket in its query."""

    seed: Seed | None = None
    apply_text_normalization: Literal["auto", "on", "off"] | None = None
    language_code: str | None = None
    """How numbers and abbreviations are read."""
    markup: Markup | None = None

    def options(self, service: Service, voice: str, fields: VoiceFields, **more: object) -> Options:
        speed = fields.voice_settings.speed if fields.voice_settings else None
        normalize = self.apply_text_normalization != "off"
        values = {"voice": voice, "speed": speed or 1.0, "seed": self.seed, "normalize_text": normalize}
        reading = {"language": language_named(self.language_code), "markup": self.markup}
        options = parse(Options, values | reading | more)
        return options.model_copy(update={"pronunciations": fields.pronunciations(service)})


class EventTimer(CharacterTimer):
    """A timer of characters that follows an utterance's events.

    Clients expect audio first, so it gives out no character before some audio has come.
    """

    _has_sounded = False

    def timed_by(self, event: UtteranceEvent) -> TimedCharacters:
        """The characters that get their times with this event."""
        if isinstance(event, SegmentStarted):
            self.begin(event.segment)
        elif isinstance(event, SegmentEnded):
            self.end(event.segment)
        elif isinstance(event, WordsTimed):
            self.add(event.words)
        else:
            self._has_sounded = True
        return self.pop_timed() if self._has_sounded else TimedCharacters()


def rest_alignments(block: TimedCharacters) -> dict[str, object]:
    alignment = {
        "characters": list(block.text),
        "character_start_times_seconds": [start / 1000 for start in block.starts],
        "character_end_times_seconds": [end / 1000 for end in block.ends],
    }
    return dict.fromkeys(("alignment", "normalized_alignment"), alignment if block.text else None)


def socket_alignments(block: TimedCharacters, previous_end: int) -> dict[str, object]:
    # Pipecat ends a word only at a plain space.
    if not block.text[-1].isspace():
        block.add(" ", block.ends[-1] / 1000, block.ends[-1] / 1000)
    characters = [" " if character.isspace() else character for character in block.text]
    durations = [end - start for start, end in zip(block.starts, block.ends, strict=True)]

    def timed_from(origin: int) -> dict[str, object]:
        starts = [start - origin for start in block.starts]
        return {"chars": characters, "charStartTimesMs": starts, "charDurationsMs": durations}

    # Pipecat reads the first and counts from the previous block; LiveKit reads the second and counts from zero.
    return {"alignment": timed_from(previous_end), "normalizedAlignment": timed_from(0)}


class ElevenLabsError(BaseModel):
    """An error in ElevenLabs's form."""

    status: str
    message: str


class ElevenLabsErrorBody(BaseModel):
    """The body of an error reply."""

    detail: ElevenLabsError


def error_body(error: TTSError) -> dict[str, Any]:
    return {"detail": {**describe(error), "status": _vendor_code(error)}}


def error_frame(error: TTSError) -> dict[str, Any]:
    return {**describe(error), "error": _vendor_code(error), "code": close_code_of(error)}


def _vendor_code(error: TTSError) -> str:
    return _VENDOR_CODES.get(error.code, error.code)
