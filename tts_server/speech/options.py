"""The options of an utterance, the same at every native door."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tts_server.audio.formats import FORMATS, MAX_RATE, MIN_RATE, Encoding, FormatName
from tts_server.engines.base import Sampling
from tts_server.errors import InvalidInput
from tts_server.respellings import CallersRespellings

Model = TypeVar("Model", bound=BaseModel)

MAX_SEED = 2**63 - 1
MAX_INSTRUCTIONS = 4096
"""Characters, as in OpenAI's API."""
_FORMAT_SPELLINGS = {"ulaw": "mulaw", "mu-law": "mulaw", "a-law": "alaw"}


def _usual_spelling(name: object) -> object:
    return _FORMAT_SPELLINGS.get(name.lower(), name.lower()) if isinstance(name, str) else name


def _language_code(code: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]+)*", code):
        raise ValueError("give a code, such as de or pt-BR")
    return code


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    voice: str | None = None
    """A voice's name, in any letter case."""
    instructions: str | None = Field(None, max_length=MAX_INSTRUCTIONS)
    """A description of the voice, for models that take one. Others ignore it."""
    speed: float = Field(1.0, ge=0.25, le=4)
    """Speed of speech, from 0.25 to 4. The pitch is kept."""
    seed: int | None = Field(None, ge=0, le=MAX_SEED)
    """Makes Orpheus's sampling and the codec's noise repeatable."""
    temperature: float = Field(Sampling.temperature, ge=0, le=2)
    """Orpheus's sampling temperature."""
    top_p: float = Field(Sampling.top_p, gt=0, le=1)
    """Orpheus's nucleus sampling share."""
    repetition_penalty: float = Field(Sampling.repetition_penalty, ge=1, le=2)
    """Orpheus's repetition penalty. Below 1.1 it tends to loop."""
    format: Annotated[FormatName | None, BeforeValidator(_usual_spelling)] = None
    """pcm, wav, mp3, opus, aac, flac, mulaw or alaw."""
    sample_rate: int | None = Field(None, ge=MIN_RATE, le=MAX_RATE)
    """From 8000 to 48000. By default 24000, and 8000 for mulaw and alaw."""
    normalize_text: bool = True
    """Spell out numbers, dates and abbreviations."""
    trim_silence: bool = True
    """Drop the silence that each segment opens with."""
    language: Annotated[str, Field(max_length=35), AfterValidator(_language_code)] | None = None
    """How numbers and abbreviations are read, as a code such as de or pt-BR. By default, the voice's language."""
    timestamps: bool = False
    """Also give the time of each word."""
    takes: int = Field(3, ge=1, le=10)
    """The most attempts at a segment that looks wrong. 1 means no retakes."""
    pronunciations: CallersRespellings = {}
    """Words to respell, over the key's and the server's."""
    volume: float = Field(1.0, ge=0, le=4)
    """A factor on the amplitude, from 0 to 4."""
    frame_ms: int | None = Field(None, ge=5, le=1000)
    """The exact length of each chunk of a stream in pcm, mulaw or alaw."""
    max_buffer_ms: int | None = Field(None, ge=0, le=60_000)
    """How long streamed text may wait for its sentence to end."""

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.temperature, self.top_p, self.repetition_penalty, self.seed)

    def encoding(self, default: FormatName = "pcm") -> Encoding:
        name = self.format or default
        return Encoding(name, self.sample_rate or FORMATS[name].default_rate)


def parse(model: type[Model], values: object, *, from_strings: bool = False) -> Model:
    """Validate what a caller sent. Flags and queries have only strings to offer. Raises InvalidInput."""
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
        message = f"{field or 'The request'} is wrong: {problem['msg']}."
    return InvalidInput(message, field=field or None)
