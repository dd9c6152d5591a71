"""Text to the ids of an Orpheus prompt, in which the text can never act as a control token."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from tts_server.engines.hub import fetch_file
from tts_server.engines.orpheus import layout
from tts_server.errors import ModelUnavailable
from tts_server.settings import DEFAULT_MODEL, Settings

if TYPE_CHECKING:
    from tokenizers import Tokenizer

OPENING = (layout.START_OF_HUMAN, layout.BEGIN_OF_TEXT)
CLOSING = (layout.END_OF_TEXT, layout.END_OF_HUMAN, layout.START_OF_AI, layout.START_OF_SPEECH)


class Prompter:
    """Writes a voice and a text as the ids that the model expects."""

    def __init__(self, tokenizer: "Tokenizer") -> None:
        self._tokenizer = tokenizer

    @classmethod
    def load(cls, settings: Settings) -> Self:
        """Blocks while it downloads and reads the tokenizer."""
        path = fetch_file(settings.tokenizer or settings.model or DEFAULT_MODEL, "tokenizer.json")
        try:
            return cls(_text_only_tokenizer(path))
        except Exception as error:  # The tokenizers package raises plain Exceptions.
            raise ModelUnavailable(
                f"{path} is not an Orpheus tokenizer: {error}. Check the settings model and tokenizer."
            ) from error

    def encode(self, voice: str, text: str) -> list[int]:
        # The tokenizer refuses lone surrogates, which JSON can carry.
        line = f"{voice}: {text}".encode(errors="replace").decode()
        return [*OPENING, *self._tokenizer.encode(line, add_special_tokens=False).ids, *CLOSING]

    def text_of(self, prompt: Sequence[int]) -> str:
        """The voice and text that `encode` was given, as `voice: text`."""
        return str(self._tokenizer.decode(list(prompt[len(OPENING) : -len(CLOSING)])))


def _text_only_tokenizer(path: Path) -> "Tokenizer":
    """The model's tokenizer without its control tokens, so that their names are split like any other text."""
    from tokenizers import Tokenizer

    spec = json.loads(path.read_bytes())
    if not any(token["id"] == layout.BEGIN_OF_TEXT and token["special"] for token in spec["added_tokens"]):
        raise ValueError("it lacks Llama 3's control tokens")
    spec["added_tokens"] = [token for token in spec["added_tokens"] if token["id"] < layout.BEGIN_OF_TEXT]
    vocabulary = spec["model"]["vocab"]
    spec["model"]["vocab"] = {text: token for text, token in vocabulary.items() if token < layout.BEGIN_OF_TEXT}
    # A tokenizer saved by a training run may still pad or cut what it is given.
    spec.update(post_processor=None, padding=None, truncation=None)
    return Tokenizer.from_str(json.dumps(spec))
