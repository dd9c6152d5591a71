"""The options that decide what is said for a text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tts_server.errors import InvalidInput
from tts_server.utils.language_codes import base_of


class VoiceRules(NamedTuple):
    """The language and the emotion tags of one voice."""

    name: str | None
    language: str
    tags: frozenset[str]
    is_file: bool = False
    """Whether the name is a path that the caller's options do not give. Markup may not name such a voice."""


@dataclass(frozen=True)
class TextRules:
    """The options for reading one text: its language, tags, pronunciations and voices."""

    language: str = "en"
    """A code such as `en`, `en_US` or `de`."""
    tags: frozenset[str] = frozenset()
    """The emotion tags that the voice performs, without angle brackets."""
    pronunciations: Mapping[str, str] = field(default_factory=dict)
    """Words and phrases, each with the spelling to say in its place."""
    on_growth: Callable[[int], None] = field(default=lambda _: None, compare=False, kw_only=True)
    """Called, as the text is read, with the number of characters that the pronunciations add."""
    normalize: bool = True
    """Whether numbers, symbols and abbreviations are spelled out, in a language that has rules for them."""
    speed: float = 1.0
    volume: float = 1.0
    """The utterance's speed and volume, which markup multiplies."""
    cast: Mapping[str, str] = field(default_factory=dict)
    """The names of a script's speakers, each with a voice."""
    dialogue_voice: str | None = None
    """The voice of quoted speech."""
    find_voice: Callable[[str], VoiceRules] | None = field(default=None, compare=False)
    """Looks up a voice that the text names, or raises InvalidInput. If None, any name has the utterance's rules."""
    other_voices_tags: frozenset[str] = frozenset()
    as_written: bool = False
    """Whether SSML and Cartesia's tags are removed without being obeyed, as for a caption."""
    markup: bool = True
    """Whether the text may hold markup. Without it every character is text, and nothing in it controls the speech."""
    manuscript: bool = False
    """Whether the text is a book or a file, on which the rules that guess at a chat model's reply do not run."""
    on_bad_markup: Callable[[InvalidInput], None] | None = field(default=None, compare=False)
    """If set, a wrong tag is reported here and then clamped or passed over. Otherwise it is raised."""

    @property
    def base_language(self) -> str:
        return base_of(self.language)

    def for_showing(self) -> "TextRules":
        """The rules that give a text's words as they were written, as for a caption. They refuse nothing."""
        return TextRules(
            self.language,
            self.tags | self.other_voices_tags,
            normalize=False,
            as_written=True,
            markup=self.markup,
            manuscript=self.manuscript,
            on_bad_markup=lambda _: None,
        )

    def reject(self, error: InvalidInput) -> None:
        """Raise the error of a wrong tag, or report it and return, so that the reader can go on."""
        if self.on_bad_markup is None:
            raise error
        self.on_bad_markup(error)

    def for_voice(self, name: str | None) -> VoiceRules:
        """The rules of the voice with this name. None stands for the utterance's own voice."""
        if name is None or self.find_voice is None:
            return VoiceRules(name, self.language, self.tags)
        return self.find_voice(name)
