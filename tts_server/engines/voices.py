"""The voices that an engine offers, how each is sampled, and the other names that stand for them."""

import contextlib
import copy
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tts_server.errors import InvalidInput, InvalidSettings, NotReady
from tts_server.utils.language_codes import base_of, language_named

if TYPE_CHECKING:  # It needs pydantic, which the slot sampler does without.
    from tts_server.config.tables import VoiceTable


# The voices that each vendor's clients have by default, or in their examples.
_ALIASES_OF_DEFAULT = {
    # OpenAI
    "alloy",
    # ElevenLabs
    "hpp4j3vqnfwauoo0d1us", "21m00tcm4tlvdq8ikwam", "jbfqncbsd6rmkjvdrzzb", "bihbv24mwmergaszh58o",
    "9bwtsminqrjlrracok9x",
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
    blend: tuple[tuple[str, float], ...] = ()
    """The voices that it is a mean of, each with its share."""
    is_file: bool = False
    """Whether its name is a path, which a caller's options may give and a text may not."""
    languages: tuple[str, ...] = ()
    """The only languages that it may be asked to read, each by its own phonemes. Empty if it reads all alike."""
    request_fields: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)
    """What a speech server is sent for it, which may be a person's recording."""
    digest: str = ""
    """Changes when the name comes to stand for another sound, as when a clone is made from a new recording."""

    def reading(self, language: str | None) -> "Voice":
        """The voice as it reads a text of that language. It keeps its own region."""
        wanted = base_of(language_named(language) or self.language) if self.languages else ""
        other = next((each for each in self.languages if base_of(each) == wanted != base_of(self.language)), None)
        return self if other is None else replace(self, language=other)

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


FindUnlisted = Callable[[str], Voice | None]
"""Gives the voice that an engine can make from a name alone, such as a blend. It is quick, and loads nothing.

It may raise InvalidInput, to say what is wrong with a name of its kind.
"""


class Voices:
    """An engine's voices, or those of them that one key may use. A later voice replaces an earlier one of its name.

    `find` takes a name or an alias, in any letter case. `in` takes only a voice's own name. Both also take what
    `unlisted` finds. `namesakes` has the engine's own choice of a voice for some of the built-in aliases.
    """

    def __init__(
        self,
        voices: Sequence[Voice],
        default: str | None = None,
        *,
        unlisted: FindUnlisted = lambda _: None,
        namesakes: Mapping[str, str] | None = None,
    ) -> None:
        if not voices:
            raise InvalidSettings("The setting voices is empty. Name at least one voice, or leave the setting out.")
        self._by_key = self._all_by_key = {_key(voice.name): voice for voice in voices}
        self._aliases: Mapping[str, str] = {}
        self._unlisted = unlisted
        self._namesakes = namesakes or {}
        if default is not None and _key(default) not in self._by_key:
            raise InvalidSettings(
                f"The setting voice is {default!r}, but this model's voices are: {self._names()}. "
                "For a fine-tune, list its voices in the setting voices."
            )
        self.default = self._by_key[_key(voices[0].name if default is None else default)]

    def __iter__(self) -> Iterator[Voice]:
        return iter(self._by_key.values())

    def __contains__(self, name: str) -> bool:
        with contextlib.suppress(InvalidInput):
            return self._named(name) is not None
        return False

    def default_first(self) -> list[Voice]:
        return sorted(self, key=lambda voice: voice != self.default)

    def add(self, name: str) -> None:
        """Offer `name` too, with the language and tags of the default voice."""
        self._by_key.setdefault(_key(name), self.default.renamed(name))

    def offered(self, aliases: Mapping[str, str], allowed: Sequence[str] | None, default: str | None) -> "Voices":
        """These voices with more aliases, and cut down to the `allowed` ones. No message then names any other.

        The default voice is the first that is left of `default`, the present one, and all the others.
        """
        view = copy.copy(self)
        view._aliases = aliases
        if allowed is not None:
            found = (self.find(name) for name in map(view._meant_by, allowed) if name in self)
            view._by_key = {_key(voice.name): voice for voice in found}
            if not view._by_key:
                message = "This server has none of the voices that the key may use. Change the key's voices."
                raise InvalidInput(message, code="unknown_voice")
        names = (default, self.default.name, *view._by_key)
        view.default = view.find(next(name for name in names if name and name in view))
        return view

    def find(self, name: str | None, *, field: str = "voice") -> Voice:
        if name is None:
            return self.default
        meant, key = self._meant_by(name), _key(name)
        if key not in self._all_by_key and meant == name:  # A built-in alias comes last.
            if namesake := self._by_key.get(self._namesakes.get(key, "")):
                return namesake
            if key in _ALIASES_OF_DEFAULT:
                return self.default
            if key in _ALIASES_BY_INDEX:
                return self._at(_ALIASES_BY_INDEX[key])
        try:
            if voice := self._named(meant):
                return voice
            message = f"Unknown voice {name[:60]!r}. Choose one of: {self._names()}."
        except InvalidInput as error:
            message = error.message
        raise InvalidInput(message, code="unknown_voice", field=field)

    def knows(self, name: str) -> bool:
        """Whether `find` takes this name."""
        try:
            self.find(name)
        except InvalidInput:
            return False
        return True

    def check_names(self, aliases: Mapping[str, str], allowed_by_key: Mapping[str, Sequence[str]]) -> None:
        """Raises InvalidSettings unless the aliases, and the voices of each named API key, are of these voices."""
        choose = f"which this model does not have. Choose from: {self._names()}."
        for alias, name in aliases.items():
            if _key(alias) in self._by_key:
                raise InvalidSettings(f"The alias {alias!r} is a voice's own name. Remove it from the setting aliases.")
            if name not in self:
                raise InvalidSettings(f"The alias {alias!r} stands for the voice {name!r}, {choose}")
        known = set(map(_key, aliases))
        for owner, allowed in allowed_by_key.items():
            for name in (name for name in allowed if name not in self and _key(name) not in known):
                raise InvalidSettings(f"The key {owner} has the voice {name!r}, {choose}")

    def _meant_by(self, name: str) -> str:
        """A voice's own name wins over an alias."""
        if (key := _key(name)) in self._all_by_key:
            return name
        return next((meant for alias, meant in self._aliases.items() if _key(alias) == key), name)

    def _named(self, name: str) -> Voice | None:
        """A key may use a blend that it is given, or one of voices that it is given."""
        if (key := _key(name)) in self._by_key or key in self._all_by_key:
            return self._by_key.get(key)
        if (voice := self._unlisted(name)) is None:
            return None
        is_allowed = self._by_key is self._all_by_key or (voice.blend and all(part in self for part, _ in voice.blend))
        return self._by_key.get(_key(voice.name), voice if is_allowed else None)

    def _at(self, index: int) -> Voice:
        """The same voice for every key that may use it. Any other key gets one of its own."""
        voice = list(self._all_by_key.values())[index % len(self._all_by_key)]
        return voice if voice.name in self else list(self)[index % len(self._by_key)]

    def _names(self) -> str:
        return ", ".join(voice.name for voice in self)


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
