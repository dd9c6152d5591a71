"""Text to the ids of a prompt, in which the text can never act as a control token."""

import re
from collections.abc import Iterable
from typing import Self

from tts_server.config.settings import Settings
from tts_server.engines.orpheus.profiles.profile import VOICE_PREFIX, Profile
from tts_server.engines.orpheus.vocabulary import Vocabulary
from tts_server.engines.voices import Voice

# They would end the description early, or start a tag in it.
_DELIMITERS = re.compile(r'["<>]')


class Prompter:
    """Writes a voice and a text as the ids that the model expects."""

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
