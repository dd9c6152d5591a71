"""The choices that decide what is said for a text."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class TextRules:
    """How one text is to be read: its language, tags and pronunciations."""

    language: str = "en"
    """A code such as `en`, `en_US` or `de`."""
    tags: frozenset[str] = frozenset()
    """The emotion tags that the voice performs, without angle brackets."""
    pronunciations: Mapping[str, str] = field(default_factory=dict)
    """Words and phrases, each with the spelling to say in its place."""
    normalize: bool = True
    """Whether numbers, symbols and abbreviations are spelled out, in a language that has rules for them."""

    @property
    def base_language(self) -> str:
        return self.language.replace("_", "-").partition("-")[0].lower()
