"""All that differs between models that speak in SNAC codes. These values are hashable, and can be pickled."""

from dataclasses import dataclass

from tts_server.engines.voices import Voice
from tts_server.snac import CODEBOOK_SIZE, SLOTS


@dataclass(frozen=True)
class TokenIds:
    """The ids added to a text model: ten for control, then a codebook's worth for each slot of a frame."""

    first_custom: int
    """The id of <custom_token_0>, which is the size of the text model's vocabulary."""

    @property
    def end_of_speech(self) -> int:
        return self.first_custom + 2

    @property
    def first_audio(self) -> int:
        return self.first_custom + 10

    @property
    def end_of_audio(self) -> int:
        """One past the last audio id."""
        return self.first_audio + SLOTS * CODEBOOK_SIZE

    def custom_name(self, token: int) -> str:
        return f"<custom_token_{token - self.first_custom}>"


@dataclass(frozen=True)
class PromptLayout:
    """A prompt is `opening`, the ids of `form` with its {voice} and {text} filled in, and `closing`."""

    opening: tuple[int, ...]
    form: str
    closing: tuple[int, ...]
    text_ids: range
    """The ids that text may become. All others are control tokens."""
    special_tokens: tuple[tuple[int, str], ...]
    """The text model's own control ids in `opening` and `closing`, with their names. The first marks its tokenizer."""


@dataclass(frozen=True)
class Profile:
    """How one model is prompted, and how its reply is read."""

    ids: TokenIds
    prompt: PromptLayout
    voices: tuple[Voice, ...]
    segment_seconds: float
    """The longest segment that it speaks well."""
    may_have_other_voices: bool = False
    """True of a fine-tune whose voices the settings do not list: `voices` are those of the model it was made from."""
