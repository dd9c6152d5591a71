"""The prompt for a voice and a text, as token ids. The text can never act as a control token."""

import itertools
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tts_server.config.settings import DEFAULT_MODEL, Settings
from tts_server.engines.hub import fetch_file
from tts_server.engines.orpheus.profiles.profile import VOICE_PREFIX, Profile
from tts_server.engines.voices import Voice
from tts_server.errors import ModelUnavailable

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_USUAL_OPENINGS = ("<|", "<custom_token_")
"""Of control tokens' names. The remote model may have some that our tokenizer lacks."""
_CHECK_SETTINGS = "Check the settings model, tokenizer and profile."
# They would end the description early, or start a tag in it.
_DELIMITERS = re.compile(r'["<>]')


class Vocabulary:
    """A model's tokenizer without its control tokens, so that their names in a text are split like any other words."""

    def __init__(self, path: Path, profile: Profile) -> None:
        self.path = path
        self._profile = profile
        spec = json.loads(path.read_bytes())
        reserved = [token for token in spec["added_tokens"] if self._is_reserved(token)]
        self._names: dict[int, str] = {token["id"]: token["content"] for token in reserved}
        self._after_audio = {name: token for token, name in self._names.items() if token >= profile.ids.end_of_audio}
        for token in (*profile.prompt.opening, *profile.prompt.closing):
            if token < profile.ids.first_custom and token not in self._names:
                raise ValueError(f"it lacks the control token {token}, which the profile {profile.name} needs")
        tags = {f"<{tag}>": self.added_id(f"<{tag}>") for tag in sorted(profile.prompt.tag_tokens)}
        self._tokenizer = self._text_tokenizer(spec, tags)
        unusual = [name for name in self._names.values() if not name.startswith(_USUAL_OPENINGS)]
        self._reserved_name = re.compile("|".join(map(re.escape, [*_USUAL_OPENINGS, *unusual])))

    @classmethod
    def load(cls, settings: Settings, profile: Profile) -> Self:
        """Blocks while it downloads and reads the tokenizer."""
        path = fetch_file(settings.tokenizer or settings.model or DEFAULT_MODEL, "tokenizer.json")
        try:
            return cls(path, profile)
        except ModelUnavailable:
            raise
        except Exception as error:  # The tokenizers package raises plain Exceptions.
            raise ModelUnavailable(f"{path} is not an Orpheus tokenizer: {error}. {_CHECK_SETTINGS}") from error

    def encode(self, text: str) -> list[int]:
        # The tokenizer refuses lone surrogates, which JSON can carry.
        return list(self._tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids)

    def added_id(self, name: str) -> int:
        """The id of a token that the model added after its audio ids. The control tokens are out of its reach."""
        if name not in self._after_audio:
            raise ModelUnavailable(
                f"The profile {self._profile.name} needs the token {name}, and {self.path} has none after its audio "
                f"ids. {_CHECK_SETTINGS} A voice's name must be spelled as in training."
            )
        return self._after_audio[name]

    def as_text(self, prompt: Sequence[int]) -> str:
        """The prompt for a server that tokenizes it again. A reserved token's name in the text is broken by a space."""
        ids, parts = self._profile.ids, []
        for is_reserved, run in itertools.groupby(prompt, lambda it: it in self._names or it >= ids.first_custom):
            if is_reserved:
                parts += [self._names.get(token) or ids.custom_name(token) for token in run]
            else:
                text = self._tokenizer.decode(list(run))
                parts.append(self._reserved_name.sub(lambda name: f"{name[0][0]} {name[0][1:]}", text))
        return "".join(parts)

    def _is_reserved(self, token: dict[str, Any]) -> bool:
        """Some tokenizers add plain words, and some do not mark all of their control tokens as special."""
        return bool(token["special"] or token["content"][0] == "<" or token["id"] >= self._profile.ids.first_custom)

    def _text_tokenizer(self, spec: dict[str, Any], tags: dict[str, int]) -> "Tokenizer":
        from tokenizers import Tokenizer

        kept = [token for token in spec["added_tokens"] if token["id"] not in self._names or token["content"] in tags]
        words = {
            word: token
            for word, token in spec["model"]["vocab"].items()
            if token < self._profile.ids.first_custom and token not in self._names
        }
        # An added token that is not among the words would be given the next free id.
        spec["model"]["vocab"] = words | {token["content"]: token["id"] for token in kept}
        # A tokenizer saved by a training run may still pad or cut what it is given.
        spec.update(added_tokens=kept, post_processor=None, padding=None, truncation=None)
        return Tokenizer.from_str(json.dumps(spec))


class Prompter:
    """The writer of prompts in one profile's layout."""

    def __init__(self, vocabulary: Vocabulary, profile: Profile) -> None:
        self.vocabulary = vocabulary
        self._layout = profile.prompt
        tokens = sorted(profile.prompt.form_tokens, key=len, reverse=True)
        self._form_token = re.compile(f"({'|'.join(map(re.escape, tokens)) or '(?!)'})")

    @classmethod
    def load(cls, settings: Settings, profile: Profile) -> Self:
        """Blocks while it downloads and reads the tokenizer."""
        return cls(Vocabulary.load(settings, profile), profile)

    def check(self, voices: Iterable[Voice]) -> None:
        """Raises ModelUnavailable now, and not in some request, if a prompt needs a token that the model lacks."""
        for voice in voices:
            for token in self._layout.form_tokens:
                self.vocabulary.added_id(token.format(voice=voice.speaker or voice.name))

    def encode(self, voice: Voice, text: str, instructions: str | None = None) -> list[int]:
        layout = self._layout
        description = self._description(instructions) or voice.description
        form = (description and layout.described_form) or layout.form
        if voice.speaker == "":
            form = form.replace(VOICE_PREFIX, "")
        ids = list(layout.opening)
        # The form is cut before it is filled in, so nothing that a caller wrote can be taken for one of its tokens.
        for part in self._form_token.split(form):
            filled = part.format(voice=voice.speaker or voice.name, description=description, text=text)
            ids += [self.vocabulary.added_id(filled)] if part in layout.form_tokens else self.vocabulary.encode(filled)
        return [*ids, *layout.closing]

    def _description(self, instructions: str | None) -> str | None:
        description = " ".join(_DELIMITERS.sub("", instructions or "").split())
        if moods := self._layout.moods:
            return next((mood for mood in moods if mood.casefold() == description.casefold().removesuffix(".")), None)
        return description
