"""The options of an utterance, which the native API, the command line and Python all derive theirs from."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WrapValidator

from tts_server.audio.formats import FORMATS, MAX_RATE, MIN_RATE, Encoding, FormatName, encoding_at
from tts_server.audio.loudness import ACX_BITRATE, ACX_SAMPLE_RATE, MAX_LUFS, MIN_LUFS, Loudness
from tts_server.config.messages import reason_of
from tts_server.config.tables import Markup, RequestPronunciations, parse_json
from tts_server.engines.voices import Sampling, Voice, Voices
from tts_server.errors import InvalidInput
from tts_server.text import MAX_SPEED, MAX_VOLUME, MIN_SPEED
from tts_server.text.plays.cast import MAX_CAST
from tts_server.text.plays.labels import MAX_NAME_LENGTH
from tts_server.utils.language_codes import LANGUAGE_CODE

Model = TypeVar("Model", bound=BaseModel)

MAX_SEED = 2**63 - 1
MAX_INSTRUCTIONS = 4096
"""Characters, as in OpenAI's API."""
_CastName = Annotated[str, Field(max_length=MAX_NAME_LENGTH, pattern=r"^[^\n\r:]*[^\s:][^\n\r:]*$")]
_FORMAT_SPELLINGS = {"ulaw": "mulaw", "mu-law": "mulaw", "a-law": "alaw"}


def _usual_spelling(name: object) -> object:
    return _FORMAT_SPELLINGS.get(name.lower(), name.lower()) if isinstance(name, str) else name


def _language_code(code: str) -> str:
    if not LANGUAGE_CODE.fullmatch(code):
        raise ValueError("give a code, such as de or pt-BR")
    return code


def _loudness(given: object, validate: Callable[[object], Loudness]) -> Loudness:
    """One message for both kinds of value, where pydantic would give one for each."""
    with contextlib.suppress(ValidationError):
        loudness = validate(given.lower() if isinstance(given, str) else given)
        if isinstance(loudness, str) or MIN_LUFS <= loudness <= MAX_LUFS:
            return loudness
    raise ValueError(f"give LUFS from {MIN_LUFS} to {MAX_LUFS}, podcast or acx")


class Options(BaseModel):
    """The options of an utterance: its voice, how its text is read, and the format of its audio."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    voice: str | None = None
    """A voice's name or alias, in any letter case."""
    instructions: str | None = Field(None, max_length=MAX_INSTRUCTIONS)
    """A description of the voice, for models that take one. Others ignore it."""
    speed: float = Field(1.0, ge=MIN_SPEED, le=MAX_SPEED)
    """Speed of speech, from 0.25 to 4. The pitch is kept."""
    seed: int | None = Field(None, ge=0, le=MAX_SEED)
    """Makes the speech repeatable."""
    temperature: float = Field(Sampling.temperature, ge=0, le=2)
    """The sampling temperature. A model's profile may have another default, as for the next two."""
    top_p: float = Field(Sampling.top_p, gt=0, le=1)
    """Orpheus's nucleus sampling share."""
    repetition_penalty: float = Field(Sampling.repetition_penalty, ge=1, le=2)
    """Orpheus's repetition penalty. Below 1.1 it tends to loop."""
    format: Annotated[FormatName | None, BeforeValidator(_usual_spelling)] = None
    """pcm, wav, mp3, opus, aac, flac, mulaw or alaw. A file may also be m4a or m4b, and a book a read-along epub."""
    sample_rate: int | None = Field(None, ge=MIN_RATE, le=MAX_RATE)
    """From 8000 to 48000. By default 24000, and 8000 for mulaw and alaw."""
    normalize_text: bool = True
    """Spell out numbers, dates and abbreviations."""
    markup: Markup | None = None
    """auto, or none: every character is text, and nothing in it controls the speech. By default, the key's setting."""
    trim_silence: bool = True
    """Drop the silence that each segment opens and closes with."""
    language: Annotated[str, Field(max_length=35), AfterValidator(_language_code)] | None = None
    """How numbers and abbreviations are read, such as de or pt-BR. By default, the document's or the voice's."""
    timestamps: bool = False
    """Also give the time of each word."""
    takes: int = Field(3, ge=1, le=10)
    """The most attempts at a segment that looks wrong. 1 means no retakes."""
    pronunciations: RequestPronunciations = {}
    """Words to respell, over the key's and the server's."""
    volume: float = Field(1.0, ge=0, le=MAX_VOLUME)
    """A factor on the amplitude, from 0 to 4."""
    frame_ms: int | None = Field(None, ge=5, le=1000)
    """The exact length of each chunk of a stream in pcm, mulaw or alaw."""
    max_buffer_ms: int | None = Field(None, ge=0, le=60_000)
    """How long streamed text may wait for its sentence to end."""
    loudness: Annotated[Loudness, WrapValidator(_loudness)] | None = None
    """The level of a file: LUFS from -40 to -10, podcast (-16 LUFS), or acx for Audible's rules."""
    bitrate: int | None = Field(None, ge=6, le=320)
    """In kbit/s, for mp3, opus, aac, m4a, m4b and epub. By default 64, and 48 for opus."""
    cast: Annotated[dict[_CastName, str], Field(max_length=MAX_CAST), BeforeValidator(parse_json)] = {}
    """Speakers' names, each with the voice for their speeches."""
    dialogue_voice: str | None = None
    """The voice of quoted speech."""

    @property
    def voices_named(self) -> list[str]:
        return [*filter(None, (self.voice, self.dialogue_voice)), *self.cast.values()]

    def voice_among(self, voices: Voices) -> Voice:
        """The main voice. Raises InvalidInput if any voice here is unknown, or if the instructions are too long."""
        for name in self.cast.values():
            voices.find(name, field="cast")
        voices.find(self.dialogue_voice, field="dialogue_voice")
        voice = voices.find(self.voice)
        if voice.max_instructions is not None and len(self.instructions or "") > voice.max_instructions:
            message = f"This model takes instructions of up to {voice.max_instructions} characters. Shorten them."
            raise InvalidInput(message, field="instructions")
        return voice

    def with_voices_of(self, voices: Voices) -> Self:
        """These options with each voice under its own name, so that no alias or default can change them later."""
        names = {
            "voice": self.voice_among(voices).name,
            "dialogue_voice": self.dialogue_voice and voices.find(self.dialogue_voice).name,
            "cast": {speaker: voices.find(name).name for speaker, name in self.cast.items()},
        }
        return self.model_copy(update=names)

    def sampling_for(self, voice: Voice) -> Sampling:
        """The voice's default sampling, with whatever the caller has set in its place."""
        return replace(voice.sampling, **self.model_dump(include=set(vars(voice.sampling)), exclude_unset=True))

    def encoding(self, default: FormatName = "pcm") -> Encoding:
        """The audio encoding that these options ask for. Raises InvalidInput for options that do not go together."""
        if self.loudness is not None and self.volume != 1:
            raise InvalidInput("loudness and volume both set the level. Leave one of them out.", field="volume")
        name, sample_rate, bitrate = self.format or default, self.sample_rate, self.bitrate
        if self.loudness == "acx":
            self._check_for_acx()
            name, sample_rate = self.format or "mp3", ACX_SAMPLE_RATE
            bitrate = bitrate or (ACX_BITRATE if FORMATS[name].bit_rate else None)
        if bitrate:
            return encoding_at(bitrate, name, sample_rate)
        return Encoding(name, sample_rate or FORMATS[name].default_rate)

    def _check_for_acx(self) -> None:
        if self.sample_rate not in (None, ACX_SAMPLE_RATE):
            raise InvalidInput(f"acx needs a sample_rate of {ACX_SAMPLE_RATE}. Leave it out.", field="sample_rate")
        if self.bitrate and self.bitrate < ACX_BITRATE:
            raise InvalidInput(f"acx needs a bitrate of {ACX_BITRATE} or more. Leave it out.", field="bitrate")


def parse(model: type[Model], values: object, *, from_strings: bool = False) -> Model:
    """Validate what a caller sent, or raise InvalidInput. Use `from_strings` for flags and query parameters."""
    try:
        return model.model_validate(values, strict=False if from_strings else None)
    except ValidationError as error:
        raise explain(error.errors(include_url=False, include_input=False)) from None


def explain(problems: Sequence[Mapping[str, Any]]) -> InvalidInput:
    """The first of pydantic's problems, without the value, which may be a user's text."""
    problem = problems[0]
    field = ".".join(str(part) for part in problem["loc"])[:60].encode(errors="replace").decode()
    if problem["type"] == "extra_forbidden":
        message = f"Unknown field {field!r}. The options are: {', '.join(Options.model_fields)}."
    elif problem["type"] == "missing":
        message = f"The field {field} is missing. Add it."
    else:
        message = f"{field or 'The request'} is wrong: {reason_of(problem)}."
    return InvalidInput(message, field=field or None)
