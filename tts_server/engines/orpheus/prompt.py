"""Text to the ids of an Orpheus prompt, in which the text can never act as a control token."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from tts_server.engines.hub import fetch_file
from tts_server.engines.orpheus.profiles.profile import PromptLayout
from tts_server.errors import ModelUnavailable
from tts_server.settings import DEFAULT_MODEL, Settings

if TYPE_CHECKING:
    from tokenizers import Tokenizer


class Prompter:
    """Writes a voice and a text as the ids that the model expects."""

    def __init__(self, tokenizer: "Tokenizer", layout: PromptLayout) -> None:
        self.layout = layout
        self._tokenizer = tokenizer

    @classmethod
    def load(cls, settings: Settings, layout: PromptLayout) -> Self:
        """Blocks while it downloads and reads the tokenizer."""
        path = fetch_file(settings.tokenizer or settings.model or DEFAULT_MODEL, "tokenizer.json")
        try:
            return cls(_text_only_tokenizer(path, layout), layout)
        except Exception as error:  # The tokenizers package raises plain Exceptions.
            raise ModelUnavailable(
                f"{path} is not an Orpheus tokenizer: {error}. Check the settings model and tokenizer."
            ) from error

    def encode(self, voice: str, text: str) -> list[int]:
        # The tokenizer refuses lone surrogates, which JSON can carry.
        line = self.layout.form.format(voice=voice, text=text).encode(errors="replace").decode()
        return [*self.layout.opening, *self._tokenizer.encode(line, add_special_tokens=False).ids, *self.layout.closing]

    def text_of(self, prompt: Sequence[int]) -> str:
        """The voice and text that `encode` was given, in the layout's form."""
        return str(self._tokenizer.decode(list(prompt[len(self.layout.opening) : -len(self.layout.closing)])))


def _text_only_tokenizer(path: Path, layout: PromptLayout) -> "Tokenizer":
    """The model's tokenizer without its control tokens, so that their names are split like any other text."""
    from tokenizers import Tokenizer

    spec = json.loads(path.read_bytes())
    mark, _ = layout.special_tokens[0]
    if not any(token["id"] == mark and token["special"] for token in spec["added_tokens"]):
        raise ValueError("it lacks Llama 3's control tokens")
    spec["added_tokens"] = [token for token in spec["added_tokens"] if token["id"] in layout.text_ids]
    vocabulary = spec["model"]["vocab"]
    spec["model"]["vocab"] = {text: token for text, token in vocabulary.items() if token in layout.text_ids}
    # A tokenizer saved by a training run may still pad or cut what it is given.
    spec.update(post_processor=None, padding=None, truncation=None)
    return Tokenizer.from_str(json.dumps(spec))
