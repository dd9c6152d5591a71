"""The voices that an engine offers, how each is sampled, and the vendors' names that stand for them."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tts_server.errors import InvalidInput, InvalidSettings, NotReady

if TYPE_CHECKING:  # It needs pydantic, which the slot sampler does without.
    from tts_server.config.tables import VoiceTable


# The voices that each vendor's clients have by default, or in their examples.
_ALIASES_OF_DEFAULT = {
    # OpenAI
    "alloy",
    # ElevenLabs
    "hpp4j3vqnfwauoo0d1us", "21m00tcm4tlvdq8ikwam", "jbfqncbsd6rmkjvdrzzb",
    # Cartesia
    "f786b574-daa5-4673-aa0c-cbe3e8534c02", "71a7ad14-091c-4e8e-a314-022ece01c121",
    "6ccbfb76-1fc6-48f7-b71d-91ac6298247b", "e07c00bc-4134-4eae-9ea4-1a55fb45746b",
    # Deepgram
    "aura-asteria-en", "aura-2-asteria-en", "aura-2-andromeda-en", "aura-2-helena-en", "aura-2-thalia-en",
}  # fmt: skip
# Indexes into the engine's voices. Pipecat allows no other names, so these reach all eight of Orpheus's voices.
_ALIASES_BY_INDEX = {
    "marin": 0, "coral": 1, "nova": 2, "ash": 3, "onyx": 4, "shimmer": 5,
    "echo": 6, "sage": 7, "cedar": 3, "ballad": 4, "fable": 6, "verse": 6,
}  # fmt: skip


@dataclass(frozen=True)
class Sampling:
    """The parameters with which a language model's tokens are drawn."""

    temperature: float = 0.6
    top_p: float = 0.8
    repetition_penalty: float = 1.1
    seed: int | None = None


DEFAULT_SAMPLING = Sampling()


class VoicesUnknown(NotReady):
    """The error of an engine that takes its voices from another server, and has not reached it yet."""

    def __init__(self) -> None:
        super().__init__("The voices are not known until the server at engine_url answers. Try again shortly.")


@dataclass(frozen=True)
class Voice:
    """One voice of an engine, with all that it takes to prompt the model for it."""

    name: str
    language: str = "en"
    tags: frozenset[str] = frozenset()
    """The emotion tags that it performs, without angle brackets."""
    sampling: Sampling = DEFAULT_SAMPLING
    """What applies where a request sets nothing."""
    speaker: str | None = None
    """What the model calls it, if not `name`. Empty if it was trained without one."""
    description: str | None = None
    """Stands for the instructions of a request that has none."""
    max_instructions: int | None = None
    """The most characters of instructions, if the model has a limit."""
    adapter: str | None = None
    """The folder or hub id of the LoRA adapter that speaks it."""
    is_language_known: bool = True
    """False where `language` is only assumed, as for a fine-tune. Such a voice is refused no script."""
    takes_phonemes: bool = False
    """Whether it says a word by the phonemes that markup gives. Any other voice says the word as it is spelled."""

    def renamed(self, name: str) -> "Voice":
        """Another speaker of the same model, in the same language."""
        return replace(self, name=name, speaker=None, description=None)

    def changed_by(self, table: "VoiceTable") -> "Voice":
        return replace(
            self,
            speaker=self.speaker if table.speaker is None else table.speaker,
            description=table.description or self.description,
            language=table.language or self.language,
            is_language_known=self.is_language_known or bool(table.language),
            tags=self.tags if table.tags is None else frozenset(table.tags),
        )


class Voices:
    """An engine's voices, found by name in any letter case. A later voice replaces an earlier one of its name."""

    def __init__(self, voices: Sequence[Voice], default: str | None = None) -> None:
        if not voices:
            raise InvalidSettings("The setting voices is empty. Name at least one voice, or leave the setting out.")
        self._by_key = {_key(voice.name): voice for voice in voices}
        if default is not None and default not in self:
            raise InvalidSettings(
                f"The setting voice is {default!r}, but this model's voices are: {self._names()}. "
                "For a fine-tune, list its voices in the setting voices."
            )
        self.default = self._by_key[_key(voices[0].name if default is None else default)]

    def __iter__(self) -> Iterator[Voice]:
        return iter(self._by_key.values())

    def __contains__(self, name: str) -> bool:
        return _key(name) in self._by_key

    def default_first(self) -> list[Voice]:
        return sorted(self, key=lambda voice: voice != self.default)

    def add(self, name: str) -> None:
        """Offer `name` too, with the language and tags of the default voice."""
        self._by_key.setdefault(_key(name), self.default.renamed(name))

    def find(self, name: str | None, *, field: str = "voice") -> Voice:
        if name is None:
            return self.default
        if name not in self:
            message = f"Unknown voice {name[:60]!r}. Choose one of: {self._names()}."
            raise InvalidInput(message, code="unknown_voice", field=field)
        return self._by_key[_key(name)]

    def _names(self) -> str:
        return ", ".join(voice.name for voice in self)


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def resolve_voice(voices: Voices, name: str) -> str:
    """The engine's voice for `name`, which may be a vendor's. Its own names win over aliases. Raises InvalidInput."""
    if name not in voices:
        alias = name.lower()
        if alias in _ALIASES_OF_DEFAULT:
            return voices.default.name
        if alias in _ALIASES_BY_INDEX:
            listed = list(voices)
            return listed[_ALIASES_BY_INDEX[alias] % len(listed)].name
    return voices.find(name).name
