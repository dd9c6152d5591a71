"""The voices that an engine offers, found by name in any letter case."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tts_server.engines.sampling import DEFAULT_SAMPLING, Sampling
from tts_server.errors import InvalidInput, InvalidSettings, NotReady

if TYPE_CHECKING:  # It needs pydantic, which the slot sampler does without.
    from tts_server.config.tables import VoiceTable


class VoicesUnknown(NotReady):
    """An engine that takes its voices from another server has not reached it yet."""

    def __init__(self) -> None:
        super().__init__("The voices are not known until the server at engine_url answers. Try again shortly.")


@dataclass(frozen=True)
class Voice:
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

    def renamed(self, name: str) -> "Voice":
        """Another speaker of the same model, in the same language."""
        return replace(self, name=name, speaker=None, description=None)

    def changed_by(self, table: "VoiceTable") -> "Voice":
        return replace(
            self,
            speaker=self.speaker if table.speaker is None else table.speaker,
            description=table.description or self.description,
            language=table.language or self.language,
            tags=self.tags if table.tags is None else frozenset(table.tags),
        )


class Voices:
    """A table of voices, one of which is the default. A later voice takes the place of an earlier one of its name."""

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
