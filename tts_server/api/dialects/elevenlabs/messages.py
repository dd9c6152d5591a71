"""ElevenLabs's formats and settings as our options, and our character times and errors in its forms."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from tts_server.alignment.characters import CharacterTimer, TimedCharacters
from tts_server.api.dialects.base import ForeignModel, Seed, Speed
from tts_server.api.errors import close_code_of, describe
from tts_server.audio.formats import Encoding
from tts_server.config.tables import Markup, merge_pronunciations
from tts_server.errors import InvalidInput, TTSError
from tts_server.speech.events import Reason, SegmentEnded, SegmentStarted, UtteranceEvent, WordsTimed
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
    pronunciation_dictionary_locators: list[_Locator | str] | None = Field(None, max_length=MAX_DICTIONARIES)
    """The server's dictionaries to use. The first wins."""

    def pronunciations(self, service: Service) -> Mapping[str, str]:
        """The server's dictionaries that the ids name, as one table in which the first wins."""
        locators = reversed(self.pronunciation_dictionary_locators or [])
        # LibreChat sends bare ids, and its example configuration has an empty one.
        ids = (each if isinstance(each, str) else each.pronunciation_dictionary_id for each in locators)
        return merge_pronunciations(*map(service.dictionary, filter(None, ids)))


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


class CharacterAlignment(TypedDict):
    """The characters of the text, and when each is spoken."""

    characters: list[str]
    character_start_times_seconds: list[float]
    character_end_times_seconds: list[float]


class VoiceSegment(TypedDict):
    """The part of an alignment that is from one input of a dialogue."""

    voice_id: str
    dialogue_input_index: int
    start_time_seconds: float
    end_time_seconds: float
    character_start_index: int
    character_end_index: int


class Alignments(TypedDict):
    """The fields of a reply that tell when its characters are spoken. Only a dialogue has voice segments."""

    alignment: CharacterAlignment | None
    normalized_alignment: CharacterAlignment | None
    voice_segments: NotRequired[list[VoiceSegment]]


class AlignedAudio(Alignments):
    """Audio with the times of its characters: a whole file, or a line of a stream, whose last has the reason."""

    audio_base64: str
    finish_reason: NotRequired[Reason]


def rest_alignments(block: TimedCharacters) -> Alignments:
    alignment = CharacterAlignment(
        characters=list(block.text),
        character_start_times_seconds=[start / 1000 for start in block.starts],
        character_end_times_seconds=[end / 1000 for end in block.ends],
    )
    given = alignment if block.text else None
    return Alignments(alignment=given, normalized_alignment=given)


def socket_alignments(block: TimedCharacters, origin_ms: int) -> dict[str, object]:
    """Both fields are the same, since a client's language and dictionaries decide which of them it reads."""
    # Pipecat ends a word only at a plain space.
    if not block.text[-1].isspace():
        block.add(" ", block.ends[-1] / 1000, block.ends[-1] / 1000)
    alignment = {
        "chars": [" " if character.isspace() else character for character in block.text],
        "charStartTimesMs": [start - origin_ms for start in block.starts],
        "charDurationsMs": [end - start for start, end in zip(block.starts, block.ends, strict=True)],
    }
    return {"alignment": alignment, "normalizedAlignment": alignment}


class ElevenLabsError(BaseModel):
    """An error in ElevenLabs's form."""

    status: str
    code: str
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
