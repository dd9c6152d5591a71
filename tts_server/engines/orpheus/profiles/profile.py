"""The types for all that differs between models that speak in SNAC codes. They are hashable, and can be pickled."""

from dataclasses import dataclass, field

from tts_server.engines.voices import Voice
from tts_server.snac import CODEBOOK_SIZE, SLOTS

VOICE_PREFIX = "{voice}: "
MAX_DESCRIPTION = 500
"""Characters. Every segment's prompt repeats the description, and the cache must have room for it."""
MIN_TOKENS = 4 * SLOTS
"""Speech may not end before this many ids, which last a third of a second. No word is spoken in less."""
_USUAL_END_NAME = "<custom_token_2>"


@dataclass(frozen=True)
class TokenIds:
    """The ids added to a text model: ten for control, then a codebook's worth for each slot of a frame."""

    first_custom: int
    """The id of <custom_token_0>, which is the size of the text model's vocabulary."""
    end_name: str = _USUAL_END_NAME
    """What the tokenizer calls the end of speech."""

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

    @property
    def has_custom_names(self) -> bool:
        """Whether the model's own tokenizer spells these ids as `custom_name` does."""
        return self.end_name == _USUAL_END_NAME

    def custom_name(self, token: int) -> str:
        return f"<custom_token_{token - self.first_custom}>"


@dataclass(frozen=True)
class PromptLayout:
    """The layout of a prompt: `opening`, the ids of `form` with its {voice} and {text} filled in, and `closing`."""

    opening: tuple[int, ...]
    form: str
    closing: tuple[int, ...]
    described_form: str | None = None
    """Stands for `form` when there is a {description} of the voice. Without it, instructions are ignored."""
    moods: tuple[str, ...] = ()
    """If there are any, the only descriptions that the model knows."""
    form_tokens: tuple[str, ...] = ()
    """The parts of the forms that are each one added token. Text that spells one stays text."""
    tag_tokens: frozenset[str] = frozenset()
    """The emotion tags that are each one added token. They are the only such tokens that text can become."""

    @property
    def takes_free_description(self) -> bool:
        return self.described_form is not None and not self.moods


@dataclass(frozen=True)
class Profile:
    """The description of one model: how it is prompted, and how its reply is read."""

    name: str
    ids: TokenIds
    prompt: PromptLayout
    voices: tuple[Voice, ...]
    """A voice that the settings add takes its language, tags and sampling from the first."""
    segment_seconds: float
    """The longest segment that it speaks well."""
    may_have_other_voices: bool = False
    """True of a model that may know more speakers than `voices`, as a fine-tune does, unless the settings list them."""
    why: str = field(default="", compare=False)
    """Why it was chosen, to follow "because"."""
    is_doubtful: bool = field(default=False, compare=False)
    """It is a guess that nothing in the settings supports, so the user is warned."""
