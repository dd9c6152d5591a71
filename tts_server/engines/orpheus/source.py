"""The interface to the language model that gives Orpheus's token ids. The Orpheus engines differ in nothing else."""

import math
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn, Protocol

from tts_server.engines.base import FastPath, ReportState
from tts_server.engines.orpheus.profiles.profile import MIN_TOKENS
from tts_server.engines.voices import Sampling

Slack = Callable[[], float]
"""Seconds from now until more tokens are needed."""


def no_slack() -> float:
    return 0.0


@dataclass(frozen=True)
class GenerationRequest:
    """A prompt for the model to continue, with the limit and the sampling of its reply."""

    prompt: Sequence[int]
    max_tokens: int
    sampling: Sampling
    adapter: str | None = None
    """The `source` of one of the settings' adapters."""
    spoken: int = 0
    """How many of the prompt's last ids are whole frames of speech. They count as if they had just been drawn."""

    @property
    def min_tokens(self) -> int:
        """The ids that must come before the end of speech. Servers refuse more than `max_tokens`."""
        return min(max(0, MIN_TOKENS - self.spoken), self.max_tokens)


@dataclass(frozen=True)
class SourceLimits:
    """The capacity of a started token source."""

    streams: int
    """The most requests that run at once."""
    context: int
    """Tokens in one request's prompt and reply."""
    cache: float = math.inf
    """Tokens in the prompts and replies of all running requests, if they share a cache that `streams` can overfill."""
    block: int = 1
    """A request takes that cache in blocks of this many tokens."""
    fast_paths: tuple[FastPath, ...] = ()
    weights_tokens: float = 50_000
    """The tokens whose cache is as large as the weights that a step reads. By default, Orpheus-3B's in 16 bits."""
    crowds_out_aligner: bool = False
    """The model leaves no room for the aligner on the codec's card."""


class TokenSource(Protocol):
    """A language model that continues prompts, in a child process or on another server."""

    remote: bool

    async def prepare(self) -> None:
        """Check the settings and download what is needed, so that mistakes show before anything is loaded."""

    async def start(self, report: ReportState) -> SourceLimits:
        """Load the model, or wait for its server. The codec is already loaded and warm."""

    def fingerprint(self, adapter: str | None) -> str:
        """A digest of the weights at the last start, those of the adapter with this `source`, and how they run."""

    def generate(self, request: GenerationRequest, slack: Slack = no_slack) -> AsyncGenerator[Sequence[int], None]:
        """Yield new ids, without the end of speech. Closing the generator aborts the request.

        Raises BudgetExhausted after the last ids if the model did not end by itself, or an EngineError.
        """

    async def watch(self) -> NoReturn:
        """Wait for as long as the source lives, then raise EngineUnavailable."""

    async def close(self) -> None: ...
