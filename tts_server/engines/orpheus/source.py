"""Where Orpheus's token ids come from. The Orpheus engines differ in nothing else."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import NoReturn, Protocol

from tts_server.engines.base import ReportStage, Sampling


@dataclass(frozen=True)
class TokenRequest:
    prompt: Sequence[int]
    max_tokens: int
    sampling: Sampling


@dataclass(frozen=True)
class SourceLimits:
    streams: int
    """Requests that fit at once, each with a full context."""
    context: int
    """Tokens in one request's prompt and reply."""


class TokenSource(Protocol):
    remote: bool

    async def prepare(self) -> None:
        """Check the settings and download what is needed, so that mistakes show before anything is loaded."""

    async def start(self, report: ReportStage) -> SourceLimits:
        """Load the model, or wait for its server. The codec is already loaded and warm."""

    def generate(self, request: TokenRequest) -> AsyncGenerator[Sequence[int], None]:
        """Yield new ids, without the end of speech. Closing the generator aborts the request.

        Raises BudgetExhausted after the last ids if the model did not end by itself, or an EngineError.
        """

    async def watch(self) -> NoReturn:
        """Wait for as long as the source lives, then raise EngineUnavailable."""

    async def close(self) -> None: ...
