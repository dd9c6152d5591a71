"""How a language model's tokens are drawn."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.6
    top_p: float = 0.8
    repetition_penalty: float = 1.1
    seed: int | None = None


DEFAULT_SAMPLING = Sampling()
