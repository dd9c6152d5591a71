"""How a language model's tokens are drawn."""

from dataclasses import dataclass

from tts_server.snac import SLOTS

MIN_TOKENS = 4 * SLOTS
"""Speech may not end before this many ids, which last a third of a second. No word is spoken in less."""


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.6
    top_p: float = 0.8
    repetition_penalty: float = 1.1
    seed: int | None = None


DEFAULT_SAMPLING = Sampling()
